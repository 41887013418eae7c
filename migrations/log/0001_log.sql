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
    hash     BLOB    NOT NULL,
    -- Set on the last event of each append: whether its actor then awaits something.
    unfinished INTEGER
) STRICT;

CREATE UNIQUE INDEX events_by_stream ON events (stream, version);

-- Long texts, compressed with zstd and named by their hash.
CREATE TABLE blobs (hash TEXT PRIMARY KEY, body BLOB NOT NULL) STRICT;

-- Sealed under secrets.key, which is kept apart.
CREATE TABLE secrets (id TEXT PRIMARY KEY, sealed BLOB NOT NULL) STRICT;

-- Streams whose actors await something, so that start-up loads no others.
CREATE TABLE unfinished (stream TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

-- What this copy of the log must remember about itself, such as the JetStream stream that it mirrors.
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;

-- In a mirror: which of the stream's messages hold which events.
CREATE TABLE batches (
    last_sequence  INTEGER PRIMARY KEY,
    first_sequence INTEGER NOT NULL,
    first_position INTEGER NOT NULL,
    last_position  INTEGER NOT NULL
) STRICT;
