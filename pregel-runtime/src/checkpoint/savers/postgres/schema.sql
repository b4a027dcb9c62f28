-- Ids and namespaces are UTF-8. An index entry holds about 2,700 bytes, so indexes have their digests or beginnings.
CREATE TABLE pregel_threads (
    number      bigint      GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id          bytea       NOT NULL,
    digest      bytea       NOT NULL UNIQUE,
    status      text        NOT NULL,
    token       bigint,
    lease_until timestamptz NOT NULL,
    head        bigint      NOT NULL DEFAULT 0,
    created_at  timestamptz NOT NULL DEFAULT now(),
    updated_at  timestamptz NOT NULL DEFAULT now(),
    -- Each key and value is a string of JSON text, because jsonb refuses NUL and rewrites numbers.
    metadata    jsonb       NOT NULL DEFAULT '{}',
    -- What the last claim found and which commit came last, for a caller whose reply was lost.
    previous    text,
    last_commit bigint
) WITH (fillfactor = 70);
CREATE INDEX pregel_threads_by_id ON pregel_threads (substr(id, 1, 1024));
CREATE INDEX pregel_threads_by_status ON pregel_threads (status, substr(id, 1, 1024));

CREATE TABLE pregel_records (
    thread    bigint   NOT NULL,
    seq       bigint   NOT NULL,
    kind      smallint NOT NULL,
    namespace bytea    NOT NULL,
    body      bytea    NOT NULL,
    PRIMARY KEY (thread, seq)
);
CREATE INDEX pregel_records_by_namespace ON pregel_records (thread, sha256(namespace), seq, kind);
