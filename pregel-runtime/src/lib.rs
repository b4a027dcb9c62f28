//! LangGraph's execution model for Rust, where a wiring mistake is a compile error.

pub mod cache;
pub mod checkpoint;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod database;
pub mod store;
pub mod wiring;
