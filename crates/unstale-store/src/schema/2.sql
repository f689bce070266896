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

-- With this counter and these indexes, a source's status reads no more rows as the source grows. A query uses such an
-- index only if it spells the conditions and expressions as they are here.
INSERT INTO counters (name, value) SELECT 'pages of ' || source, count(shown) FROM pages GROUP BY source;
CREATE INDEX pages_by_last_scan
    ON pages (source, (CASE WHEN state = 'indexed' AND receipt NOT LIKE '%dated%' THEN 1 ELSE 0 END), last_scanned)
    WHERE shown IS NOT NULL AND last_scanned IS NOT NULL;
CREATE INDEX pages_by_last_change ON pages (source, last_changed) WHERE last_changed IS NOT NULL;
CREATE INDEX pages_failing ON pages (source) WHERE (state = 'failing' OR (state = 'skipped' AND failures > 0));
CREATE INDEX pages_held ON pages (source) WHERE state = 'held';
CREATE INDEX pages_duplicate ON pages (source) WHERE original IS NOT NULL;
CREATE INDEX pages_sampled ON pages (source, (id % 1000003 * 2654435761 % 1000003))
    WHERE id % 1000003 * 2654435761 % 1000003 < 62500;
