//! Whole threads: listing, labelling, copying, pruning and deleting them.

use std::sync::Arc;

use super::Graph;
use crate::checkpoint::{self, Durability, Journal, Reader, ThreadFilter, ThreadInfo, ThreadStatus};
use crate::error::Error;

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
        let journal = self.claim(true)?;
        journal.label(self.options.thread_metadata.clone());
        Ok(journal.release_as_it_was()?)
    }

    /// Removes the thread and all its checkpoints.
    pub fn delete_thread(&self) -> Result<(), Error> {
        Ok(self.claim(false)?.delete()?)
    }

    /// Copies the thread, with its history, labels and pending work, to an id that is not in use.
    pub fn copy_thread(&self, to: impl AsRef<str>) -> Result<(), Error> {
        let (info, source) = (self.thread_info()?, self.claim(false)?);
        let target = self.thread(to.as_ref()).claim(true)?;
        if !target.was_empty() {
            return Err(
                self.invalid(format_args!("thread {:?} already exists, so nothing was copied to it", to.as_ref()))
            );
        }
        checkpoint::copy(&Reader::Claimed(source.clone()), &target).inspect_err(|_| drop(target.roll_back()))?;
        target.label(info.map(|info| info.metadata).unwrap_or_default());
        Ok(target.release(source.previous().unwrap_or(ThreadStatus::Done))?)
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
