//! The handle: options, runs, and views of stored threads.

#[cfg(feature = "tokio")]
mod asynchronous;
mod command;
mod events;
mod handle;
#[cfg(feature = "tokio")]
pub mod remote;
mod run;
#[cfg(feature = "schema")]
mod schema;
mod state;
mod threads;
mod untyped;
mod update;

pub use command::{Command, Start};
pub use handle::Graph;
#[cfg(feature = "schema")]
pub use schema::Schemas;
pub use state::{History, HistoryIter};
pub use threads::Savepoint;
pub use update::StateUpdate;

use crate::stream::GraphOutput;
