-- For pruning the searches that nothing refers to.
CREATE INDEX candidates_by_search ON candidates (search_id);
