-- Why Telegram refused the last message to this user's chat, if it did.
ALTER TABLE users ADD COLUMN telegram_fault TEXT;
ALTER TABLE users ADD COLUMN wants_poi_alerts BIGINT NOT NULL DEFAULT 0;
