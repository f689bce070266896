-- Where readers find the page, if that is not at its URL.
ALTER TABLE pages ADD COLUMN link TEXT;

-- The chunk's anchors, one a line: the byte offset in its text, a space, and the name. Null if it has none.
ALTER TABLE chunks ADD COLUMN anchors TEXT;

-- A sink's rows gain `link`, so each is written once more.
UPDATE deliveries SET owed = 1;

-- `check` looks chunks up by the id that applications keep.
CREATE INDEX chunks_by_uuid ON chunks (uuid);

-- The answer to a standing question changed. These share `seq` with changes. `passages` has both answers, as JSON.
CREATE TABLE answer_changes (seq INTEGER PRIMARY KEY, at INTEGER NOT NULL, watch TEXT NOT NULL, passages TEXT NOT NULL);

-- The source's `labels`, as a JSON object. They are also in the `fields` of each of its pages.
ALTER TABLE sources ADD COLUMN labels TEXT;

-- What has been learnt of the rate that the host bears, as JSON. Null until it is first asked at an adaptive rate.
ALTER TABLE hosts ADD COLUMN adaptive_rate TEXT;

-- The size of the chunk's passage.
ALTER TABLE chunks ADD COLUMN bytes INTEGER NOT NULL DEFAULT 0;
UPDATE chunks SET bytes = coalesce((SELECT octet_length(embedded) FROM passages WHERE passages.id = chunks.passage), 0);

-- Ranking lists the passages of many pages, which this index then gives without a look at their rows.
DROP INDEX chunks_by_page;
CREATE INDEX chunks_by_page ON chunks (page, until, place, passage, bytes);
