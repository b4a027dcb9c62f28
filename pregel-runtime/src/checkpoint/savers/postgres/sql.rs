//! The PostgreSQL saver's statements. Each is one transaction, and does no harm if it runs twice.

use crate::checkpoint::Query;

/// What a claim sets, and when it may. `$2` is its token and `$3` the lease in seconds.
macro_rules! take {
    () => {
        "SET previous = CASE WHEN t.token = $2 THEN t.previous WHEN t.status = 'running' THEN 'crashed' ELSE t.status END,
             status = 'running', token = $2, lease_until = clock_timestamp() + make_interval(secs => $3),
             updated_at = clock_timestamp()
         WHERE t.digest = sha256($1) AND (t.status <> 'running' OR t.lease_until <= clock_timestamp() OR t.token = $2)
         RETURNING t.head, t.previous"
    };
}

pub const CLAIM: &str = concat!("UPDATE pregel_threads t ", take!());

/// `ON CONFLICT` locks the row even to refuse, and a stream of such locks would make renewals skip it. So a thread that
/// is plainly busy is refused before that.
pub const CLAIM_OR_CREATE: &str = concat!(
    "INSERT INTO pregel_threads AS t (id, digest, status, token, lease_until)
     SELECT $1::bytea, sha256($1), 'running', $2::bigint, clock_timestamp() + make_interval(secs => $3)
     WHERE NOT EXISTS (
         SELECT FROM pregel_threads
         WHERE digest = sha256($1) AND status = 'running' AND lease_until > clock_timestamp() AND token <> $2
     )
     ON CONFLICT (digest) DO UPDATE ",
    take!()
);

/// The parts of a `WITH` run in no set order, so each counts the rows of the one that must come before it. The lease
/// is set last, because renewals skip the row for as long as it is locked.
///
/// `OFFSET 0` keeps the planner to one index range for each removal, where a join might read the whole thread for each.
pub const COMMIT: &str = "
    WITH owned AS (
        SELECT number FROM pregel_threads
        WHERE digest = sha256($1) AND token = $2 AND head = $3 AND last_commit IS DISTINCT FROM $4
        FOR UPDATE
    ), removed AS (
        DELETE FROM pregel_records WHERE ctid = ANY (ARRAY (
            SELECT found.ctid FROM owned, unnest($6::bigint[], $7::bigint[]) AS span (low, high), LATERAL (
                SELECT ctid FROM pregel_records WHERE thread = owned.number AND seq BETWEEN low AND high OFFSET 0
            ) AS found
        )) RETURNING 1
    ), added AS (
        INSERT INTO pregel_records (thread, seq, kind, namespace, body)
        SELECT number, seq, kind, namespace, body
        FROM owned, unnest($8::bigint[], $9::smallint[], $10::bytea[], $11::bytea[]) AS r (seq, kind, namespace, body)
        WHERE (SELECT count(*) FROM removed) >= 0
        RETURNING 1
    )
    UPDATE pregel_threads
    SET head = $5, last_commit = $4, updated_at = clock_timestamp(),
        lease_until = greatest(lease_until, clock_timestamp() + make_interval(secs => $15)),
        metadata = CASE WHEN cardinality($12::text[]) = 0 THEN metadata ELSE metadata || jsonb_object($12, $13) END,
        status = coalesce($14::text, status), token = CASE WHEN $14 IS NULL THEN token END
    WHERE number = (SELECT number FROM owned) AND (SELECT count(*) FROM added) >= 0
    RETURNING 1";

pub const SHARE: &str = "
    UPDATE pregel_threads SET lease_until = clock_timestamp() + make_interval(secs => $3)
    WHERE digest = sha256($1) AND token = $2 RETURNING head";

pub const LAST_COMMIT: &str = "SELECT last_commit FROM pregel_threads WHERE digest = sha256($1)";

pub const DELETE: &str = "
    WITH deleted AS (DELETE FROM pregel_threads WHERE digest = sha256($1) AND token = $2 RETURNING number),
         removed AS (DELETE FROM pregel_records WHERE thread = (SELECT number FROM deleted))
    SELECT FROM deleted";

/// Changes the claimed threads, `$1` and `$2` being their ids and tokens. One that is locked must not hold up the rest.
macro_rules! update_claimed {
    ($set:literal) => {
        concat!(
            "UPDATE pregel_threads SET ",
            $set,
            " WHERE number = ANY (ARRAY (
                 SELECT number FROM pregel_threads
                 WHERE digest = ANY (ARRAY (SELECT sha256(unnest($1::bytea[])))) AND token IN (SELECT unnest($2::bigint[]))
                 FOR UPDATE SKIP LOCKED
             ))"
        )
    };
}

pub const RENEW: &str =
    update_claimed!("lease_until = greatest(lease_until, clock_timestamp() + make_interval(secs => $3))");

pub const FORFEIT: &str = update_claimed!("status = 'crashed', token = NULL");

macro_rules! threads {
    ($rest:literal) => {
        concat!(
            "SELECT id, status, lease_until <= clock_timestamp() AS lapsed, metadata::text, created_at, updated_at
             FROM pregel_threads WHERE ",
            $rest
        )
    };
}

pub const THREAD: &str = threads!("digest = sha256($1)");

pub fn threads(by_status: bool) -> &'static str {
    if by_status {
        // With `status = $1`, the index of all ids would give the right order too, and the planner may pick it.
        threads!(
            "(status, substr(id, 1, 1024)) >= ($1::text, substr($2::bytea, 1, 1024)) AND status <= $1 AND id >= $2
             ORDER BY status, substr(id, 1, 1024), id LIMIT $3"
        )
    } else {
        threads!(
            "$1::text IS NULL AND substr(id, 1, 1024) >= substr($2::bytea, 1, 1024) AND id >= $2
             ORDER BY substr(id, 1, 1024), id LIMIT $3"
        )
    }
}

macro_rules! records {
    ($namespace:literal, $order:literal) => {
        concat!(
            "SELECT seq, namespace, kind, body FROM pregel_records
             WHERE thread = (SELECT number FROM pregel_threads WHERE digest = sha256($1)) AND ",
            $namespace,
            " AND seq BETWEEN $3 AND $4 AND kind BETWEEN $5 AND $6 ORDER BY seq ",
            $order,
            " LIMIT $7"
        )
    };
}

pub fn records(query: &Query<'_>) -> &'static str {
    match (query.namespace, query.newest_first) {
        (Some(_), false) => records!("sha256(namespace) = sha256($2)", "ASC"),
        (Some(_), true) => records!("sha256(namespace) = sha256($2)", "DESC"),
        (None, false) => records!("$2::bytea IS NULL", "ASC"),
        (None, true) => records!("$2::bytea IS NULL", "DESC"),
    }
}
