//! Runs Pregel graphs across many worker processes, on [Temporal](https://temporal.io).
//!
//! One workflow drives a run's supersteps, and each task is an activity. The state stays in the graph's saver, which
//! every process must reach, and only references to it pass through Temporal.
//!
//! ```no_run
//! use pregel_runtime::prelude::*;
//! use pregel_temporal::Temporal;
//!
//! #[node(subscribe = "a", write = "b")]
//! fn double(a: &str) -> String {
//!     a.repeat(2)
//! }
//!
//! graph! { Doubler { channels { #[input] a: String, #[output] b: String } nodes { double } } }
//!
//! # async fn example() -> Result<(), BoxError> {
//! let doubler = Doubler::new().saver(PostgresSaver::connect("postgres://app@db.internal/app")?);
//! let temporal = Temporal::connect("http://localhost:7233").await?;
//!
//! // In each worker process:
//! temporal.worker().graph(&doubler)?.run().await?;
//!
//! // In a client:
//! let output = temporal.invoke(&doubler.thread("1"), DoublerInput { a: "foo".into() }).await?;
//! assert_eq!(output.finished()?.b, "foofoo");
//! # Ok(()) }
//! ```
//!
//! [`Temporal`] starts runs and has their options, [`Run`] is one of them, and [`Worker`] executes them.

// Each module imports only from those below it.
mod temporal;

mod run;
mod worker;

mod workflow;

mod activities;

mod error;
mod settings;

pub use error::Error;
pub use run::Run;
pub use temporal::Temporal;
/// Temporal's own client, for [`Temporal::new`].
pub use temporalio_client;
pub use worker::Worker;

#[cfg(doctest)]
#[doc = include_str!("../docs/temporal.md")]
mod manual {}
