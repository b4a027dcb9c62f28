//! LangGraph's execution model for Rust, where a wiring mistake is a compile error.

pub mod cache;
pub mod checkpoint;
pub mod store;
pub mod wiring;
