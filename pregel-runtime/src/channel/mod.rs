//! Channels: typed struct fields, and the tables through which untyped code folds, shows and stores them.

mod cell;
#[allow(missing_docs, reason = "only generated code sees these")]
mod codec;
#[allow(missing_docs, reason = "only generated code sees these")]
mod exact;
mod guard;
#[allow(missing_docs, reason = "only generated code sees these")]
mod ops;
pub(crate) mod pack;
mod reducers;
mod unread;
mod wire;

pub use cell::{Cell, Channels, Data, Value};
pub(crate) use cell::{cell_mut, cell_ref};
pub use codec::{Codec, Fallback, Probe};
pub(crate) use ops::Fold;
pub use ops::{Migration, Ops, migrate, reduce, start};
pub use reducers::{Add, Append, Change, Merge, Overwrite, Reduce};
