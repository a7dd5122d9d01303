-- Candles for charts, a UTC day to a row, as lines of text.
CREATE TABLE candle_days (
    series  TEXT NOT NULL,
    day     BIGINT NOT NULL,
    candles TEXT NOT NULL,
    PRIMARY KEY (series, day)
);

CREATE INDEX searches_by_account ON searches (account_id, id);
