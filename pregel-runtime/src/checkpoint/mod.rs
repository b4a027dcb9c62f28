//! Durable threads: what is stored, and the savers that store it.

mod body;
pub(crate) mod deserted;
mod journal;
#[cfg(feature = "tokio")]
pub(crate) mod lane;
mod load;
mod names;
mod reader;
mod recent;
pub(crate) mod record;
mod recorder;
mod rewrite;
#[cfg(feature = "tokio")]
pub(crate) mod round;
mod saver;
mod savers;
pub mod suite;

pub use body::Body;
pub use saver::*;
pub use savers::*;

pub use journal::Durability;
pub(crate) use journal::Journal;
pub(crate) use load::{Loaded, Loader, Notes};
pub(crate) use names::{Resolver, Writer, is_stored, task_key};
pub(crate) use reader::{Reader, is_per_thread};
pub(crate) use recent::Recent;
pub use record::Source;
pub(crate) use recorder::Recorder;
pub(crate) use rewrite::{Addressed, branch, copy, prune};
