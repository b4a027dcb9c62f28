//! The names of checkpoints, tasks, questions and subgraph runs.

use std::borrow::Cow;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

/// A number that no other run will draw.
pub(crate) fn nonce() -> u64 {
    RandomState::new().hash_one(0_u8)
}

/// Text that is not an id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidId(String);

impl fmt::Display for InvalidId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is not an id: an id has 32 hexadecimal digits", self.0)
    }
}

impl std::error::Error for InvalidId {}

fn parse(text: &str) -> Result<u128, InvalidId> {
    let digits = text.trim().replace('-', "");
    let is_id = digits.len() == 32 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    u128::from_str_radix(&digits, 16).ok().filter(|_| is_id).ok_or_else(|| InvalidId(text.to_owned()))
}

fn as_uuid(id: u128, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let hex = format!("{id:032x}");
    write!(f, "{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
}

fn as_hex(id: u128, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    write!(f, "{id:032x}")
}

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident shown by $show:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub(crate) u128);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                $show(self.0, f)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                $show(self.0, f)
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                parse(text).map(Self)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                if out.is_human_readable() { out.collect_str(self) } else { self.0.serialize(out) }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                if from.is_human_readable() {
                    String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
                } else {
                    u128::deserialize(from).map(Self)
                }
            }
        }
    )*};
}

ids! {
    /// Names a checkpoint in its thread. Later checkpoints have greater ids.
    CheckpointId shown by as_uuid;
    /// Names a task. It stays the same through retries, pauses and crashes.
    TaskId shown by as_uuid;
    /// Names one question of one task.
    InterruptId shown by as_hex;
}

impl CheckpointId {
    pub(crate) fn new(seq: u64, nonce: u64) -> Self {
        Self(u128::from(seq) << 64 | u128::from(nonce))
    }

    /// Its record's place in the thread.
    pub(crate) fn seq(self) -> u64 {
        (self.0 >> 64) as u64
    }
}

impl TaskId {
    /// An id that depends only on this one, `label` and `number`.
    pub(crate) fn derive(self, label: &[u8], number: u64) -> Self {
        let mut both = [0; 32];
        both[..16].copy_from_slice(&self.0.to_le_bytes());
        both[16..].copy_from_slice(&xxh3_128_with_seed(label, number).to_le_bytes());
        Self(xxh3_128(&both))
    }

    /// The id of a task in the step that `seed` names.
    pub(crate) fn of(seed: TaskId, step: i64, node_key: &str, send: Option<u32>) -> Self {
        let seed = TaskId(seed.0 ^ u128::from(step.cast_unsigned()).rotate_left(40));
        seed.derive(node_key.as_bytes(), send.map_or(0, |position| u64::from(position) + 1))
    }
}

/// Where an event belongs in the order that a run without parallelism would have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub(crate) step: i64,
    /// 0 before the step's tasks, then each task from 1, and the maximum after them.
    pub(crate) task: u32,
    /// 0 for a task's own events, then its nested runs from 1, and the maximum for its end.
    pub(crate) within: u32,
    /// For a durable task, its number among its caller's calls, from 1, after those of the tasks that it is inside.
    /// Events that are deeper or further on than this can tell stay in the order of their arrival.
    pub(crate) calls: [u16; 4],
}

impl Position {
    #[inline]
    pub(crate) fn of_task(step: i64, task: usize, within: u32) -> Self {
        Position { step, task: task as u32 + 1, within, ..Position::default() }
    }

    /// That of the durable task which the task here calls as its `number`th.
    pub(crate) fn of_call(mut self, number: u16) -> Self {
        if let Some(next) = self.calls.iter_mut().find(|call| **call == 0) {
            *next = number;
        }
        self
    }

    /// That of the end of the durable task here.
    pub(crate) fn after_calls(self) -> Self {
        self.of_call(u16::MAX)
    }
}

/// The path from the root graph to one run of a subgraph. It shows as `node:task|node:task`.
#[derive(Clone, Default)]
pub struct Namespace(Option<Arc<Segment>>);

pub(crate) struct Segment {
    pub(crate) parent: Namespace,
    pub(crate) node: Cow<'static, str>,
    /// The node's name in checkpoints.
    pub(crate) key: Cow<'static, str>,
    /// Absent for a subgraph whose memory is per thread.
    pub(crate) task: Option<TaskId>,
    pub(crate) position: Position,
}

impl Namespace {
    /// The namespace of the root graph.
    pub const ROOT: Namespace = Namespace(None);

    /// Whether this is the root graph's.
    pub fn is_root(&self) -> bool {
        self.0.is_none()
    }

    /// Each level's node and task, outermost first. A subgraph whose memory is per thread has no task.
    pub fn levels(&self) -> impl Iterator<Item = (&str, Option<TaskId>)> {
        self.segments().into_iter().map(|segment| (&*segment.node, segment.task))
    }

    /// The namespace of the graph that encloses this one.
    pub fn parent(&self) -> Option<&Namespace> {
        self.0.as_ref().map(|segment| &segment.parent)
    }

    /// A number that only clones of this namespace have, for as long as one of them lives.
    pub(crate) fn identity(&self) -> usize {
        self.0.as_ref().map_or(0, |segment| Arc::as_ptr(segment).addr())
    }

    /// The innermost level.
    pub(crate) fn last(&self) -> Option<&Segment> {
        self.0.as_deref()
    }

    pub(crate) fn segments(&self) -> Vec<&Segment> {
        let mut segments: Vec<_> = std::iter::successors(self.0.as_deref(), |s| s.parent.0.as_deref()).collect();
        segments.reverse();
        segments
    }

    pub(crate) fn depth(&self) -> usize {
        std::iter::successors(self.parent(), |namespace| namespace.parent()).count()
    }

    /// The namespace as checkpoints have it.
    pub(crate) fn stored(&self) -> String {
        self.labels(|segment| &segment.key).join("|")
    }

    fn labels(&self, name: fn(&Segment) -> &str) -> Vec<String> {
        let label = |segment: &Segment| match segment.task {
            Some(task) => format!("{}:{task}", name(segment)),
            None => name(segment).to_owned(),
        };
        self.segments().into_iter().map(label).collect()
    }
}

impl From<Segment> for Namespace {
    fn from(segment: Segment) -> Self {
        Self(Some(Arc::new(segment)))
    }
}

impl FromStr for Namespace {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        // Dropping a path recurses through it, so its length is bounded.
        if text.matches('|').count() > 1024 {
            return Err(InvalidId(text.chars().take(80).collect()));
        }
        text.split('|').filter(|label| !label.is_empty()).try_fold(Self::ROOT, |parent, label| {
            let (node, task) = label.split_once(':').map_or((label, None), |(node, task)| (node, Some(task)));
            let (node, task) = (Cow::<str>::Owned(node.to_owned()), task.map(str::parse).transpose()?);
            Ok(Segment { parent, key: node.clone(), node, task, position: Position::default() }.into())
        })
    }
}

impl PartialEq for Namespace {
    fn eq(&self, other: &Self) -> bool {
        self.levels().eq(other.levels())
    }
}

impl Eq for Namespace {}

impl fmt::Display for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.labels(|segment| &segment.node).join("|"))
    }
}

impl fmt::Debug for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.labels(|segment| &segment.node).fmt(f)
    }
}

impl Serialize for Namespace {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.labels(|segment| &segment.node).serialize(out)
    }
}
