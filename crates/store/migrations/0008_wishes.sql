-- Since when the owner has wanted everything of ours in the account closed. Resuming withdraws that.
ALTER TABLE accounts ADD COLUMN flatten_since BIGINT;
