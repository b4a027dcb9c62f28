//! Serves graphs over LangGraph's HTTP protocol, with a page at `/` on which to watch and debug their runs.
//!
//! ```no_run
//! use pregel_runtime::prelude::*;
//! use pregel_server::Server;
//!
//! #[node(subscribe = "a", write = "b")]
//! fn double(a: &str) -> String {
//!     a.repeat(2)
//! }
//! graph! { Doubler { channels { #[input] a: String, #[output] b: String } nodes { double } } }
//!
//! #[tokio::main]
//! async fn main() -> Result<(), pregel_server::Error> {
//!     Server::new().graph("doubler", Doubler::new()).serve().await
//! }
//! ```
//!
//! [`Server`] has every option. The manual is `docs/serving.md` in the repository. The `postgres` feature adds
//! `Server::postgres`.

// Each layer imports only from those below it.
mod server;
mod service;

mod api;
mod guard;
mod inspector;

mod runs;

mod app;
mod records;

mod error;
mod limits;

pub use error::Error;
pub use limits::Limits;
pub use server::Server;
pub use service::{Listening, Service};

#[cfg(doctest)]
#[doc = include_str!("../docs/serving.md")]
struct Manual;

/// Locks a mutex. None of ours is held while a user's code runs, so a poisoned one still holds sound data.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// A time as the protocol writes it. Its text sorts as the time does.
fn timestamp(time: std::time::SystemTime) -> String {
    humantime::format_rfc3339_micros(time).to_string()
}
