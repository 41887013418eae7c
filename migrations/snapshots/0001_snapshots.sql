CREATE TABLE snapshots (
    stream   TEXT PRIMARY KEY,
    build    TEXT NOT NULL, -- bincode has no field names, so only the writing build may read it
    position INTEGER NOT NULL,
    hash     BLOB NOT NULL, -- of the event at that position, so that another log is never mistaken for this one
    state    BLOB NOT NULL
) STRICT;
