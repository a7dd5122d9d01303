-- The one name under which each account at a venue enters trades.
CREATE TABLE venue_accounts (
    -- The venue's own id for the account, or a hash of its key.
    identity   TEXT PRIMARY KEY,
    account_id TEXT NOT NULL REFERENCES accounts (id) ON DELETE CASCADE
);
CREATE INDEX venue_accounts_by_name ON venue_accounts (account_id);
