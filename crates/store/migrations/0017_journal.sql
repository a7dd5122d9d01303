-- What an account's owner has written about a trade of either desk.
CREATE TABLE trade_notes (
    account_id TEXT NOT NULL REFERENCES accounts (id),
    trade_id   TEXT NOT NULL,
    note       TEXT NOT NULL,
    PRIMARY KEY (account_id, trade_id)
);

-- The orders and positions whose endings their owner has seen.
CREATE TABLE dismissals (
    account_id TEXT NOT NULL REFERENCES accounts (id),
    subject    TEXT NOT NULL,
    PRIMARY KEY (account_id, subject)
);

-- A closed position's last event is its closing.
ALTER TABLE condor_positions ADD COLUMN closed_at BIGINT;
UPDATE condor_positions
SET closed_at = COALESCE((SELECT MAX(at) FROM events WHERE subject = condor_positions.id), created_at)
WHERE is_live = 0;
CREATE INDEX condor_positions_by_close ON condor_positions (account_id, closed_at);
