//! The stored format: what the bodies of a thread's records hold. `docs/storage-format.md` describes it.
//!
//! Fields are stored by position, so a change here is a new format version.

use std::borrow::Cow;
use std::fmt;

use serde::de::Visitor;
use serde::ser::SerializeTuple;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Metadata;
pub(crate) use super::body::{open, seal, unseal};
use crate::engine::view::Interrupt;
use crate::engine::{Cause, CheckpointId, InterruptId, TaskId};
use crate::error::Error;

/// The key of a channel or node.
pub(crate) type Name = Cow<'static, str>;

/// What made a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// A new input.
    Input,
    /// A superstep.
    Loop,
    /// `update_state`.
    Update,
    /// A replay or a copy.
    Fork,
}

/// The boundary between two steps.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub(crate) head: Head,
    /// The checkpoint whose values `changes` apply to. Without one, they apply to the defaults.
    pub(crate) base: Option<u64>,
    #[serde(serialize_with = "write_list")]
    pub(crate) changes: Vec<Change>,
    pub(crate) plan: Plan,
}

/// What a checkpoint says about itself, and all that its successor needs of it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Head {
    pub(crate) id: CheckpointId,
    pub(crate) parent: Option<CheckpointId>,
    pub(crate) step: i64,
    pub(crate) source: Source,
    /// Microseconds since the Unix epoch.
    pub(crate) time: u64,
    pub(crate) metadata: Metadata,
    /// What its tasks' ids derive from, if not from `id`. A fork that goes on with a paused step keeps them.
    pub(crate) seed: Option<TaskId>,
    /// In a subgraph, the parent's task that runs it.
    pub(crate) owner: Option<TaskId>,
    /// In the root, the last time that its branch went back.
    pub(crate) rewind: Option<Rewind>,
    /// From this record on, each checkpoint of the namespace is the base of the next, so one read fetches them.
    pub(crate) from: u64,
    /// The bytes that loading it reads, and the number at which storing the whole state is next considered.
    pub(crate) weight: u64,
    pub(crate) threshold: u64,
}

/// A branch went back to `through` at `since`. What subgraphs stored between the two belongs to another branch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Rewind {
    pub(crate) through: u64,
    pub(crate) since: u64,
}

impl Head {
    pub(crate) fn seq(&self) -> u64 {
        self.id.seq()
    }

    pub(crate) fn seed(&self) -> TaskId {
        self.seed.unwrap_or(TaskId(self.id.0))
    }

