-- One for each planner run: how it behaved, and how its plan fares beside the baseline.
CREATE TABLE trials (
    evaluation_id TEXT PRIMARY KEY REFERENCES evaluations (id),
    at            BIGINT NOT NULL,
    market        TEXT NOT NULL,
    symbol        TEXT NOT NULL,
    timeframe     TEXT NOT NULL,
    planner       TEXT NOT NULL,
    -- Later candles can still change it.
    is_open       BIGINT NOT NULL,
    record        TEXT NOT NULL
);
CREATE INDEX trials_by_time ON trials (at, evaluation_id);
CREATE INDEX trials_by_life ON trials (is_open, market);
