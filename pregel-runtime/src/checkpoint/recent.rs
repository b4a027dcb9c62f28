//! The states that a handle loaded last, so that a long thread's next call decodes only what has been stored since.
//!
//! They are always what the stored bytes gave, never what a run left in memory, so a call cannot tell them from a load.

use std::collections::VecDeque;
use std::sync::Mutex;

use super::load::{Known, Loaded, Loader};
use super::reader::{Reader, is_per_thread};
use super::record::Checkpoint;
use crate::engine::Layout;
use crate::error::Error;
use crate::lock;

/// In stored bytes: what is quick to load anyway, and what all kept states may add up to.
const LIGHT: u64 = 8 << 10;
const BUDGET: u64 = 64 << 20;
const MAX_ENTRIES: usize = 256;

/// Least recently used first.
#[derive(Default)]
pub(crate) struct Recent(Mutex<VecDeque<Entry>>);

struct Entry {
    thread: String,
    namespace: String,
    layout: &'static Layout,
    weight: u64,
    known: Known,
}

impl Recent {
    /// The same as [`Loader::one`].
    pub(crate) fn load(
        &self,
        reader: &Reader,
        namespace: &str,
        layout: &'static Layout,
        at: Checkpoint,
    ) -> Result<Loaded, Error> {
        let (thread, weight) = (reader.thread(), at.head.weight);
        if !(LIGHT..=BUDGET).contains(&weight) || !(namespace.is_empty() || is_per_thread(namespace)) {
            return Loader::one(reader, namespace, layout, at);
        }
        let earlier = self
            .take(|entry| entry.thread == thread && entry.namespace == namespace && std::ptr::eq(entry.layout, layout));
        let mut loader = Loader::after(reader, namespace, layout, &at, earlier.map(|entry| entry.known))?;
        let loaded = loader.load(at)?;
        if let Some(known) = loader.into_known() {
            self.keep(Entry { thread: thread.to_owned(), namespace: namespace.to_owned(), layout, weight, known });
        }
        Ok(loaded)
    }

    pub(crate) fn forget(&self, thread: &str) {
        while self.take(|entry| entry.thread == thread).is_some() {}
    }

    fn take(&self, wanted: impl Fn(&Entry) -> bool) -> Option<Entry> {
        let mut entries = lock(&self.0);
        let place = entries.iter().rposition(wanted)?;
        entries.remove(place)
    }

    fn keep(&self, entry: Entry) {
        // Declared first, so that users' values are dropped after the lock is.
        let mut evicted = Vec::new();
        let mut entries = lock(&self.0);
        entries.push_back(entry);
        let mut total: u64 = entries.iter().map(|entry| entry.weight).sum();
        while (total > BUDGET || entries.len() > MAX_ENTRIES)
            && let Some(oldest) = entries.pop_front()
        {
            total -= oldest.weight;
            evicted.push(oldest);
        }
    }
}
