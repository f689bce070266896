-- Times are milliseconds since the Unix epoch. A row with `since` and `until` was current between them.
-- PostgreSQL's schema is made from this one, so every key is given by its INSERT, and types are in capitals.

CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL);

CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- Pages whose source has no row here were dropped with it. They stay as tombstones for sinks, and are never shown.
CREATE TABLE sources (
    name TEXT PRIMARY KEY,
    category TEXT,
    -- When its stream was last caught up, which confirms every record that has no time of its own.
    caught_up INTEGER,
    -- Running totals: checks, those that found no change, and chunks of new text that needed no new vector.
    checks INTEGER NOT NULL DEFAULT 0,
    unchanged INTEGER NOT NULL DEFAULT 0,
    reused INTEGER NOT NULL DEFAULT 0
);

-- Checks that were promised to a hook or a client. An empty `url` is the whole source. `asked` rises when it is asked again.
CREATE TABLE requests (source TEXT NOT NULL, url TEXT NOT NULL, asked INTEGER NOT NULL, PRIMARY KEY (source, url));

-- A source went stale, was held, or recovered. These share `seq` with changes, so that webhooks keep one order.
CREATE TABLE alerts (seq INTEGER PRIMARY KEY, at INTEGER NOT NULL, source TEXT NOT NULL, kind TEXT NOT NULL, pages INTEGER NOT NULL);

CREATE TABLE freshness (source TEXT NOT NULL, at INTEGER NOT NULL, share REAL NOT NULL, PRIMARY KEY (source, at));

CREATE TABLE pages (
    id INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    url TEXT NOT NULL,
    revision INTEGER NOT NULL,
    state TEXT NOT NULL,
    error TEXT,
    last_scanned INTEGER,
    last_tried INTEGER NOT NULL,
    last_changed INTEGER,
    next_scan INTEGER,
    failures INTEGER NOT NULL,
    recipe INTEGER NOT NULL,
    receipt TEXT NOT NULL,
    -- What the scheduler has learnt of the page.
    rhythm TEXT NOT NULL,
    -- Rises whenever what a sink should hold for the page changes.
    touched INTEGER NOT NULL,
    withheld INTEGER NOT NULL DEFAULT 0,
    -- The page that this one is a duplicate of.
    original INTEGER,
    -- The row of `versions` that is served; null for a page with no text.
    shown INTEGER,
    version INTEGER NOT NULL,
    scraped_at INTEGER,
    hash BLOB,
    title TEXT NOT NULL,
    language TEXT,
    category TEXT,
    fields TEXT NOT NULL
);
CREATE UNIQUE INDEX pages_by_url ON pages (source, url);
CREATE INDEX pages_by_next_scan ON pages (source, next_scan, id) WHERE next_scan IS NOT NULL;
CREATE INDEX pages_by_touched ON pages (touched);
CREATE INDEX pages_by_original ON pages (original) WHERE original IS NOT NULL;
CREATE INDEX pages_withheld ON pages (source) WHERE withheld = 1;

CREATE TABLE versions (
    id INTEGER PRIMARY KEY,
    page INTEGER NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER,
    scraped_at INTEGER,
    chunks INTEGER NOT NULL,
    document BLOB NOT NULL
);
CREATE INDEX versions_by_page ON versions (page);
CREATE INDEX versions_ended ON versions (until) WHERE until IS NOT NULL;

CREATE TABLE bodies (version INTEGER PRIMARY KEY, content_type TEXT, links BLOB NOT NULL, bytes BLOB NOT NULL);

-- A removal or a rewrite that awaits the guard's decision.
CREATE TABLE staged (
    page INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    gist INTEGER NOT NULL,
    payload BLOB NOT NULL,
    content_type TEXT,
    links BLOB,
    bytes BLOB
);

-- Each distinct embedded text, once. `hash` is the first half of its SHA-256.
CREATE TABLE passages (id INTEGER PRIMARY KEY, hash BLOB NOT NULL, embedded TEXT NOT NULL);
CREATE UNIQUE INDEX passages_by_hash ON passages (hash);

