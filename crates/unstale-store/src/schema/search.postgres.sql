-- `rowid` is the passage, as in FTS5. Terms stay in their row, uncompressed, since ranking reads them.
CREATE TABLE terms (rowid BIGINT PRIMARY KEY, length BIGINT NOT NULL, terms tsvector NOT NULL)
    WITH (toast_tuple_target = 8160);
CREATE INDEX terms_by_term ON terms USING gin (terms);

-- Each model gets a table with an HNSW index once its dimensions are known.
