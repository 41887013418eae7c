CREATE TABLE events (
    position INTEGER PRIMARY KEY,
    stream   TEXT    NOT NULL,
    version  INTEGER NOT NULL,
    kind     TEXT    NOT NULL,
    schema   INTEGER NOT NULL,
    time     INTEGER NOT NULL, -- milliseconds since 1970
    who      TEXT    NOT NULL,
    cause    INTEGER NOT NULL, -- 0 where a chain begins
    root     INTEGER NOT NULL,
    command  TEXT,
    data     TEXT    NOT NULL,
    hash     BLOB    NOT NULL
) STRICT;

CREATE UNIQUE INDEX events_by_stream ON events (stream, version);

-- Long texts, compressed with zstd and named by their hash.
CREATE TABLE blobs (hash TEXT PRIMARY KEY, body BLOB NOT NULL) STRICT;

-- Sealed under secrets.key, which is kept apart.
CREATE TABLE secrets (id TEXT PRIMARY KEY, sealed BLOB NOT NULL) STRICT;

-- Streams whose actors await something, so that start-up loads no others.
CREATE TABLE unfinished (stream TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
