-- `terms` has the passages that some page has now, and `past_terms` all others. `rowid` is the passage.
-- Terms stay in their row, uncompressed, since ranking reads them.
CREATE TABLE IF NOT EXISTS terms (rowid BIGINT PRIMARY KEY, length BIGINT NOT NULL, terms tsvector NOT NULL)
    WITH (toast_tuple_target = 8160);
CREATE INDEX IF NOT EXISTS terms_by_term ON terms USING gin (terms);

CREATE TABLE IF NOT EXISTS past_terms (rowid BIGINT PRIMARY KEY, length BIGINT NOT NULL, terms tsvector NOT NULL)
    WITH (toast_tuple_target = 8160);
CREATE INDEX IF NOT EXISTS past_terms_by_term ON past_terms USING gin (terms);

-- `search/term_blocks.rs` explains these two. A passage that `terms` lost has its `length` and `terms` in the log.
CREATE TABLE IF NOT EXISTS term_changes (rowid BIGINT NOT NULL, sign INTEGER NOT NULL, length BIGINT, terms tsvector);
CREATE INDEX IF NOT EXISTS term_changes_by_passage ON term_changes (rowid);

CREATE TABLE IF NOT EXISTS term_blocks (
    term TEXT COLLATE "C" NOT NULL,
    block BIGINT NOT NULL,
    passages INTEGER NOT NULL,
    repeats INTEGER NOT NULL,
    peaks BYTEA NOT NULL,
    postings BYTEA NOT NULL,
    PRIMARY KEY (term, block)
);
-- Postings hardly compress.
ALTER TABLE term_blocks ALTER postings SET STORAGE EXTERNAL;
