-- Both desks' proposals. Only `status`, `order_id` and `approver` ever change.
CREATE TABLE proposals (
    id         TEXT PRIMARY KEY,
    account_id TEXT NOT NULL REFERENCES accounts (id),
    -- Null on the options desk.
    setup_id   TEXT REFERENCES evaluations (id),
    status     TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    order_id   TEXT,
    approver   TEXT,
    payload    TEXT NOT NULL
);
CREATE INDEX proposals_by_account ON proposals (account_id, created_at);
CREATE INDEX proposals_by_status ON proposals (status, account_id, created_at);

-- The options desk's trail is a tree: run, strategy, scan, proposal, order, position, and its later proposals.
CREATE TABLE links (
    id         TEXT PRIMARY KEY,
    parent_id  TEXT REFERENCES links (id) DEFERRABLE INITIALLY DEFERRED,
    account_id TEXT NOT NULL REFERENCES accounts (id),
    kind       TEXT NOT NULL
);
CREATE INDEX links_by_parent ON links (parent_id);

-- Optimiser runs and scans.
CREATE TABLE searches (
    id         TEXT PRIMARY KEY REFERENCES links (id),
    account_id TEXT NOT NULL REFERENCES accounts (id),
    search     TEXT NOT NULL
);

CREATE TABLE strategies (
    id         TEXT PRIMARY KEY REFERENCES links (id),
    account_id TEXT NOT NULL REFERENCES accounts (id),
    saved_at   BIGINT NOT NULL,
    strategy   TEXT NOT NULL
);
CREATE INDEX strategies_by_account ON strategies (account_id, saved_at);

CREATE TABLE candidates (
    id          TEXT PRIMARY KEY,
    account_id  TEXT NOT NULL REFERENCES accounts (id),
    search_id   TEXT NOT NULL REFERENCES searches (id),
    strategy_id TEXT REFERENCES strategies (id),
    position_id TEXT,
    found_at    BIGINT NOT NULL,
    condor      TEXT NOT NULL
);
CREATE INDEX candidates_by_strategy ON candidates (strategy_id, condor);

CREATE TABLE spread_orders (
    id         TEXT PRIMARY KEY REFERENCES links (id),
    account_id TEXT NOT NULL REFERENCES accounts (id),
    is_live    BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    record     TEXT NOT NULL
);
CREATE INDEX spread_orders_by_account ON spread_orders (is_live, account_id, created_at);

CREATE TABLE condor_positions (
    id           TEXT PRIMARY KEY REFERENCES links (id),
    account_id   TEXT NOT NULL REFERENCES accounts (id),
    is_live      BIGINT NOT NULL,
    created_at   BIGINT NOT NULL,
    -- Premium less fees, in cents.
    net_cash     BIGINT NOT NULL,
    record       TEXT NOT NULL
);
CREATE INDEX condor_positions_by_account ON condor_positions (is_live, account_id, created_at);
