-- Signals from outside, each as it came and with what became of it. Refused ones are kept too, for their owner to see.
CREATE TABLE signals (
    -- Derived from the signal, so one that comes twice is stored once. Its evaluation has the same id.
    id          TEXT PRIMARY KEY,
    account_id  TEXT NOT NULL REFERENCES accounts (id),
    -- Counts the account's signals, which are acted on in this order.
    number      BIGINT NOT NULL,
    received_at BIGINT NOT NULL,
    -- Null if it names no watched market.
    market      TEXT,
    status      TEXT NOT NULL,
    -- Null if it could not be read.
    request     TEXT,
    refusal     TEXT,
    UNIQUE (account_id, number)
);
CREATE INDEX signals_by_status ON signals (status, market);
CREATE INDEX signals_by_time ON signals (account_id, received_at);

-- Set for a signal that is private to one account's owner.
ALTER TABLE evaluations ADD COLUMN account_id TEXT;
ALTER TABLE trials ADD COLUMN account_id TEXT;
ALTER TABLE trials ADD COLUMN source TEXT NOT NULL DEFAULT 'setups';
