//! Threads in a PostgreSQL database.

mod sql;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio_postgres::Row;

use super::leases::{Claims, LEASE, LeaseTable, Leases};
use super::rows;
use crate::checkpoint::{Claim, Commit, FORMAT_VERSION, Query, Record, Saver, SaverError, ThreadFilter, ThreadInfo};
use crate::database::postgres::{Database, Params, PostgresOptions, column, failure, params};
use crate::database::{Error, Schema, signed, unique};

const SCHEMA: Schema = Schema { part: "checkpoints", version: FORMAT_VERSION, create: include_str!("schema.sql") };

/// A saver in a PostgreSQL database, which many machines can share. Its clones share their connections.
///
/// Its methods block, and may be called on any thread, inside a tokio runtime too. They reconnect when they must.
///
/// ```no_run
/// use pregel_runtime::checkpoint::PostgresSaver;
///
/// let saver = PostgresSaver::connect("postgres://app:secret@db.internal/app?sslmode=require")?;
/// # Ok::<(), pregel_runtime::checkpoint::SaverError>(())
/// ```
#[derive(Clone)]
pub struct PostgresSaver {
    leases: Arc<Leases>,
    database: Arc<Database>,
}

impl PostgresSaver {
    /// Connects with a URL or with [`PostgresOptions`], and creates the tables if they are missing.
    ///
    /// # Errors
    /// If the server cannot be reached or trusted, refuses the user, or holds a newer format.
    pub fn connect(options: impl Into<PostgresOptions>) -> Result<Self, SaverError> {
        let options = options.into();
        let database = Database::connect(&options, SCHEMA)?;
        // A renewal that hangs is given up while there is still time for another.
        let leases = Leases::start(database.side_connection(&options, LEASE / 2)?)?;
        Ok(PostgresSaver { leases: Arc::new(leases), database: Arc::new(database) })
    }

    /// Tells what became of a commit that was sent twice and changed nothing the second time.
    fn check_repeated(&self, thread: &str, id: i64, releases: bool) -> Result<(), SaverError> {
        let rows = self.database.query(sql::LAST_COMMIT, params![bytes(thread)])?.rows;
        match rows.first().map(|row| column::<Option<i64>>(row, "last_commit")).transpose()?.flatten() {
            Some(last) if last == id => Ok(()),
            // After a release, a new owner is no sign that the claim was lost first.
            _ if releases => Err(failure(
                "the connection broke during a run's last commit and another run has used the thread since; \
                 the commit may have taken effect",
            )
            .into()),
            _ => Err(SaverError::ClaimLost),
        }
    }
}

impl Saver for PostgresSaver {
    fn claim(&self, thread: &str, create: bool) -> Result<Claim, SaverError> {
        self.leases.settle(thread);
        let (token, sql) = (unique(), if create { sql::CLAIM_OR_CREATE } else { sql::CLAIM });
        let reply = self.database.query(sql, params![bytes(thread), token.cast_signed(), LEASE.as_secs_f64()])?;
        let Some(row) = reply.rows.first() else {
            return Err(if create || self.thread(thread)?.is_some() {
                SaverError::Busy
            } else {
                SaverError::UnknownThread
            });
        };
        let previous = column::<Option<&str>>(row, "previous")?.map(|name| rows::status(name, false)).transpose()?;
        let claim = Claim { token, head: rows::unsigned(column(row, "head")?)?, previous };
        self.leases.hold(thread, token);
        Ok(claim)
    }

    fn commit(&self, thread: &str, commit: Commit) -> Result<(), SaverError> {
        rows::check_metadata(&commit.metadata)?;
        let (id, token, releases) = (unique().cast_signed(), commit.token, commit.release.is_some());
        let reply = self.database.query(sql::COMMIT, commit_params(thread, id, commit))?;
        match (reply.rows.is_empty(), reply.repeated) {
            (false, _) => {}
            (true, true) => self.check_repeated(thread, id, releases)?,
            (true, false) => return Err(SaverError::ClaimLost),
        }
        if releases {
            self.leases.ended(token);
        }
        Ok(())
    }

    fn abandon(&self, thread: &str, token: u64) {
        self.leases.abandon(thread, token);
    }

    fn share(&self, thread: &str, token: u64, lease: Duration) -> Result<u64, SaverError> {
        let reply =
            self.database.query(sql::SHARE, params![bytes(thread), token.cast_signed(), lease.as_secs_f64()])?;
        self.leases.ended(token);
        rows::unsigned(column(reply.rows.first().ok_or(SaverError::ClaimLost)?, "head")?)
    }

