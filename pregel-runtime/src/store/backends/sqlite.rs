//! Items in a SQLite file.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rusqlite::Row;

use crate::database::sqlite::{Database, micros, time};
use crate::database::{Schema, signed};
use crate::store::{BoxError, Entry, Store, StoreBackend, StoreError};

const SCHEMA: Schema = Schema {
    part: "store",
    version: 1,
    create: "
        CREATE TABLE pregel_store (
            key        BLOB    NOT NULL UNIQUE,
            created_at INTEGER NOT NULL,
            updated_at INTEGER NOT NULL,
            ttl        INTEGER,
            expires_at INTEGER,
            value      TEXT    NOT NULL,
            vectors    BLOB    NOT NULL
        ) STRICT;
        CREATE INDEX pregel_store_by_expiry ON pregel_store (expires_at) WHERE expires_at IS NOT NULL;",
};

/// Each write reclaims more entries than it adds, and no write takes long.
const SWEEP: &str =
    "DELETE FROM pregel_store WHERE rowid IN (SELECT rowid FROM pregel_store WHERE expires_at <= ?1 LIMIT 64)";

const PUT: &str = "
    INSERT INTO pregel_store VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
    ON CONFLICT (key) DO UPDATE SET created_at = CASE WHEN expires_at <= ?3 THEN ?2 ELSE created_at END,
        updated_at = ?3, ttl = ?4, expires_at = ?5, value = ?6, vectors = ?7";

impl Store {
    /// A store in a SQLite file, which it can share with a saver, a cache and other processes.
    ///
    /// # Errors
    /// If the file is not a database, is corrupt, belongs to another application or has a newer format.
    pub fn sqlite(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        let database = Database::open(path.as_ref(), SCHEMA).map_err(|error| StoreError::Backend(error.into()))?;
        Ok(Self::new(Sqlite(database)))
    }
}

struct Sqlite(Database);

impl Sqlite {
    fn select<T>(
        &self,
        columns: &str,
        (range, limit, now): (Range<&[u8]>, usize, SystemTime),
        decode: fn(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, BoxError> {
        let sql = format!(
            "SELECT {columns} FROM pregel_store
             WHERE key >= ?1 AND key < ?2 AND (expires_at IS NULL OR expires_at > ?3) ORDER BY key LIMIT ?4"
        );
        let params = (range.start, range.end, micros(now), signed(limit));
        Ok(self.0.read(|connection| connection.prepare_cached(&sql)?.query_map(params, decode)?.collect())?)
    }
}

impl StoreBackend for Sqlite {
    fn scan(&self, range: Range<&[u8]>, limit: usize, now: SystemTime) -> Result<Vec<(Vec<u8>, Entry)>, BoxError> {
        self.select("key, value, vectors, created_at, updated_at, ttl, expires_at", (range, limit, now), |row| {
            let entry = Entry {
                value: row.get(1)?,
                vectors: row.get(2)?,
                created_at: time(row.get(3)?),
                updated_at: time(row.get(4)?),
                ttl: row.get::<_, Option<i64>>(5)?.map(|ttl| Duration::from_micros(ttl.unsigned_abs())),
                expires_at: row.get::<_, Option<i64>>(6)?.map(time),
            };
            Ok((row.get(0)?, entry))
        })
    }

    fn keys(&self, range: Range<&[u8]>, limit: usize, now: SystemTime) -> Result<Vec<Vec<u8>>, BoxError> {
        self.select("key", (range, limit, now), |row| row.get(0))
    }

    fn put(&self, key: &[u8], entry: Entry) -> Result<(), BoxError> {
        let key = key.to_vec();
        Ok(self.0.write(move |connection| {
            let (created_at, now) = (micros(entry.created_at), micros(entry.updated_at));
            let (ttl, expires_at) = (entry.ttl.map(|ttl| signed(ttl.as_micros())), entry.expires_at.map(micros));
            let params = (&key, created_at, now, ttl, expires_at, &entry.value, &entry.vectors);
            connection.prepare_cached(PUT)?.execute(params)?;
            connection.prepare_cached(SWEEP)?.execute([now]).map(drop)
        })?)
    }

    fn refresh(&self, keys: &[Vec<u8>], now: SystemTime) -> Result<(), BoxError> {
        let keys = keys.to_vec();
        Ok(self.0.write(move |connection| {
            let refresh = "UPDATE pregel_store SET expires_at = ?2 + ttl WHERE key = ?1 AND expires_at > ?2";
            let mut refresh = connection.prepare_cached(refresh)?;
            keys.iter().try_for_each(|key| refresh.execute((key, micros(now))).map(drop))
        })?)
    }

    fn delete(&self, key: &[u8]) -> Result<(), BoxError> {
        let (delete, key) = ("DELETE FROM pregel_store WHERE key = ?1", key.to_vec());
        Ok(self.0.write(move |connection| connection.prepare_cached(delete)?.execute([&key]).map(drop))?)
    }
}
