-- One schema for SQLite and PostgreSQL: decimals and JSON are TEXT, and times are BIGINT milliseconds.

CREATE TABLE meta (
    key   TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE accounts (
    id           TEXT PRIMARY KEY,
    settings     TEXT NOT NULL,
    -- Added to the real time. It is not zero for an account that trades a saved chain.
    clock_offset BIGINT NOT NULL,
    halt_reason  TEXT,
    -- Updated to take the account's lock.
    revision     BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE evaluations (
    id             TEXT PRIMARY KEY,
    at             BIGINT NOT NULL,
    symbol         TEXT NOT NULL,
    side           TEXT NOT NULL,
    entry_decision TEXT NOT NULL,
    plan_status    TEXT NOT NULL
);
CREATE INDEX evaluations_by_time ON evaluations (at);

CREATE TABLE planner_runs (
    id            TEXT PRIMARY KEY,
    evaluation_id TEXT NOT NULL UNIQUE REFERENCES evaluations (id),
    run           TEXT NOT NULL
);

CREATE TABLE targets (
    planner_run_id TEXT NOT NULL REFERENCES planner_runs (id),
    number         BIGINT NOT NULL,
    status         TEXT NOT NULL,
    planned        TEXT NOT NULL,
    PRIMARY KEY (planner_run_id, number)
);

CREATE TABLE orders (
    id             TEXT PRIMARY KEY,
    account_id     TEXT NOT NULL REFERENCES accounts (id),
    evaluation_id  TEXT NOT NULL REFERENCES evaluations (id),
    planner_run_id TEXT REFERENCES planner_runs (id),
    poi_id         TEXT NOT NULL,
    placed_at      BIGINT NOT NULL,
    status         TEXT NOT NULL,
    intent         TEXT NOT NULL,
    progress       TEXT NOT NULL,
    -- Every change names the revision that it read, so two processes cannot both act on one state.
    revision       BIGINT NOT NULL DEFAULT 0,
    UNIQUE (evaluation_id, account_id)
);
CREATE INDEX orders_by_status ON orders (account_id, status);

CREATE TABLE positions (
    id         TEXT PRIMARY KEY,
    order_id   TEXT NOT NULL UNIQUE REFERENCES orders (id),
    account_id TEXT NOT NULL REFERENCES accounts (id),
    entry_fill TEXT NOT NULL,
    closed_at  BIGINT,
    pnl        TEXT
);
CREATE INDEX positions_by_close ON positions (account_id, closed_at);

-- The audit timeline. Rows are only ever added.
CREATE TABLE events (
    subject    TEXT NOT NULL,
    id         TEXT NOT NULL,
    at         BIGINT NOT NULL,
    account_id TEXT,
    body       TEXT NOT NULL,
    PRIMARY KEY (subject, id)
);
