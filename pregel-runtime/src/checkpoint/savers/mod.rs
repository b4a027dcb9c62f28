//! The savers that ship with the runtime.

mod memory;

pub use memory::MemorySaver;
