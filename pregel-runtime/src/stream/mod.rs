//! Read-only views of a run's events: typed v2 parts, LangGraph's JSON shapes, the print mode and v3's projections.

#[cfg(feature = "tokio")]
mod asynchronous;
mod blocking;
mod json;
mod output;
mod print;
mod token;
mod transcript;
pub mod v3;

#[cfg(feature = "tokio")]
pub use asynchronous::AsyncStream;
pub use blocking::Stream;
pub use json::V1;
pub use output::GraphOutput;
pub(crate) use print::Printer;
pub use transcript::Transcript;
