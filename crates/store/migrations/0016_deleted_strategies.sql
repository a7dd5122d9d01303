-- A deleted strategy keeps its row, since trails and candidates refer to it.
ALTER TABLE strategies ADD COLUMN is_deleted BIGINT NOT NULL DEFAULT 0;
