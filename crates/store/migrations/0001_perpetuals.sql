-- One schema for SQLite and PostgreSQL: decimals and JSON are TEXT, and times are BIGINT milliseconds.

CREATE TABLE meta (
    key   TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE users (
    name        TEXT PRIMARY KEY,
    -- An Argon2 hash, or null until the user has followed a set-up link.
    password    TEXT,
    is_admin    BIGINT NOT NULL,
    is_disabled BIGINT NOT NULL DEFAULT 0,
    telegram_id BIGINT UNIQUE,
    created_at  BIGINT NOT NULL
);

CREATE TABLE accounts (
    id           TEXT PRIMARY KEY,
    -- Null until the first admin exists, who then owns it.
    owner        TEXT REFERENCES users (name),
    settings     TEXT NOT NULL,
    -- Added to the real time. It is not zero for an account that trades a saved chain.
    clock_offset BIGINT NOT NULL,
    halt_reason  TEXT,
    -- Updated to take the account's lock.
    revision     BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX accounts_by_owner ON accounts (owner);

CREATE TABLE evaluations (
    id          TEXT PRIMARY KEY,
    at          BIGINT NOT NULL,
    symbol      TEXT NOT NULL,
    plan_status TEXT NOT NULL,
    -- `executed`, or why not.
    outcome     TEXT NOT NULL,
    summary     TEXT NOT NULL
);
CREATE INDEX evaluations_by_time ON evaluations (at, id);
CREATE INDEX evaluations_by_symbol ON evaluations (symbol, at, id);
CREATE INDEX evaluations_by_status ON evaluations (plan_status, at, id);
CREATE INDEX evaluations_by_outcome ON evaluations (outcome, at, id);

CREATE TABLE planner_runs (
    id            TEXT PRIMARY KEY,
    evaluation_id TEXT NOT NULL UNIQUE REFERENCES evaluations (id),
    run           TEXT NOT NULL
);

-- Reasons to reassess an evaluation's positions: its plan's levels, and flips of Bitcoin's bias.
CREATE TABLE targets (
    id            TEXT PRIMARY KEY,
    evaluation_id TEXT NOT NULL REFERENCES evaluations (id),
    market        TEXT NOT NULL,
    status        TEXT NOT NULL,
    landmark      TEXT NOT NULL,
    created_at    BIGINT NOT NULL,
    claimed_by    TEXT,
    claimed_at    BIGINT,
    fired_price   TEXT,
    finished_at   BIGINT,
    result        TEXT,
    error         TEXT
);
CREATE INDEX targets_by_status ON targets (status, market);
CREATE INDEX targets_by_evaluation ON targets (evaluation_id);

CREATE TABLE orders (
    id             TEXT PRIMARY KEY,
    account_id     TEXT NOT NULL REFERENCES accounts (id),
    evaluation_id  TEXT NOT NULL REFERENCES evaluations (id),
    planner_run_id TEXT REFERENCES planner_runs (id),
    market         TEXT NOT NULL,
    origin         TEXT NOT NULL,
    placed_at      BIGINT NOT NULL,
    status         TEXT NOT NULL,
    -- It can still fill, or its position is still open.
    is_live        BIGINT NOT NULL,
    intent         TEXT NOT NULL,
    progress       TEXT NOT NULL,
    -- Every change names the revision that it read, so two processes cannot both act on one state.
    revision       BIGINT NOT NULL DEFAULT 0,
    -- The position, from the first fill on.
    entry_fill     TEXT,
    opened_at      BIGINT,
    closed_at      BIGINT,
    trade          TEXT,
    UNIQUE (evaluation_id, account_id)
);
CREATE INDEX orders_by_life ON orders (is_live, account_id);
CREATE INDEX orders_by_time ON orders (account_id, placed_at);
CREATE INDEX orders_by_close ON orders (account_id, closed_at);

-- The audit log. Rows are only ever added, and each one's hash covers the one before it.
CREATE TABLE events (
    seq        BIGINT PRIMARY KEY,
    kind       TEXT NOT NULL,
    subject    TEXT NOT NULL,
    at         BIGINT NOT NULL,
    account_id TEXT,
    body       TEXT NOT NULL,
    hash       TEXT NOT NULL
);
CREATE INDEX events_by_subject ON events (subject, seq);

-- The log's last record. Updating it is the lock on appending, and it shows when the end has been cut off.
CREATE TABLE audit_head (
    seq  BIGINT NOT NULL,
    hash TEXT NOT NULL
);
INSERT INTO audit_head (seq, hash) VALUES (0, '');
