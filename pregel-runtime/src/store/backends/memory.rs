//! Items that last as long as the process.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Bound, Range};
use std::sync::{PoisonError, RwLock, RwLockWriteGuard};
use std::time::SystemTime;

use crate::store::{BoxError, Entry, Store, StoreBackend};

impl Store {
    /// An empty store in memory.
    pub fn memory() -> Self {
        Self::new(Memory::default())
    }
}

#[derive(Default)]
struct Memory(RwLock<Entries>);

#[derive(Default)]
struct Entries {
    by_key: BTreeMap<Vec<u8>, Entry>,
    /// The keys of the entries that expire, soonest first.
    by_expiry: BTreeSet<(SystemTime, Vec<u8>)>,
}

impl Entries {
    fn remove(&mut self, key: &[u8]) -> Option<Entry> {
        let (key, entry) = self.by_key.remove_entry(key)?;
        if let Some(expires_at) = entry.expires_at {
            self.by_expiry.remove(&(expires_at, key));
        }
        Some(entry)
    }

    fn insert(&mut self, key: &[u8], entry: Entry) {
        self.by_expiry.extend(entry.expires_at.map(|expires_at| (expires_at, key.to_vec())));
        self.by_key.insert(key.to_vec(), entry);
    }
}

impl Memory {
    /// The entries, rid of those that have expired.
    fn sweep(&self, now: SystemTime) -> RwLockWriteGuard<'_, Entries> {
        let mut entries = self.0.write().unwrap_or_else(PoisonError::into_inner);
        while entries.by_expiry.first().is_some_and(|(expires_at, _)| *expires_at <= now)
            && let Some((_, key)) = entries.by_expiry.pop_first()
        {
            entries.by_key.remove(&key);
        }
        entries
    }

    fn select<T>(&self, range: Range<&[u8]>, limit: usize, now: SystemTime, pick: fn(&[u8], &Entry) -> T) -> Vec<T> {
        let entries = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let from = entries.by_key.range::<[u8], _>((Bound::Included(range.start), Bound::Unbounded));
        from.take_while(|(key, _)| key.as_slice() < range.end)
            .filter(|(_, entry)| entry.expires_at.is_none_or(|expires_at| now < expires_at))
            .take(limit)
            .map(|(key, entry)| pick(key, entry))
            .collect()
    }
}

impl StoreBackend for Memory {
    fn scan(&self, range: Range<&[u8]>, limit: usize, now: SystemTime) -> Result<Vec<(Vec<u8>, Entry)>, BoxError> {
        Ok(self.select(range, limit, now, |key, entry| (key.to_vec(), entry.clone())))
    }

    fn keys(&self, range: Range<&[u8]>, limit: usize, now: SystemTime) -> Result<Vec<Vec<u8>>, BoxError> {
        Ok(self.select(range, limit, now, |key, _| key.to_vec()))
    }

    fn put(&self, key: &[u8], entry: Entry) -> Result<(), BoxError> {
        let mut entries = self.sweep(entry.updated_at);
        let created_at = entries.remove(key).map_or(entry.created_at, |old| old.created_at);
        entries.insert(key, Entry { created_at, ..entry });
        Ok(())
    }

    fn refresh(&self, keys: &[Vec<u8>], now: SystemTime) -> Result<(), BoxError> {
        let mut entries = self.sweep(now);
        for key in keys {
            if let Some(entry) = entries.remove(key) {
                entries.insert(key, Entry { expires_at: entry.ttl.map(|ttl| now + ttl), ..entry });
            }
        }
        Ok(())
    }

    fn delete(&self, key: &[u8]) -> Result<(), BoxError> {
        self.0.write().unwrap_or_else(PoisonError::into_inner).remove(key);
        Ok(())
    }

    fn blocks(&self) -> bool {
        false
    }
}
