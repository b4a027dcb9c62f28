//! Durable threads: what is stored, and the savers that store it.

mod saver;
mod savers;
pub mod suite;

pub use saver::*;
pub use savers::*;
