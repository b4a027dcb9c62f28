//! A cache that lasts as long as the process.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::{Cache, DEFAULT_MAX_BYTES, entry_size};
use crate::error::BoxError;

/// A cache in memory. When it is full, the entries that were used longest ago go. Its clones share their entries.
///
/// ```
/// use pregel_runtime::cache::{Cache, MemoryCache};
///
/// let cache = MemoryCache::new().max_bytes(1 << 20);
/// cache.put("scope", b"key", b"value".to_vec(), None)?;
/// assert_eq!(cache.get("scope", b"key")?, Some(b"value".to_vec()));
/// # Ok::<(), Box<dyn std::error::Error + Send + Sync>>(())
/// ```
#[derive(Clone)]
pub struct MemoryCache(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    scopes: HashMap<String, HashMap<Arc<[u8]>, Entry>>,
    /// The scope and key of every entry, by its `used`.
    by_use: BTreeMap<u64, (String, Arc<[u8]>)>,
    uses: u64,
    bytes: usize,
    max_bytes: usize,
}

struct Entry {
    value: Vec<u8>,
    expires: Option<Instant>,
    used: u64,
}

impl MemoryCache {
    /// An empty cache that holds up to [`DEFAULT_MAX_BYTES`].
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Entries { max_bytes: DEFAULT_MAX_BYTES, ..Entries::default() })))
    }

    /// Bounds the total size of keys and values. An entry that alone is larger is not kept.
    #[must_use]
    pub fn max_bytes(self, max_bytes: usize) -> Self {
        let mut entries = self.lock();
        entries.max_bytes = max_bytes;
        entries.evict();
        drop(entries);
        self
    }

    fn lock(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Entries {
    fn remove(&mut self, scope: &str, key: &[u8]) {
        let Some(entries) = self.scopes.get_mut(scope) else { return };
        let Some(entry) = entries.remove(key) else { return };
        if entries.is_empty() {
            self.scopes.remove(scope);
        }
        self.by_use.remove(&entry.used);
        self.bytes -= entry_size(scope, key, &entry.value);
    }

    fn evict(&mut self) {
        while self.bytes > self.max_bytes
            && let Some((_, (scope, key))) = self.by_use.pop_first()
        {
            self.remove(&scope, &key);
        }
    }
}

impl Cache for MemoryCache {
    fn get(&self, scope: &str, key: &[u8]) -> Result<Option<Vec<u8>>, BoxError> {
        let entries = &mut *self.lock();
        let Some(entry) = entries.scopes.get_mut(scope).and_then(|scope| scope.get_mut(key)) else { return Ok(None) };
        if entry.expires.is_some_and(|expires| expires <= Instant::now()) {
            entries.remove(scope, key);
            return Ok(None);
        }
        entries.uses += 1;
        if let Some(name) = entries.by_use.remove(&entry.used) {
            entries.by_use.insert(entries.uses, name);
        }
        entry.used = entries.uses;
        Ok(Some(entry.value.clone()))
    }

    fn put(&self, scope: &str, key: &[u8], mut value: Vec<u8>, ttl: Option<Duration>) -> Result<(), BoxError> {
        value.shrink_to_fit();
        let size = entry_size(scope, key, &value);
        let entries = &mut *self.lock();
        entries.remove(scope, key);
        if size > entries.max_bytes {
            return Ok(());
        }
        entries.uses += 1;
        entries.bytes += size;
        let key = Arc::<[u8]>::from(key);
        let entry = Entry { value, expires: ttl.and_then(|ttl| Instant::now().checked_add(ttl)), used: entries.uses };
        entries.by_use.insert(entry.used, (scope.to_owned(), key.clone()));
        entries.scopes.entry(scope.to_owned()).or_default().insert(key, entry);
        entries.evict();
        Ok(())
    }

    fn clear(&self, scope: &str) -> Result<(), BoxError> {
        let mut entries = self.lock();
        for (key, entry) in entries.scopes.remove(scope).unwrap_or_default() {
            entries.by_use.remove(&entry.used);
            entries.bytes -= entry_size(scope, &key, &entry.value);
        }
        Ok(())
    }

    fn blocks(&self) -> bool {
        false
    }
}

impl Default for MemoryCache {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.lock();
        f.debug_struct("MemoryCache").field("bytes", &entries.bytes).field("max_bytes", &entries.max_bytes).finish()
    }
}
