-- Only trades that closed after this count toward the account's losing streak and drawdown.
ALTER TABLE accounts ADD COLUMN losses_counted_from BIGINT NOT NULL DEFAULT 0;
