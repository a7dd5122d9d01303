-- Since when the owner has wanted everything of ours in the account closed. Resuming withdraws that.
ALTER TABLE accounts ADD COLUMN flatten_since BIGINT;

-- An order's state is written by whoever looks after its account, and its wishes by anyone, so each has a column.
-- A row with no wishes still holds format 1's `progress`, and is converted when the database is opened.
ALTER TABLE orders RENAME COLUMN progress TO state;
ALTER TABLE orders ADD COLUMN wishes TEXT;
CREATE INDEX orders_in_format_1 ON orders (id) WHERE wishes IS NULL;
