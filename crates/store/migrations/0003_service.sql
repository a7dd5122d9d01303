-- Sessions, tokens and one-time links. Only a hash of the secret is kept, and revoking one deletes it.
CREATE TABLE credentials (
    id         TEXT PRIMARY KEY,
    hash       TEXT NOT NULL UNIQUE,
    kind       TEXT NOT NULL,
    -- Null for the link that makes the first admin.
    user_name  TEXT REFERENCES users (name),
    account_id TEXT REFERENCES accounts (id) ON DELETE CASCADE,
    label      TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT
);
CREATE INDEX credentials_by_user ON credentials (user_name);

CREATE TABLE leases (
    name       TEXT PRIMARY KEY,
    holder     TEXT NOT NULL,
    expires_at BIGINT NOT NULL,
    -- A node with less to do, which has asked for it.
    heir       TEXT
);

-- The latest of something that a worker has seen, for other processes to show.
CREATE TABLE readings (
    kind    TEXT NOT NULL,
    subject TEXT NOT NULL,
    value   TEXT NOT NULL,
    PRIMARY KEY (kind, subject)
);

-- The paper venue's own books, apart from ours as a real venue's are.
CREATE TABLE paper_ledgers (
    account_id TEXT PRIMARY KEY REFERENCES accounts (id),
    revision   BIGINT NOT NULL,
    ledger     TEXT NOT NULL
);

CREATE TABLE model_runs (
    at     BIGINT NOT NULL,
    record TEXT NOT NULL
);
CREATE INDEX model_runs_by_time ON model_runs (at);

CREATE TABLE model_spend (
    -- UTC days since 1970.
    day      BIGINT NOT NULL,
    role     TEXT NOT NULL,
    runs     BIGINT NOT NULL,
    unpriced BIGINT NOT NULL,
    tokens   BIGINT NOT NULL,
    -- In hundred-millionths of a dollar.
    cost     BIGINT NOT NULL,
    PRIMARY KEY (day, role)
);
