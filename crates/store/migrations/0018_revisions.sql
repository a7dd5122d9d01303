-- Counts the changes that leave no audit record, so that a summary can tell whether it is still true.
CREATE TABLE revisions (
    topic  TEXT PRIMARY KEY,
    number BIGINT NOT NULL
);
