-- `events` is the record. `sessions`, `messages` and `parts` are what it adds up to, written in the same transaction.
-- Each `body` is the JSON of the matching type in `proto`; the other columns are there to find rows by.

CREATE TABLE sessions (
    key        INTEGER PRIMARY KEY,
    id         TEXT NOT NULL UNIQUE,
    directory  TEXT NOT NULL,
    updated_ms INTEGER NOT NULL,
    has_work   INTEGER NOT NULL,
    -- 1 while it is being forked or imported, 2 once it has been deleted.
    hidden     INTEGER NOT NULL DEFAULT 0,
    -- Retention has dropped its events up to this one.
    dropped    INTEGER NOT NULL DEFAULT 0,
    body       TEXT NOT NULL
) STRICT;
CREATE INDEX sessions_by_time ON sessions (updated_ms, id);
CREATE INDEX sessions_with_work ON sessions (id) WHERE has_work;
CREATE INDEX sessions_hidden ON sessions (hidden) WHERE hidden > 0;

CREATE TABLE events (
    session INTEGER NOT NULL,
    seq     INTEGER NOT NULL,
    time_ms INTEGER NOT NULL,
    type    TEXT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (session, seq)
) STRICT, WITHOUT ROWID;

CREATE TABLE messages (
    session INTEGER NOT NULL,
    no      INTEGER NOT NULL,
    role    TEXT NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (session, no)
) STRICT, WITHOUT ROWID;

CREATE TABLE parts (
    session INTEGER NOT NULL,
    message INTEGER NOT NULL,
    no      INTEGER NOT NULL,
    body    TEXT NOT NULL,
    PRIMARY KEY (session, message, no)
) STRICT, WITHOUT ROWID;

-- Every prompt ever admitted, so that one sent again is recognised. `seq` is its `prompt.admitted` event.
CREATE TABLE prompts (
    id      TEXT PRIMARY KEY,
    session INTEGER NOT NULL,
    seq     INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX prompts_by_session ON prompts (session);

-- `bytes` is null while the text is open, and in the spool.
CREATE TABLE texts (
    id      INTEGER PRIMARY KEY,
    session INTEGER NOT NULL,
    bytes   INTEGER,
    -- Set if it is to be searched. Its first `indexed` bytes are in `words`.
    message INTEGER,
    indexed INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX texts_unindexed ON texts (id) WHERE message IS NOT NULL AND indexed < bytes;
CREATE INDEX texts_by_session ON texts (session);

-- The texts that a fork refers to and another session owns. When the owner is deleted, a fork inherits them.
CREATE TABLE shares (
    session INTEGER NOT NULL,
    text    INTEGER NOT NULL,
    PRIMARY KEY (session, text)
) STRICT, WITHOUT ROWID;
CREATE INDEX shares_by_text ON shares (text);

-- Which chunks have which words. A row's id is `text << 16 | no`; or, for a title and a summary, minus the session's key.
CREATE VIRTUAL TABLE words USING fts5 (tokens, content = '', contentless_delete = 1, detail = none, tokenize = 'ascii');
-- Each word is rewritten half as often as by default.
INSERT INTO words (words, rank) VALUES ('automerge', 16), ('crisismerge', 32);

-- A text cut every 16 KiB. `data` is an LZ4 block if it is shorter than `bytes`. `checksum` is the CRC-32 of `text`, `no`
-- (8 bytes each, little-endian) and `data`.
CREATE TABLE chunks (
    text     INTEGER NOT NULL,
    no       INTEGER NOT NULL,
    bytes    INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    data     BLOB NOT NULL,
    PRIMARY KEY (text, no)
) STRICT;

-- Tokens, and cost in millionths of a dollar, for each day since 1970 in UTC.
CREATE TABLE spending (
    day    INTEGER NOT NULL,
    model  TEXT NOT NULL,
    steps  INTEGER NOT NULL,
    input  INTEGER NOT NULL,
    cached INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cost   INTEGER NOT NULL,
    PRIMARY KEY (day, model)
) STRICT, WITHOUT ROWID;
