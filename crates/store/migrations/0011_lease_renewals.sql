-- A lease is judged by whether it is still being renewed, since any clock can be wrong.
ALTER TABLE leases ADD COLUMN renewals BIGINT NOT NULL DEFAULT 0;
-- How long its holder means it to last. Processes can differ in that setting.
ALTER TABLE leases ADD COLUMN term_ms BIGINT NOT NULL DEFAULT 15000;
