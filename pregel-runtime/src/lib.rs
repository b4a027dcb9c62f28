//! LangGraph's execution model for Rust, where a wiring mistake is a compile error.
//!
//! Nodes are plain functions that read and write typed channels. A run goes in supersteps: every triggered node runs
//! on the same state, and their writes are applied together, in a fixed order.
//!
//! ```
//! use pregel_runtime::prelude::*;
//!
//! #[node(subscribe = "a", write = "b")]
//! fn double(a: &str) -> String {
//!     a.repeat(2)
//! }
//!
//! graph! {
//!     /// Doubles a string.
//!     pub Doubler {
//!         channels {
//!             #[input] a: String,
//!             #[output] b: String,
//!         }
//!         nodes { double }
//!     }
//! }
//!
//! let output = Doubler::new().invoke(DoublerInput { a: "foo".into() })?.finished()?;
//! assert_eq!(output.b, "foofoo");
//! # Ok::<(), pregel_runtime::Error>(())
//! ```
//!
//! [`Graph`] has every option and call. The manual is in the package's `docs` folder.
//!
//! | feature | adds |
//! |---|---|
//! | `tokio` | async nodes, `invoke_async` and `stream_async` |
//! | `sqlite` | `SqliteSaver`, and a store and a cache in SQLite |
//! | `postgres` | `PostgresSaver`, and a store in PostgreSQL |
//! | `metrics` | steps, tasks, retries and checkpoint writes, reported through the `metrics` crate |
//! | `schema` | `Graph::schemas`: JSON Schemas of a graph's input, output, state and update |

// The code that the macros generate names this crate.
#[cfg(all(test, shuttle))]
extern crate self as pregel_runtime;

// Each group is a layer, which imports nothing from those above it. A test holds them to that.
// The glue is what `graph!` generates calls to.
mod glue;
mod graph;

mod stream;

mod driver;

mod task;

mod event;

pub mod cache;
pub mod checkpoint;
pub mod store;

#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod database;
mod observe;

mod engine;

mod channel;

mod error;
mod sched;
mod sorted;
pub mod wiring;

#[doc(hidden)]
pub mod __private {
    pub use crate::glue::*;
}

pub use channel::{Change, Overwrite, Reduce};
pub use engine::view::{AnyNode, AnyState, AnyUpdate, AnyValue, Interrupt, Shape, Untyped};
pub use engine::{CheckpointId, InterruptId, InvalidId, Namespace, TaskId};
pub use error::{At, BoxError, Error};
pub use event::{
    CallFinish, CallStart, Emitted, Lifecycle, MessageChunk, Part, Snapshot, StreamMode, SubgraphStatus, TaskEnd,
    TaskFinish, TaskSnapshot, TaskStart, ToolEvent,
};
pub use glue::IntoWrite;
#[cfg(feature = "tokio")]
pub use graph::remote;
pub use graph::{Command, Graph, History, HistoryIter, Savepoint, Start, StateUpdate};
pub use pregel_macros::{entrypoint, graph, node, router, task};
#[cfg(feature = "tokio")]
pub use stream::AsyncStream;
pub use stream::{GraphOutput, Stream, Transcript, V1, v3};
pub use task::{AsyncCtx, Call, Caller, Ctx, Fatal, Final, Interrupted, Limits, Retry, RunControl, TaskContext};
#[cfg(feature = "schema")]
pub use {graph::Schemas, schemars};

/// What most programs use. It shadows no name of the standard library.
pub mod prelude {
    // Generated code finds the crate by this name, whatever the user's manifest calls it.
    #[doc(hidden)]
    pub use crate as pregel_runtime;
    #[cfg(feature = "postgres")]
    pub use crate::checkpoint::PostgresSaver;
    #[cfg(feature = "sqlite")]
    pub use crate::checkpoint::SqliteSaver;
    pub use crate::checkpoint::{Durability, MemorySaver, ThreadFilter, ThreadStatus};
    pub use crate::store::Store;
    pub use crate::{
        AsyncCtx, BoxError, Change, Command, Ctx, Fatal, Final, History, Interrupted, MessageChunk, Overwrite, Part,
        Retry, RunControl, StateUpdate, StreamMode, ToolEvent,
    };
    pub use pregel_macros::{entrypoint, graph, node, router, task};
}

/// Locks a mutex. None of ours is held while a user's code runs, so a poisoned one still holds sound data.
#[inline]
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
