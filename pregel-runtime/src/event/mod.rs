//! What a run reports: stream parts, snapshots, and the bounded queue that carries the parts to a consumer.

mod call;
mod model;
mod part;
mod queue;
mod snapshot;

pub use call::{CallFinish, CallStart};
pub(crate) use model::Speaker;
pub use model::{MessageChunk, ToolEvent};
pub use part::{Emitted, Part, StreamMode, TaskEnd, TaskFinish, TaskStart};
pub(crate) use queue::{Event, Queue};
pub use snapshot::{Snapshot, TaskSnapshot};
