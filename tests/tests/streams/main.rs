//! Streams, schemas, spans and metrics, on both drivers.

mod desk;
mod flow;
mod langgraph;
#[cfg(feature = "metrics")]
mod measures;
mod modes;
mod print;
mod schemas;
mod spans;
mod support;
mod v3;
