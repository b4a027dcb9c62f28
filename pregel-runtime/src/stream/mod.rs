//! Read-only views of a run's events: typed v2 parts, and the JSON shapes that LangGraph gives them.

#[cfg(feature = "tokio")]
mod asynchronous;
mod blocking;
mod json;
mod transcript;

#[cfg(feature = "tokio")]
pub use asynchronous::AsyncStream;
pub use blocking::Stream;
pub(crate) use json::Object;
pub use json::V1;
pub use transcript::Transcript;
