-- Runs and trials are kept for each evaluation and planner. SQLite cannot change a key, so both tables are copied.

-- An order's run is its evaluation's main one, so it needs no link of its own.
ALTER TABLE orders DROP COLUMN planner_run_id;

ALTER TABLE planner_runs RENAME TO planner_runs_of_one_planner;
CREATE TABLE planner_runs (
    evaluation_id TEXT NOT NULL REFERENCES evaluations (id),
    planner       TEXT NOT NULL,
    -- The run of the planner in the settings, which is the one that the timeline tells of.
    is_main       BIGINT NOT NULL,
    run           TEXT NOT NULL,
    CONSTRAINT planner_runs_key PRIMARY KEY (evaluation_id, planner)
);
CREATE UNIQUE INDEX planner_runs_main ON planner_runs (evaluation_id) WHERE is_main = 1;
-- A run was always stored together with its trial, which names the planner.
INSERT INTO planner_runs (evaluation_id, planner, is_main, run)
SELECT r.evaluation_id, COALESCE(t.planner, ''), 1, r.run
FROM planner_runs_of_one_planner r LEFT JOIN trials t ON t.evaluation_id = r.evaluation_id;
DROP TABLE planner_runs_of_one_planner;

ALTER TABLE trials RENAME TO trials_of_one_planner;
CREATE TABLE trials (
    evaluation_id TEXT NOT NULL REFERENCES evaluations (id),
    at            BIGINT NOT NULL,
    market        TEXT NOT NULL,
    symbol        TEXT NOT NULL,
    timeframe     TEXT NOT NULL,
    planner       TEXT NOT NULL,
    -- Later candles can still change it.
    is_open       BIGINT NOT NULL,
    record        TEXT NOT NULL,
    CONSTRAINT trials_key PRIMARY KEY (evaluation_id, planner)
);
INSERT INTO trials SELECT evaluation_id, at, market, symbol, timeframe, planner, is_open, record FROM trials_of_one_planner;
DROP TABLE trials_of_one_planner;
CREATE INDEX trials_by_time ON trials (at, evaluation_id, planner);
CREATE INDEX trials_by_life ON trials (is_open, market);
