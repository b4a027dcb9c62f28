//! Whole threads: listing, labelling, copying, pruning and deleting them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Graph;
use crate::checkpoint::{self, Durability, Journal, MAX_SEQ, Query, Reader, ThreadFilter, ThreadInfo, ThreadStatus};
use crate::error::Error;

/// A moment in a thread, which [`Graph::roll_back`] returns to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Savepoint {
    seq: u64,
    status: ThreadStatus,
}

impl<G> Graph<G> {
    fn claim(&self, create: bool) -> Result<Arc<Journal>, Error> {
        let (saver, thread) = self.options.thread()?;
        Journal::claim(saver.clone(), thread.clone(), create, Durability::Sync).map(Arc::new)
    }

    /// The saver's threads that pass the filter, in order of their ids. A recovery job lists the crashed ones and
    /// goes on with each.
    pub fn threads(&self, filter: &ThreadFilter) -> Result<Vec<ThreadInfo>, Error> {
        Ok(self.options.saver.as_ref().ok_or(Error::NoSaver)?.threads(filter)?)
    }

    /// The thread's status and labels, if it exists.
    pub fn thread_info(&self) -> Result<Option<ThreadInfo>, Error> {
        let (saver, thread) = self.options.thread()?;
        Ok(saver.thread(thread)?)
    }

    /// Stores this handle's [`thread_metadata`](Self::thread_metadata) without a run. It makes the thread if need be.
    pub fn label_thread(&self) -> Result<(), Error> {
        self.options.check_labels(self.wiring().name)?;
        let journal = self.claim(true)?;
        journal.label(self.options.thread_metadata.clone());
        Ok(journal.release_as_it_was()?)
    }

    /// Removes the thread and all its checkpoints.
    pub fn delete_thread(&self) -> Result<(), Error> {
        self.options.recent.forget(self.options.thread()?.1);
        Ok(self.claim(false)?.delete()?)
    }

    /// Copies the thread, with its history, labels and pending work, to an id that is not in use.
    pub fn copy_thread(&self, to: impl AsRef<str>) -> Result<(), Error> {
        let (to, source) = (to.as_ref(), self.claim(false)?);
        let taken = || self.invalid(format_args!("thread {to:?} already exists, so nothing was copied to it"));
        if to == &*source.thread {
            return Err(taken());
        }
        let (info, target) = (self.thread_info()?, self.thread(to).claim(true)?);
        if !target.was_empty() {
            return Err(taken());
        }
        checkpoint::copy(&Reader::Claimed(source.clone()), &target).inspect_err(|_| drop(target.roll_back()))?;
        target.label(info.map(|info| info.metadata).unwrap_or_default());
        Ok(target.release(source.previous().unwrap_or(ThreadStatus::Done))?)
    }

    /// The thread as it stands, for [`roll_back`](Self::roll_back). A thread that does not exist counts as empty.
    ///
    /// # Errors
    /// [`Error::ThreadBusy`] while a run owns the thread.
    pub fn savepoint(&self) -> Result<Savepoint, Error> {
        let (saver, thread) = self.options.thread()?;
        let status = match self.thread_info()?.map(|info| info.status) {
            None => return Ok(Savepoint { seq: 0, status: ThreadStatus::Done }),
            Some(ThreadStatus::Running) => return Err(Error::ThreadBusy { thread: thread.to_string() }),
            Some(status) => status,
        };
        let newest = saver.read(thread, &Query { newest_first: true, limit: Some(1), ..Query::ALL })?;
        Ok(Savepoint { seq: newest.first().map_or(0, |record| record.seq), status })
    }

    /// Removes every checkpoint, result and answer that the thread has gained since its `savepoint`, and gives it the
    /// status that it had then. Its labels stay.
    pub fn roll_back(&self, savepoint: Savepoint) -> Result<(), Error> {
        let journal = self.claim(false)?;
        journal.remove([savepoint.seq.saturating_add(1)..=MAX_SEQ]);
        Ok(journal.release(savepoint.status)?)
    }

    /// Removes all but the thread's latest `keep` checkpoints, or its latest if that is 0. What they need stays, so a
    /// paused subgraph still resumes. Gives the number removed, those of subgraphs included.
    pub fn prune(&self, keep: usize) -> Result<usize, Error> {
        let journal = self.claim(false)?;
        let removed = checkpoint::prune(&journal, keep.max(1))?;
        journal.release_as_it_was()?;
        Ok(removed)
    }
}
