//! Items in a PostgreSQL database.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use tokio_postgres::Row;

use crate::database::postgres::{Database, Params, PostgresOptions, column, params};
use crate::database::{Schema, signed};
use crate::store::{BoxError, Entry, Store, StoreBackend, StoreError};

/// The value is text, because jsonb refuses NUL and rewrites numbers. The TTL is in microseconds.
const SCHEMA: Schema = Schema {
    part: "store",
    version: 1,
    create: "
        CREATE TABLE pregel_store (
            key        bytea       PRIMARY KEY,
            created_at timestamptz NOT NULL,
            updated_at timestamptz NOT NULL,
            ttl        bigint,
            expires_at timestamptz,
            value      text        NOT NULL,
            vectors    bytea       NOT NULL
        );
        CREATE INDEX pregel_store_by_expiry ON pregel_store (expires_at) WHERE expires_at IS NOT NULL;",
};

/// Each write reclaims more entries than it adds. It does that last and waits for no lock, so two cannot deadlock.
const PUT: &str = "
    WITH written AS (
        INSERT INTO pregel_store AS old VALUES ($1, $2, $3, $4, $5, $6, $7)
        ON CONFLICT (key) DO UPDATE SET created_at = CASE WHEN old.expires_at <= $3 THEN $2 ELSE old.created_at END,
            updated_at = $3, ttl = $4, expires_at = $5, value = $6, vectors = $7
        RETURNING key
    )
    DELETE FROM pregel_store WHERE key = ANY (ARRAY (
        SELECT key FROM pregel_store WHERE expires_at <= $3 AND key <> (SELECT key FROM written)
        ORDER BY expires_at LIMIT 64 FOR UPDATE SKIP LOCKED
    ))";

/// An entry that is locked is being written or refreshed by somebody else.
const REFRESH: &str = "
    UPDATE pregel_store SET expires_at = $2::timestamptz + ttl * interval '1 microsecond' WHERE key = ANY (ARRAY (
        SELECT key FROM pregel_store WHERE key = ANY ($1) AND expires_at > $2 FOR UPDATE SKIP LOCKED
    ))";

macro_rules! select {
    ($columns:literal) => {
        concat!(
            "SELECT ",
            $columns,
            " FROM pregel_store
             WHERE key >= $1 AND key < $2 AND (expires_at IS NULL OR expires_at > $3) ORDER BY key LIMIT $4"
        )
    };
}

impl Store {
    /// A store in a PostgreSQL database, given a URL or [`PostgresOptions`]. It creates its table if that is missing.
    ///
    /// # Errors
    /// If the server cannot be reached or trusted, refuses the user, or holds a newer format.
    pub fn postgres(options: impl Into<PostgresOptions>) -> Result<Self, StoreError> {
        let database = Database::connect(&options.into(), SCHEMA).map_err(|error| StoreError::Backend(error.into()))?;
        Ok(Self::new(Postgres(database)))
    }
}

struct Postgres(Database);

impl Postgres {
    fn query(&self, sql: &'static str, params: Params) -> Result<Vec<Row>, BoxError> {
        Ok(self.0.query(sql, params)?.rows)
    }
}

fn selection(range: Range<&[u8]>, limit: usize, now: SystemTime) -> Params {
    params![range.start.to_vec(), range.end.to_vec(), now, signed(limit)]
}

fn entry(row: &Row) -> Result<(Vec<u8>, Entry), BoxError> {
    let entry = Entry {
        value: column(row, "value")?,
        vectors: column(row, "vectors")?,
        created_at: column(row, "created_at")?,
        updated_at: column(row, "updated_at")?,
        ttl: column::<Option<i64>>(row, "ttl")?.map(|ttl| Duration::from_micros(ttl.unsigned_abs())),
        expires_at: column(row, "expires_at")?,
    };
    Ok((column(row, "key")?, entry))
}

impl StoreBackend for Postgres {
    fn scan(&self, range: Range<&[u8]>, limit: usize, now: SystemTime) -> Result<Vec<(Vec<u8>, Entry)>, BoxError> {
        self.query(select!("*"), selection(range, limit, now))?.iter().map(entry).collect()
    }

    fn keys(&self, range: Range<&[u8]>, limit: usize, now: SystemTime) -> Result<Vec<Vec<u8>>, BoxError> {
        self.query(select!("key"), selection(range, limit, now))?.iter().map(|row| Ok(column(row, "key")?)).collect()
    }

    fn put(&self, key: &[u8], entry: Entry) -> Result<(), BoxError> {
        let Entry { value, vectors, created_at, updated_at, ttl, expires_at } = entry;
        let ttl = ttl.map(|ttl| signed(ttl.as_micros()));
        self.query(PUT, params![key.to_vec(), created_at, updated_at, ttl, expires_at, value, vectors]).map(drop)
    }

    fn refresh(&self, keys: &[Vec<u8>], now: SystemTime) -> Result<(), BoxError> {
        self.query(REFRESH, params![keys.to_vec(), now]).map(drop)
    }

    fn delete(&self, key: &[u8]) -> Result<(), BoxError> {
        self.query("DELETE FROM pregel_store WHERE key = $1", params![key.to_vec()]).map(drop)
    }
}
