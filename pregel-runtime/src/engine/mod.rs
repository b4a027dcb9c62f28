//! The superstep as a state machine, with no I/O, threads or clock.
//!
//! [`Engine::tasks`] is the plan. A driver runs those tasks in any order and gives their [`Effect`]s back;
//! [`Engine::fold`] and [`Engine::advance`] then apply them in a fixed order and plan the next step.

mod apply;
mod edit;
#[allow(missing_docs, reason = "only generated code sees these")]
mod effect;
mod ids;
#[allow(missing_docs, reason = "only generated code sees these")]
mod layout;
mod lone;
#[allow(missing_docs, reason = "only generated code sees these")]
pub(crate) mod parse;
mod plan;
mod state;
pub(crate) mod view;

pub(crate) use apply::preview;
pub use effect::{Ask, Effect, Effects};
pub use ids::{CheckpointId, InterruptId, InvalidId, Namespace, TaskId};
pub(crate) use ids::{Position, Segment, nonce};
pub use layout::{Layout, Payload};
pub(crate) use lone::{InPlace, Taking};
pub(crate) use state::{Cause, Engine, Pooled, Stage, Task};
