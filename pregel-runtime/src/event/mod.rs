//! What a run reports: stream parts, snapshots, and the bounded queue that carries the parts to a consumer.

mod call;
mod lifecycle;
mod model;
mod part;
mod queue;
mod snapshot;

pub use call::{CallFinish, CallStart};
pub use lifecycle::{Lifecycle, SubgraphStatus};
pub(crate) use model::Speaker;
pub use model::{MessageChunk, ToolEvent};
pub use part::{Emitted, Part, StreamMode, TaskEnd, TaskFinish, TaskStart};
pub(crate) use queue::{Event, Queue, Sink, Tap};
pub use snapshot::{Snapshot, TaskSnapshot};
