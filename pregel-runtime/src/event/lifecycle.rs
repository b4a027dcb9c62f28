//! The start and end of a subgraph's run.

use crate::engine::{Namespace, TaskId};
use crate::error::Error;

/// A subgraph started or ended. The part belongs to the graph around it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lifecycle {
    /// What happened.
    pub status: SubgraphStatus,
    /// The subgraph's run, as its own parts name it.
    pub namespace: Namespace,
    /// The name of its graph.
    pub graph: &'static str,
    /// The task that runs it.
    pub task: TaskId,
}

impl Lifecycle {
    /// The node that runs it.
    pub fn node(&self) -> &str {
        self.namespace.last().map_or("", |segment| &segment.node)
    }
}

/// Where a subgraph's run stands. Each `Started` is followed by one of the others.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum SubgraphStatus {
    /// It began, or went on after a pause or in a retry.
    Started,
    /// It finished, or gave its parent a command.
    Completed,
    /// It paused at a question or a breakpoint.
    Interrupted,
    /// It stopped between steps because a drain was requested.
    Drained,
    /// It failed, or was cancelled.
    Failed(Error),
}

impl SubgraphStatus {
    /// Its name in JSON.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Started => "started",
            Self::Completed => "completed",
            Self::Interrupted => "interrupted",
            Self::Drained => "drained",
            Self::Failed(_) => "failed",
        }
    }
}
