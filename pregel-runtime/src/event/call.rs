//! What the `TASKS` and `DEBUG` streams say of a durable task.

use crate::engine::TaskId;
use crate::engine::view::AnyValue;
use crate::error::Error;

/// A durable task was called. If its result is stored or cached, or it pauses, no [`CallFinish`] follows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CallStart {
    /// The call.
    pub id: TaskId,
    /// The task's function.
    pub name: &'static str,
    /// Its arguments, in their owned forms. An untracked one shows as null.
    pub input: Vec<AnyValue>,
}

/// A durable task ran and has ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CallFinish {
    /// The call.
    pub id: TaskId,
    /// The task's function.
    pub name: &'static str,
    /// What it returned, or the failure of its last attempt.
    pub result: Result<AnyValue, Error>,
}
