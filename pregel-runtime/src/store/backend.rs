//! What a store's backend does: it keeps an ordered map from opaque keys to entries that may expire.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use super::BoxError;

/// An ordered map for a [`Store`](super::Store) to stand on. Keys are bytes, in bytewise order.
///
/// It reads no clock. An entry whose `expires_at` is at or before the `now` of a call does not exist for that call.
/// Times and durations are whole microseconds, and fit a signed 64-bit count of them.
pub trait StoreBackend: Send + Sync + 'static {
    /// The first `limit` entries in `range`, with their keys.
    fn scan(&self, range: Range<&[u8]>, limit: usize, now: SystemTime) -> Result<Vec<(Vec<u8>, Entry)>, BoxError>;

    /// The first `limit` keys in `range`. Worth overriding where entries are costly to fetch.
    fn keys(&self, range: Range<&[u8]>, limit: usize, now: SystemTime) -> Result<Vec<Vec<u8>>, BoxError> {
        Ok(self.scan(range, limit, now)?.into_iter().map(|(key, _)| key).collect())
    }

    /// Writes an entry durably. One that it replaces keeps its `created_at`. `entry.updated_at` is the present time.
    ///
    /// This is also the moment to reclaim some expired entries.
    fn put(&self, key: &[u8], entry: Entry) -> Result<(), BoxError>;

    /// Makes each of these entries that has a `ttl` expire that long after `now`.
    fn refresh(&self, keys: &[Vec<u8>], now: SystemTime) -> Result<(), BoxError>;

    /// Removes an entry, if it exists.
    fn delete(&self, key: &[u8]) -> Result<(), BoxError>;

    /// Whether a call can wait for a disk or a network.
    fn blocks(&self) -> bool {
        true
    }
}

/// What a backend keeps under a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The value, as JSON text.
    pub value: String,
    /// Its embeddings, as bytes that only the store reads.
    pub vectors: Vec<u8>,
    /// When the key was first written.
    pub created_at: SystemTime,
    /// When it was last written.
    pub updated_at: SystemTime,
    /// How long it lasts after a write or a refresh.
    pub ttl: Option<Duration>,
    /// When it expires. Set exactly if `ttl` is.
    pub expires_at: Option<SystemTime>,
}
