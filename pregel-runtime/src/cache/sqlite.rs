//! A cache in a SQLite file.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, OptionalExtension};
use xxhash_rust::xxh3::xxh3_64;

use super::{Cache, DEFAULT_MAX_BYTES, entry_size};
use crate::database::sqlite::{Database, micros};
use crate::database::{Schema, signed};
use crate::error::BoxError;

/// A key may be large, so the index has its hash, and the key itself settles a match.
const SCHEMA: Schema = Schema {
    part: "cache",
    version: 1,
    create: "
        CREATE TABLE pregel_cache (
            number     INTEGER PRIMARY KEY,
            scope      BLOB    NOT NULL,
            hash       INTEGER NOT NULL,
            size       INTEGER NOT NULL,
            expires_at INTEGER,
            key        BLOB    NOT NULL,
            value      BLOB    NOT NULL
        ) STRICT;
        CREATE INDEX pregel_cache_by_hash ON pregel_cache (scope, hash);
        CREATE INDEX pregel_cache_by_expiry ON pregel_cache (expires_at) WHERE expires_at IS NOT NULL;

        CREATE TABLE pregel_cache_size (bytes INTEGER NOT NULL) STRICT;
        INSERT INTO pregel_cache_size VALUES (0);
        CREATE TRIGGER pregel_cache_grows AFTER INSERT ON pregel_cache
            BEGIN UPDATE pregel_cache_size SET bytes = bytes + new.size; END;
        CREATE TRIGGER pregel_cache_shrinks AFTER DELETE ON pregel_cache
            BEGIN UPDATE pregel_cache_size SET bytes = bytes - old.size; END;",
};

/// A cache in a SQLite file, which it can share with a saver, a store and other processes.
///
/// When it is full, the entries that were written longest ago go. A hit therefore writes nothing.
///
/// ```
/// use pregel_runtime::cache::{Cache, SqliteCache};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("cache.db");
/// let cache = SqliteCache::open(path)?.max_bytes(1 << 30);
/// assert_eq!(cache.get("scope", b"key")?, None);
/// # Ok::<(), Box<dyn std::error::Error + Send + Sync>>(())
/// ```
#[derive(Clone)]
pub struct SqliteCache {
    database: Arc<Database>,
    max_bytes: usize,
}

impl SqliteCache {
    /// Opens the file, or creates it. The cache holds up to [`DEFAULT_MAX_BYTES`].
    ///
    /// # Errors
    /// If the file is not a database, is corrupt, belongs to another application or has a newer format.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, BoxError> {
        Ok(SqliteCache { database: Arc::new(Database::open(path.as_ref(), SCHEMA)?), max_bytes: DEFAULT_MAX_BYTES })
    }

    /// Bounds the total size of keys and values, from this handle's next write on. An entry that alone is larger is not
    /// kept.
    #[must_use]
    pub fn max_bytes(mut self, max_bytes: usize) -> Self {
        self.max_bytes = max_bytes;
        self
    }
}

impl Cache for SqliteCache {
    fn get(&self, scope: &str, key: &[u8]) -> Result<Option<Vec<u8>>, BoxError> {
        let find = "SELECT value FROM pregel_cache
                    WHERE scope = ?1 AND hash = ?2 AND key = ?3 AND (expires_at IS NULL OR expires_at > ?4)";
        let params = (scope.as_bytes(), xxh3_64(key).cast_signed(), key, micros(SystemTime::now()));
        Ok(self
            .database
            .read(|connection| connection.prepare_cached(find)?.query_row(params, |row| row.get(0)).optional())?)
    }

    fn put(&self, scope: &str, key: &[u8], value: Vec<u8>, ttl: Option<Duration>) -> Result<(), BoxError> {
        let (size, max_bytes) = (signed(entry_size(scope, key, &value)), signed(self.max_bytes));
        let (scope, hash, key) = (scope.as_bytes().to_vec(), xxh3_64(key).cast_signed(), key.to_vec());
        Ok(self.database.write(move |connection| {
            let now = SystemTime::now();
            let replace = "DELETE FROM pregel_cache WHERE scope = ?1 AND hash = ?2 AND key = ?3";
            connection.prepare_cached(replace)?.execute((&scope, hash, &key))?;
            if size <= max_bytes {
                let expires_at = ttl.and_then(|ttl| now.checked_add(ttl)).map(micros);
                let insert = "INSERT INTO pregel_cache VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6)";
                connection.prepare_cached(insert)?.execute((&scope, hash, size, expires_at, &key, &value))?;
            }
            evict(connection, now, max_bytes)
        })?)
    }

    fn clear(&self, scope: &str) -> Result<(), BoxError> {
        let scope = scope.as_bytes().to_vec();
        self.database
            .write(move |connection| connection.execute("DELETE FROM pregel_cache WHERE scope = ?1", [&scope]))?;
        Ok(())
    }
}

fn evict(connection: &Connection, now: SystemTime, max_bytes: i64) -> rusqlite::Result<()> {
    connection.prepare_cached("DELETE FROM pregel_cache WHERE expires_at <= ?1")?.execute([micros(now)])?;
    let mut oldest = connection.prepare_cached(
        "DELETE FROM pregel_cache
         WHERE number = (SELECT min(number) FROM pregel_cache) AND (SELECT bytes FROM pregel_cache_size) > ?1",
    )?;
    while oldest.execute([max_bytes])? > 0 {}
    Ok(())
}

impl fmt::Debug for SqliteCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteCache").field("path", &self.database.path()).field("max_bytes", &self.max_bytes).finish()
    }
}
