-- Times are microseconds since 1970. Ids and namespaces are UTF-8.
CREATE TABLE pregel_threads (
    number      INTEGER PRIMARY KEY,
    id          BLOB    NOT NULL UNIQUE,
    status      TEXT    NOT NULL,
    token       INTEGER,
    lease_until INTEGER NOT NULL,
    head        INTEGER NOT NULL,
    created_at  INTEGER NOT NULL,
    updated_at  INTEGER NOT NULL,
    metadata    TEXT    NOT NULL
) STRICT;
CREATE INDEX pregel_threads_by_status ON pregel_threads (status, id);

-- With a rowid, records fill pages in the order they come, and a body of a few kilobytes needs no overflow page.
CREATE TABLE pregel_records (
    thread    INTEGER NOT NULL,
    seq       INTEGER NOT NULL,
    namespace BLOB    NOT NULL,
    kind      INTEGER NOT NULL,
    body      BLOB    NOT NULL
) STRICT;
CREATE UNIQUE INDEX pregel_records_by_namespace ON pregel_records (thread, namespace, seq, kind);
-- The root's records are left out, so that its steps write one page fewer.
CREATE UNIQUE INDEX pregel_records_of_subgraphs ON pregel_records (thread, seq) WHERE namespace != x'';
