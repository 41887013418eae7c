-- Views are disposable. Any edit to this file makes the next start rebuild them from the log,
-- so raise this number whenever the shape of a JSON body changes: 1

CREATE TABLE progress (position INTEGER NOT NULL, hash BLOB NOT NULL, directory TEXT NOT NULL) STRICT;

CREATE TABLE chats (
    created  INTEGER PRIMARY KEY, -- position of its first event
    id       TEXT    NOT NULL UNIQUE,
    project  TEXT,                -- set for tasks only
    status   TEXT    NOT NULL,
    position INTEGER NOT NULL,    -- of its latest change
    body     TEXT    NOT NULL
) STRICT;

CREATE INDEX chats_by_position ON chats (position);
CREATE INDEX chats_by_project ON chats (project);

CREATE TABLE lines (
    seq      INTEGER PRIMARY KEY, -- derived from the position, so it also orders lines across chats
    chat     TEXT NOT NULL,
    delivery TEXT,
    body     TEXT NOT NULL
) STRICT;

CREATE INDEX lines_by_chat ON lines (chat);
