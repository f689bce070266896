CREATE VIRTUAL TABLE terms USING fts5 (words, tokenize = 'ascii', content = '', contentless_delete = 1);

-- The vectors again in 8 bits, packed for scanning.
CREATE TABLE codes (id INTEGER PRIMARY KEY, model INTEGER NOT NULL, block BLOB NOT NULL);
CREATE INDEX codes_by_model ON codes (model, id);
