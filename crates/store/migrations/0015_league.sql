-- Every run that `lastword league` has paid for, those that a provider broke off included.
CREATE TABLE league_runs (
    -- A hash of the planner and of all that it was asked.
    fingerprint   TEXT NOT NULL,
    planner       TEXT NOT NULL,
    evaluation_id TEXT NOT NULL,
    run           TEXT NOT NULL
);
CREATE INDEX league_runs_by_fingerprint ON league_runs (fingerprint);
