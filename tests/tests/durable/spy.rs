//! A saver around another, which counts its work and can break.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use pregel_runtime::checkpoint::{Claim, Commit, Query, Record, Saver, SaverError, ThreadFilter, ThreadInfo};

pub struct Spy {
    inner: Arc<dyn Saver>,
    /// How many commits succeed. All later ones fail, as if the process had died.
    lasts: usize,
    pub commits: AtomicUsize,
    /// Claims and commits.
    pub writes: AtomicUsize,
    pub records_read: AtomicUsize,
    pub bytes_read: AtomicUsize,
}

impl Spy {
    pub fn on(inner: Arc<dyn Saver>) -> Arc<Self> {
        Self::lasting(inner, usize::MAX)
    }

    pub fn lasting(inner: Arc<dyn Saver>, lasts: usize) -> Arc<Self> {
        let [commits, writes, records_read, bytes_read] = Default::default();
        Arc::new(Spy { inner, lasts, commits, writes, records_read, bytes_read })
    }
}

impl Saver for Spy {
    fn claim(&self, thread: &str, create: bool) -> Result<Claim, SaverError> {
        self.writes.fetch_add(1, SeqCst);
        self.inner.claim(thread, create)
    }

    fn commit(&self, thread: &str, commit: Commit) -> Result<(), SaverError> {
        self.writes.fetch_add(1, SeqCst);
        if self.commits.fetch_add(1, SeqCst) >= self.lasts {
            return Err(SaverError::backend("the connection was lost"));
        }
        self.inner.commit(thread, commit)
    }

    fn abandon(&self, thread: &str, token: u64) {
        self.inner.abandon(thread, token);
    }

    fn read(&self, thread: &str, query: &Query<'_>) -> Result<Vec<Record>, SaverError> {
        let records = self.inner.read(thread, query)?;
        self.records_read.fetch_add(records.len(), SeqCst);
        self.bytes_read.fetch_add(records.iter().map(|record| record.body.len()).sum(), SeqCst);
        Ok(records)
    }

    fn thread(&self, thread: &str) -> Result<Option<ThreadInfo>, SaverError> {
        self.inner.thread(thread)
    }

    fn threads(&self, filter: &ThreadFilter) -> Result<Vec<ThreadInfo>, SaverError> {
        self.inner.threads(filter)
    }

    fn delete(&self, thread: &str, token: u64) -> Result<(), SaverError> {
        self.inner.delete(thread, token)
    }

    fn blocks(&self) -> bool {
        self.inner.blocks()
    }
}
