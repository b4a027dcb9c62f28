//! A saver that lets a test step into each of its calls.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use pregel_runtime::checkpoint::{
    Claim, Commit, MemorySaver, Query, Record, Saver, SaverError, ThreadFilter, ThreadInfo,
};

/// What becomes of one call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Works,
    Fails,
    /// It takes effect, and reports a failure.
    LosesReply,
    Panics,
}

pub struct Faulty {
    inner: MemorySaver,
    pub calls: AtomicUsize,
    blocks: bool,
    fate: Box<dyn Fn(usize) -> Fate + Send + Sync>,
}

impl Faulty {
    /// `fate` gets the number of each claim, commit, read and deletion, and may take its time.
    pub fn new(inner: &MemorySaver, blocks: bool, fate: impl Fn(usize) -> Fate + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Faulty { inner: inner.clone(), calls: AtomicUsize::new(0), blocks, fate: Box::new(fate) })
    }

    fn call<T>(&self, call: impl FnOnce() -> Result<T, SaverError>, lost: impl FnOnce(T)) -> Result<T, SaverError> {
        match (self.fate)(self.calls.fetch_add(1, SeqCst)) {
            Fate::Works => return call(),
            Fate::Fails => {}
            Fate::LosesReply => call().map(lost).unwrap_or_default(),
            Fate::Panics => std::panic::resume_unwind(Box::new("planted")),
        }
        Err(SaverError::backend("planted"))
    }
}

impl Saver for Faulty {
    fn claim(&self, thread: &str, create: bool) -> Result<Claim, SaverError> {
        // In a database, a claim that nobody knows of lapses.
        self.call(|| self.inner.claim(thread, create), |claim| self.inner.abandon(thread, claim.token))
    }

    fn commit(&self, thread: &str, commit: Commit) -> Result<(), SaverError> {
        self.call(|| self.inner.commit(thread, commit), drop)
    }

    fn abandon(&self, thread: &str, token: u64) {
        self.inner.abandon(thread, token);
    }

    fn read(&self, thread: &str, query: &Query<'_>) -> Result<Vec<Record>, SaverError> {
        self.call(|| self.inner.read(thread, query), drop)
    }

    fn thread(&self, thread: &str) -> Result<Option<ThreadInfo>, SaverError> {
        self.inner.thread(thread)
    }

    fn threads(&self, filter: &ThreadFilter) -> Result<Vec<ThreadInfo>, SaverError> {
        self.inner.threads(filter)
    }

    fn delete(&self, thread: &str, token: u64) -> Result<(), SaverError> {
        self.call(|| self.inner.delete(thread, token), drop)
    }

    fn blocks(&self) -> bool {
        self.blocks
    }
}
