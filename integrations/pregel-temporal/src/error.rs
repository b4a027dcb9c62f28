//! What can go wrong in a client or a worker.

use pregel_runtime::BoxError;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The graph or its saver refused the call in this process, as for a busy thread or an untracked channel.
    #[error(transparent)]
    Graph(#[from] pregel_runtime::Error),
    /// The run failed. Its thread is released, and `Command::proceed()` goes on from the tasks that finished.
    #[error("{message}")]
    #[non_exhaustive]
    Failed {
        /// The node at fault, if one is.
        node: Option<String>,
        /// The cause. It arose in another process, so only its text is known.
        message: String,
    },
    /// The run was cancelled. Its thread is paused, and `Command::proceed()` goes on.
    #[error("the run was cancelled; `Command::proceed()` goes on with its thread")]
    Cancelled,
    /// An option was not usable.
    #[error("{0}")]
    Invalid(String),
    /// Temporal could not be reached, or refused a request.
    #[error("could not {action}: {source}")]
    #[non_exhaustive]
    Temporal {
        /// What was being done.
        action: &'static str,
        /// The error of Temporal's SDK.
        source: BoxError,
    },
}

impl Error {
    /// For `map_err` on a call to the SDK.
    pub(crate) fn temporal<E: Into<BoxError>>(action: &'static str) -> impl FnOnce(E) -> Self {
        move |source| Self::Temporal { action, source: source.into() }
    }
}
