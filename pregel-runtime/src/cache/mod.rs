//! Where the results of cached nodes are kept.

mod memory;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::time::Duration;

pub use memory::MemoryCache;
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteCache;

use crate::error::BoxError;

/// The size that a cache stays under unless told otherwise: 64 MiB.
pub const DEFAULT_MAX_BYTES: usize = 64 << 20;

/// Keeps bytes under a key, and may forget them at any time.
///
/// A scope is one node of one graph. A key is that node's whole encoded input, and may be large.
pub trait Cache: Send + Sync + 'static {
    /// The value last put under `key` in `scope`, unless it has expired or was evicted.
    fn get(&self, scope: &str, key: &[u8]) -> Result<Option<Vec<u8>>, BoxError>;

    /// Replaces the value under `key` in `scope`. It expires after `ttl`, if there is one.
    fn put(&self, scope: &str, key: &[u8], value: Vec<u8>, ttl: Option<Duration>) -> Result<(), BoxError>;

    /// Removes every entry of `scope`.
    fn clear(&self, scope: &str) -> Result<(), BoxError>;

    /// Whether a call can wait for a disk or a network. If not, the drivers call it in place.
    fn blocks(&self) -> bool {
        true
    }
}

/// What an entry counts for against a size bound. The fixed part stands for bookkeeping, so tiny entries are bounded too.
fn entry_size(scope: &str, key: &[u8], value: &[u8]) -> usize {
    128 + scope.len() + key.len() + value.len()
}