CREATE TABLE chunks (
    id INTEGER PRIMARY KEY,
    page INTEGER NOT NULL,
    passage INTEGER NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER,
    -- The page's original has the same heading and text, as told by `text_key`.
    hidden INTEGER NOT NULL DEFAULT 0,
    text_key INTEGER NOT NULL,
    place INTEGER NOT NULL,
    uuid BLOB NOT NULL,
    kind TEXT NOT NULL,
    heading TEXT NOT NULL,
    -- The text is the passage from this byte on, unless `own_text` has it.
    text_from INTEGER NOT NULL,
    own_text TEXT
);
CREATE INDEX chunks_by_page ON chunks (page, until);
CREATE INDEX chunks_by_passage ON chunks (passage, until);

-- What duplicates are found by: each page's MinHash, and the keys that it is filed under.
CREATE TABLE prints (page INTEGER PRIMARY KEY, signature BLOB NOT NULL, bands BLOB NOT NULL);
-- Keys are random, so SQLite files new ones apart and settles many at once: a commit then rewrites few of its pages.
CREATE TABLE bands (
    settled INTEGER NOT NULL,
    band INTEGER NOT NULL,
    page INTEGER NOT NULL,
    PRIMARY KEY (settled, band, page)
) WITHOUT ROWID;

-- With no `diff`, the whole text of `version` came or went.
CREATE TABLE changes (
    seq INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    kind TEXT NOT NULL,
    page INTEGER NOT NULL,
    version INTEGER,
    fields TEXT NOT NULL,
    diff TEXT
);
CREATE INDEX changes_by_page ON changes (page);
CREATE INDEX changes_by_time ON changes (at);

-- Searches use the active model. New vectors are made by the target.
CREATE TABLE models (
    id INTEGER PRIMARY KEY,
    identity TEXT NOT NULL UNIQUE,
    dimensions INTEGER,
    active INTEGER NOT NULL,
    target INTEGER NOT NULL
);

-- Passages that may lack a vector of the target model.
CREATE TABLE pending (passage INTEGER PRIMARY KEY);

CREATE TABLE vectors (passage INTEGER NOT NULL, model INTEGER NOT NULL, vector BLOB NOT NULL, PRIMARY KEY (passage, model));

CREATE TABLE spending (day INTEGER PRIMARY KEY, tokens INTEGER NOT NULL);

CREATE TABLE hosts (
    name TEXT PRIMARY KEY,
    next_turn INTEGER NOT NULL DEFAULT 0,
    paused_at INTEGER NOT NULL DEFAULT 0,
    paused_until INTEGER NOT NULL DEFAULT 0,
    -- Its validators were caught lying.
    distrusted INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE leases (name TEXT PRIMARY KEY, epoch INTEGER NOT NULL, slot INTEGER NOT NULL, expires INTEGER NOT NULL);

-- The last good copy of each sitemap, feed and llms.txt, for conditional requests.
CREATE TABLE listings (
    source TEXT NOT NULL,
    url TEXT NOT NULL,
    fetched INTEGER NOT NULL,
    etag TEXT,
    last_modified TEXT,
    content_type TEXT,
    bytes BLOB NOT NULL,
    PRIMARY KEY (source, url)
);

CREATE TABLE sinks (
    name TEXT PRIMARY KEY,
    -- Where its rows go, and the model of their vectors. Null until it has first been reached.
    destination TEXT,
    model INTEGER,
    -- Every page touched up to here is delivered, or is owed in `deliveries`.
    reached INTEGER NOT NULL DEFAULT 0,
    -- The collection was adopted with rows in it, which are yet to be looked through.
    unswept INTEGER NOT NULL DEFAULT 0,
    last_delivered INTEGER,
    error TEXT
);

-- Each row that a sink may hold for a page: its id, and a fingerprint, which is 0 while the row is in doubt.
CREATE TABLE deliveries (
    page INTEGER NOT NULL,
    sink TEXT NOT NULL,
    held BLOB NOT NULL,
    -- 0 puts all of them in doubt.
    trusted INTEGER NOT NULL,
    owed INTEGER NOT NULL,
    refusal TEXT,
    PRIMARY KEY (page, sink)
);
CREATE INDEX deliveries_owed ON deliveries (sink, page) WHERE owed = 1;
