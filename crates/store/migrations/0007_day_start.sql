-- The equity that an account's latest UTC day began with, which the daily loss limit is a share of.
ALTER TABLE accounts ADD COLUMN day_began_at BIGINT;
ALTER TABLE accounts ADD COLUMN day_start_equity TEXT;
