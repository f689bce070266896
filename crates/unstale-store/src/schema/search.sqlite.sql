CREATE VIRTUAL TABLE terms USING fts5 (words, tokenize = 'ascii', content = '', contentless_delete = 1);
-- A large commit then makes a few large segments, not many small ones that must be merged.
INSERT INTO terms (terms, rank) VALUES ('hashsize', 16777216);

-- The vectors again in 8 bits, packed for scanning.
CREATE TABLE codes (id INTEGER PRIMARY KEY, model INTEGER NOT NULL, block BLOB NOT NULL);
CREATE INDEX codes_by_model ON codes (model, id);