    /// The id of one of its tasks.
    pub(crate) fn task_id(&self, task: &TaskKey) -> TaskId {
        TaskId::of(self.seed(), 0, &task.node, task.send)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Change {
    Set(Name, Place),
    /// A write to fold in.
    Add(Name, Place),
    Clear(Name),
    /// A write, or an overwrite, that a subgraph will hand back.
    Keep(Name, bool, Place),
    /// Drops everything that was kept.
    Forget,
}

/// Where a value's bytes are.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Place {
    Here(Blob),
    /// In this record's list of writes, at this position.
    In(u64, u32),
}

/// What is left to run.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Plan {
    #[serde(serialize_with = "write_list")]
    pub(crate) tasks: Vec<Planned>,
    /// What `__start__` will write.
    pub(crate) input: Stored,
    #[serde(serialize_with = "write_list")]
    pub(crate) fresh: Vec<Name>,
    #[serde(serialize_with = "write_list")]
    pub(crate) waiting: Vec<Name>,
    #[serde(serialize_with = "write_list")]
    pub(crate) joins: Vec<OpenJoin>,
    #[serde(serialize_with = "write_list")]
    pub(crate) last: Vec<Name>,
    /// The subscribers of `#[start_triggers]` reducers that have run.
    #[serde(serialize_with = "write_list")]
    pub(crate) started: Vec<Name>,
    /// The subgraphs whose memory is per thread.
    #[serde(serialize_with = "write_list")]
    pub(crate) remembering: Vec<Name>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Planned {
    pub(crate) node: Name,
    pub(crate) cause: Cause,
    pub(crate) carried: bool,
    /// Whether it is a subgraph whose memory is per task.
    pub(crate) nested: bool,
    pub(crate) payload: Option<Blob>,
}

impl Planned {
    pub(crate) fn key(&self) -> TaskKey {
        let send = if let Cause::Send(position) = self.cause { Some(position) } else { None };
        TaskKey { node: self.node.clone(), send }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct OpenJoin {
    pub(crate) target: Name,
    pub(crate) arrived: Vec<Name>,
    pub(crate) missing: Vec<Name>,
}

/// Something that happened in the step after the latest checkpoint of its namespace.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Note {
    Done(TaskKey, Stored),
    /// `__start__` wrote the plan's input and took these routes.
    Started(Vec<Route>),
    /// The body finished and a router did not.
    Unrouted(TaskKey, Stored),
    Failed(TaskKey, String),
    Paused(TaskKey, Vec<Interrupt>),
    /// A caller's update and routes, which apply before the step.
    Command(Stored),
    /// In the root namespace only, for the questions of every level.
    Answers(Vec<(InterruptId, serde_json::Value)>),
    /// These answers had the wrong type, so their questions are pending again.
    Withdrawn(Vec<InterruptId>),
    /// The result of a durable task.
    Call(TaskId, Blob),
    /// The step is run again from nothing.
    Restart,
    /// What a remote run has handed out, or how it or one of its tasks ended.
    Receipt(Blob),
    /// In place of a pruned checkpoint that a branch went back to: where its subgraphs' memories are.
    Remembered(Vec<u64>),
}

impl Stored {
    fn weigh(&self) -> usize {
        let route = |route: &Route| if let Route::Send(_, payload) = route { ITEM + payload.bytes.len() } else { ITEM };
        self.writes.iter().map(|write| ITEM + write.value.bytes.len()).chain(self.routes.iter().map(route)).sum()
    }
}

/// About how many bytes a name takes, with what goes around it.
const ITEM: usize = 20;

impl Note {
    /// About how many bytes it takes.
    pub(super) fn weigh(&self) -> usize {
        ITEM + match self {
            Note::Done(_, stored) | Note::Unrouted(_, stored) | Note::Command(stored) => stored.weigh(),
            Note::Call(_, blob) | Note::Receipt(blob) => ITEM + blob.bytes.len(),
            Note::Failed(_, message) => message.len(),
            Note::Started(routes) => ITEM * routes.len(),
            _ => ITEM,
        }
    }
}

impl Checkpoint {
    /// About how many bytes it takes.
    pub(super) fn weigh(&self) -> usize {
        let change = |change: &Change| match change {
            Change::Set(_, Place::Here(blob))
            | Change::Add(_, Place::Here(blob))
            | Change::Keep(_, _, Place::Here(blob)) => ITEM + blob.bytes.len(),
            _ => ITEM,
        };
        let tasks = self.plan.tasks.iter().map(|task| ITEM + task.payload.as_ref().map_or(0, |blob| blob.bytes.len()));
        100 + self.changes.iter().map(change).sum::<usize>() + tasks.sum::<usize>() + self.plan.input.weigh()
    }
}

/// A task's name within its step.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct TaskKey {
    pub(crate) node: Name,
    pub(crate) send: Option<u32>,
}

/// A task's effects.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Stored {
    #[serde(serialize_with = "write_list")]
    pub(crate) writes: Vec<StoredWrite>,
    #[serde(serialize_with = "write_list")]
    pub(crate) routes: Vec<Route>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredWrite {
    pub(crate) channel: Name,
    pub(crate) overwrite: bool,
    pub(crate) value: Blob,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Route {
    Goto(Name),
    Send(Name, Blob),
    Handled,
    /// The task wrote untracked channels and no others.
    Untracked,
}

/// One value.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Blob {
    /// How many migrations its channel or node had.
    pub(crate) version: u32,
    #[serde(serialize_with = "write_bytes", deserialize_with = "read_bytes")]
    pub(crate) bytes: Vec<u8>,
}

/// The same bytes as a sequence, without the encoder's provisions for one of unknown length.
#[inline]
fn write_list<S: Serializer>(items: &[impl Serialize], out: S) -> Result<S::Ok, S::Error> {
    let mut list = out.serialize_tuple(items.len())?;
    items.iter().try_for_each(|item| list.serialize_element(item))?;
    list.end()
}

fn write_bytes<S: Serializer>(bytes: &[u8], out: S) -> Result<S::Ok, S::Error> {
    out.serialize_bytes(bytes)
}

fn read_bytes<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
    struct Bytes;

    impl Visitor<'_> for Bytes {
        type Value = Vec<u8>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("bytes")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
            Ok(bytes.to_vec())
        }
    }

    from.deserialize_bytes(Bytes)
}

pub(crate) fn corrupt(seq: u64, reason: impl fmt::Display) -> Error {
    Error::Corrupt { seq, reason: reason.to_string() }
}
