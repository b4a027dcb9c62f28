//! Runs the engine. The loop is written once, as a future: `threads` polls it in a `crossbeam` scope or from a
//! stream's `next`, and `tokio` from a task.

mod brief;
mod call;
mod execute;
mod handler;
mod level;
mod nested;
mod observed;
mod open;
mod perform;
#[cfg(feature = "tokio")]
pub(crate) mod remote;
mod report;
mod site;
mod sprint;
mod threads;
#[cfg(feature = "tokio")]
mod tokio;
mod update;

pub(crate) use call::{Finished, Request, Resume, begin, run};
pub(crate) use observed::traced;
pub(crate) use threads::Pulled;
#[cfg(feature = "tokio")]
pub(crate) use tokio::{Driven, begin_async};
pub(crate) use update::{Edit, update};

/// A whole call, ready to be polled from anywhere.
pub(crate) type Boxed<T> = std::pin::Pin<Box<dyn Future<Output = T> + Send>>;

/// How a call ends.
pub(crate) type Outcome = Result<Finished, Box<crate::error::Error>>;