    fn read(&self, thread: &str, query: &Query<'_>) -> Result<Vec<Record>, SaverError> {
        if query.seqs.is_empty() {
            return Ok(Vec::new());
        }
        let kind = query.kind.map(rows::kind_code);
        let params: Params = params![
            bytes(thread),
            query.namespace.map(bytes),
            signed(*query.seqs.start()),
            signed(*query.seqs.end()),
            kind.unwrap_or(i16::MIN),
            kind.unwrap_or(i16::MAX),
            query.limit.map(signed),
        ];
        self.database.query(sql::records(query), params)?.rows.into_iter().map(|row| record(&row)).collect()
    }

    fn thread(&self, thread: &str) -> Result<Option<ThreadInfo>, SaverError> {
        self.leases.settle(thread);
        self.database.query(sql::THREAD, params![bytes(thread)])?.rows.first().map(thread_info).transpose()
    }

    fn threads(&self, filter: &ThreadFilter) -> Result<Vec<ThreadInfo>, SaverError> {
        rows::list(filter, |status, from, limit| {
            let reply = self.database.query(sql::threads(status.is_some()), params![status, from, signed(limit)])?;
            reply.rows.iter().map(thread_info).collect()
        })
    }

    fn delete(&self, thread: &str, token: u64) -> Result<(), SaverError> {
        let reply = self.database.query(sql::DELETE, params![bytes(thread), token.cast_signed()])?;
        let deleted = !reply.rows.is_empty() || (reply.repeated && self.thread(thread)?.is_none());
        if !deleted {
            return Err(SaverError::ClaimLost);
        }
        self.leases.ended(token);
        Ok(())
    }
}

fn bytes(text: &str) -> Vec<u8> {
    text.as_bytes().to_vec()
}

fn commit_params(thread: &str, id: i64, commit: Commit) -> Params {
    let remove = commit.remove.iter().filter(|seqs| !seqs.is_empty());
    let (lows, highs): (Vec<_>, Vec<_>) = remove.map(|seqs| (signed(*seqs.start()), signed(*seqs.end()))).unzip();
    let columns = |r: Record| (signed(r.seq), rows::kind_code(r.kind), r.namespace.into_bytes(), Vec::from(r.body));
    let (seqs, kinds, namespaces, bodies): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
        commit.records.into_iter().map(columns).collect();
    let (keys, values): (Vec<_>, Vec<_>) =
        commit.metadata.into_iter().map(|(key, value)| (Value::String(key).to_string(), value.to_string())).unzip();
    params![
        bytes(thread),
        commit.token.cast_signed(),
        commit.expected_head.cast_signed(),
        id,
        signed(commit.head),
        lows,
        highs,
        seqs,
        kinds,
        namespaces,
        bodies,
        keys,
        values,
        commit.release.map(rows::status_name),
        LEASE.as_secs_f64(),
    ]
}

fn record(row: &Row) -> Result<Record, SaverError> {
    Ok(Record {
        seq: rows::unsigned(column(row, "seq")?)?,
        namespace: rows::text(column(row, "namespace")?)?,
        kind: rows::kind(column(row, "kind")?)?,
        body: column::<Vec<u8>>(row, "body")?.into(),
    })
}

fn thread_info(row: &Row) -> Result<ThreadInfo, SaverError> {
    let texts: BTreeMap<String, String> = serde_json::from_str(column(row, "metadata")?).map_err(rows::corrupt)?;
    let metadata = texts.iter().map(|(key, value)| Ok((serde_json::from_str(key)?, serde_json::from_str(value)?)));
    Ok(ThreadInfo {
        id: rows::text(column(row, "id")?)?,
        status: rows::status(column(row, "status")?, column(row, "lapsed")?)?,
        metadata: metadata.collect::<serde_json::Result<_>>().map_err(rows::corrupt)?,
        created_at: column(row, "created_at")?,
        updated_at: column(row, "updated_at")?,
    })
}

fn ids_and_tokens(claims: Claims) -> (Vec<Vec<u8>>, Vec<i64>) {
    claims.into_iter().map(|(token, id)| (id.into_bytes(), token.cast_signed())).unzip()
}

impl LeaseTable for Database {
    fn renew(&self, claims: Claims) -> Result<(), Error> {
        let (ids, tokens) = ids_and_tokens(claims);
        self.query(sql::RENEW, params![ids, tokens, LEASE.as_secs_f64()]).map(drop)
    }

    fn forfeit(&self, claims: Claims) -> Result<(), Error> {
        let (ids, tokens) = ids_and_tokens(claims);
        self.query(sql::FORFEIT, params![ids, tokens]).map(drop)
    }
}

impl fmt::Debug for PostgresSaver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresSaver").finish_non_exhaustive()
    }
}
