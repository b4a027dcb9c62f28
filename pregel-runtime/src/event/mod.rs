//! What a run reports: stream parts, snapshots, and the bounded queue that carries the parts to a consumer.

mod part;
mod queue;
mod snapshot;

pub use part::{Emitted, Part, StreamMode, TaskEnd, TaskFinish, TaskStart};
pub(crate) use queue::{Event, Queue};
pub use snapshot::{Snapshot, TaskSnapshot};
