//! The SQLite saver's changes. Each runs inside a transaction that holds the write lock.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, OptionalExtension, Params};

use super::Outcome;
use crate::checkpoint::savers::leases::{Claims, LEASE, LeaseTable};
use crate::checkpoint::savers::rows;
use crate::checkpoint::{Claim, Commit, MAX_SEQ, Metadata, SaverError, ThreadStatus};
use crate::database::sqlite::{Database, micros};
use crate::database::{Error, signed};

fn execute(connection: &Connection, sql: &str, params: impl Params) -> rusqlite::Result<()> {
    connection.prepare_cached(sql)?.execute(params).map(drop)
}

/// The present time, and the end of a lease that starts now.
fn lease() -> (i64, i64) {
    let now = SystemTime::now();
    (micros(now), micros(now + LEASE))
}

pub(super) fn claim(connection: &Connection, id: &[u8], token: u64, create: bool) -> Outcome<Claim> {
    let (now, until) = lease();
    let find = "SELECT status, lease_until <= ?2, head FROM pregel_threads WHERE id = ?1";
    let found = connection.prepare_cached(find)?.query_row((id, now), |row| row.try_into()).optional()?;
    let claim = decide(found, token, create);
    if claim.is_ok() {
        let take = "INSERT INTO pregel_threads VALUES (NULL, ?1, 'running', ?2, ?3, 0, ?4, ?4, '{}')
                    ON CONFLICT (id) DO UPDATE SET status = 'running', token = ?2, lease_until = ?3, updated_at = ?4";
        execute(connection, take, (id, token.cast_signed(), until, now))?;
    }
    Ok(claim)
}

fn decide(found: Option<(String, bool, i64)>, token: u64, create: bool) -> Result<Claim, SaverError> {
    let Some((status, lapsed, head)) = found else {
        return if create { Ok(Claim { token, head: 0, previous: None }) } else { Err(SaverError::UnknownThread) };
    };
    match rows::status(&status, lapsed)? {
        ThreadStatus::Running => Err(SaverError::Busy),
        previous => Ok(Claim { token, head: rows::unsigned(head)?, previous: Some(previous) }),
    }
}

/// The thread's number and head, if `token` is its claim.
fn owned(connection: &Connection, id: &[u8], token: u64) -> rusqlite::Result<Option<(i64, i64)>> {
    let find = "SELECT number, head FROM pregel_threads WHERE id = ?1 AND token = ?2";
    connection.prepare_cached(find)?.query_row((id, token.cast_signed()), |row| row.try_into()).optional()
}

pub(super) fn commit(connection: &Connection, id: &[u8], commit: &Commit) -> Outcome<()> {
    let owned = owned(connection, id, commit.token)?;
    let Some((thread, _)) = owned.filter(|(_, head)| head.cast_unsigned() == commit.expected_head) else {
        return Ok(Err(SaverError::ClaimLost));
    };
    if !commit.metadata.is_empty() {
        let find = "SELECT metadata FROM pregel_threads WHERE number = ?1";
        let stored: String = connection.prepare_cached(find)?.query_row([thread], |row| row.get(0))?;
        match merge(&stored, &commit.metadata) {
            Ok(json) => {
                execute(connection, "UPDATE pregel_threads SET metadata = ?2 WHERE number = ?1", (thread, json))?
            }
            Err(error) => return Ok(Err(rows::corrupt(error))),
        }
    }
    for seqs in commit.remove.iter().filter(|seqs| !seqs.is_empty()) {
        remove(connection, thread, seqs)?;
    }
    let mut insert = connection.prepare_cached("INSERT INTO pregel_records VALUES (?1, ?2, ?3, ?4, ?5)")?;
    for record in &commit.records {
        let kind = rows::kind_code(record.kind);
        insert.execute((thread, signed(record.seq), record.namespace.as_bytes(), kind, &*record.body))?;
    }
    // The clock is read last: no renewal gets through while a long commit holds the lock.
    let (now, until) = lease();
    let advance =
        "UPDATE pregel_threads SET head = ?2, updated_at = ?3, lease_until = max(lease_until, ?4) WHERE number = ?1";
    execute(connection, advance, (thread, signed(commit.head), now, until))?;
    // A statement of its own, because naming `status` writes its index even when it stays the same.
    if let Some(status) = commit.release {
        let release = "UPDATE pregel_threads SET status = ?2, token = NULL WHERE number = ?1";
        execute(connection, release, (thread, rows::status_name(status)))?;
    }
    Ok(Ok(()))
}

pub(super) fn share(connection: &Connection, id: &[u8], token: u64, lease: Duration) -> Outcome<u64> {
    let Some((thread, head)) = owned(connection, id, token)? else { return Ok(Err(SaverError::ClaimLost)) };
    let until = micros(SystemTime::now() + lease);
    execute(connection, "UPDATE pregel_threads SET lease_until = ?2 WHERE number = ?1", (thread, until))?;
    Ok(rows::unsigned(head))
}

fn merge(stored: &str, changes: &Metadata) -> serde_json::Result<String> {
    let mut metadata: Metadata = serde_json::from_str(stored)?;
    metadata.extend(changes.clone());
    serde_json::to_string(&metadata)
}

fn remove(connection: &Connection, thread: i64, seqs: &RangeInclusive<u64>) -> rusqlite::Result<()> {
    let of_root = "DELETE FROM pregel_records WHERE thread = ?1 AND namespace = x'' AND seq BETWEEN ?2 AND ?3";
    let of_subgraphs = "DELETE FROM pregel_records INDEXED BY pregel_records_of_subgraphs
                        WHERE thread = ?1 AND namespace != x'' AND seq BETWEEN ?2 AND ?3";
    let params = (thread, signed(*seqs.start()), signed(*seqs.end()));
    execute(connection, of_root, params)?;
    execute(connection, of_subgraphs, params)
}

pub(super) fn delete(connection: &Connection, id: &[u8], token: u64) -> Outcome<()> {
    let Some((thread, _)) = owned(connection, id, token)? else { return Ok(Err(SaverError::ClaimLost)) };
    remove(connection, thread, &(0..=MAX_SEQ))?;
    execute(connection, "DELETE FROM pregel_threads WHERE number = ?1", [thread]).map(Ok)
}

impl LeaseTable for Arc<Database> {
    fn renew(&self, claims: Claims) -> Result<(), Error> {
        self.write(move |connection| {
            let (renew, (_, until)) =
                ("UPDATE pregel_threads SET lease_until = max(lease_until, ?3) WHERE id = ?1 AND token = ?2", lease());
            claims
                .iter()
                .try_for_each(|(token, id)| execute(connection, renew, (id.as_bytes(), token.cast_signed(), until)))
        })
    }

    fn forfeit(&self, claims: Claims) -> Result<(), Error> {
        self.write(move |connection| {
            let forfeit = "UPDATE pregel_threads SET status = 'crashed', token = NULL WHERE id = ?1 AND token = ?2";
            claims.iter().try_for_each(|(token, id)| execute(connection, forfeit, (id.as_bytes(), token.cast_signed())))
        })
    }
}
