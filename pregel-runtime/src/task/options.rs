//! What a handle has been told. A run shares it and never changes it.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use super::{RunControl, TaskContext};
use crate::cache::{Cache, MemoryCache};
use crate::channel::pack;
use crate::checkpoint::{Durability, Metadata, Recent, Saver};
use crate::engine::{CheckpointId, Namespace};
use crate::error::Error;
use crate::event::Tap;
use crate::store::Store;
use crate::wiring::NodeId;

/// Sizes past which a run is refused with an error that names the limit.
///
/// ```
/// let mut limits = pregel_runtime::Limits::default();
/// limits.sends_per_step = 10_000;
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The Sends of one step: 1,000,000.
    pub sends_per_step: usize,
    /// Subgraphs, nested runs and durable tasks inside one another: 32.
    pub depth: usize,
    /// One stored write, value or payload: 64 MiB.
    pub value_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Limits { sends_per_step: 1_000_000, depth: 32, value_bytes: 64 << 20 }
    }
}

#[derive(Clone)]
pub(crate) struct Options {
    pub(crate) context: Arc<dyn Any + Send + Sync>,
    pub(crate) recursion_limit: usize,
    pub(crate) max_concurrency: Option<usize>,
    pub(crate) step_timeout: Option<Duration>,
    pub(crate) limits: Limits,
    pub(crate) control: Option<RunControl>,
    /// These replace the breakpoints of the root graph.
    pub(crate) interrupt_before: Option<Vec<NodeId>>,
    pub(crate) interrupt_after: Option<Vec<NodeId>>,
    pub(crate) saver: Option<Arc<dyn Saver>>,
    pub(crate) recent: Arc<Recent>,
    pub(crate) thread: Option<Arc<str>>,
    pub(crate) namespace: Namespace,
    pub(crate) checkpoint: Option<CheckpointId>,
    pub(crate) durability: Durability,
    pub(crate) metadata: Metadata,
    pub(crate) thread_metadata: Metadata,
    pub(crate) store: Option<Store>,
    pub(crate) cache: Arc<dyn Cache>,
    pub(crate) print: Option<Tap>,
    /// The task whose body makes this call.
    pub(crate) within: Option<Arc<TaskContext>>,
}

impl Options {
    /// Whether a call is on its own, and nothing is to store, print, time or stop its steps.
    #[inline]
    pub(crate) fn is_plain(&self) -> bool {
        let is_stored =
            self.saver.is_some() || self.thread.is_some() || self.checkpoint.is_some() || !self.namespace.is_root();
        let pauses = self.interrupt_before.is_some() || self.interrupt_after.is_some();
        !is_stored
            && !pauses
            && self.control.is_none()
            && self.step_timeout.is_none()
            && self.print.is_none()
            && self.within.is_none()
    }

    /// How many levels the namespace of a call's own parts has.
    pub(crate) fn namespace_depth(&self) -> usize {
        self.within.as_ref().map_or(0, |task| task.origin.namespace.depth() + 1)
    }

    /// The saver and thread that a call on stored state needs.
    pub(crate) fn thread(&self) -> Result<(&Arc<dyn Saver>, &Arc<str>), Error> {
        let (saver, thread) =
            (self.saver.as_ref().ok_or(Error::NoSaver)?, self.thread.as_ref().ok_or(Error::NoThread)?);
        if saver.blocks() {
            crate::checkpoint::deserted::settle(thread);
        }
        Ok((saver, thread))
    }

    /// Refuses labels that would not come back from storage.
    pub(crate) fn check_labels(&self, graph: &'static str) -> Result<(), Error> {
        for labels in [&self.metadata, &self.thread_metadata].into_iter().filter(|labels| !labels.is_empty()) {
            let unstorable = |reason| Error::Unstorable { graph, name: "metadata", reason };
            pack::bytes(labels, self.limits.value_bytes).map_err(unstorable)?;
        }
        Ok(())
    }

    pub(crate) fn new(context: Arc<dyn Any + Send + Sync>) -> Self {
        Options {
            context,
            recursion_limit: 10_007,
            max_concurrency: None,
            step_timeout: None,
            limits: Limits::default(),
            control: None,
            interrupt_before: None,
            interrupt_after: None,
            saver: None,
            recent: Arc::default(),
            thread: None,
            namespace: Namespace::ROOT,
            checkpoint: None,
            durability: Durability::default(),
            metadata: Metadata::new(),
            thread_metadata: Metadata::new(),
            store: None,
            cache: Arc::new(MemoryCache::new()),
            print: None,
            within: None,
        }
    }
}
