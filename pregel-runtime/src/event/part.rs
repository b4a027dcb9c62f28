//! The parts of a stream, and the modes that select them.

use std::fmt;
use std::ops::{BitOr, BitOrAssign};
use std::sync::Arc;
use std::time::SystemTime;

use super::{CallFinish, CallStart, Lifecycle, Snapshot, Speaker, ToolEvent};
use crate::checkpoint::Metadata;
use crate::engine::view::{AnyNode, AnyUpdate, AnyValue, Interrupt, Shape, Untyped};
use crate::engine::{Layout, Namespace, TaskId};
use crate::error::Error;

/// What a stream carries. Combine modes with `|`.
///
/// ```
/// # use pregel_runtime::StreamMode;
/// let modes = StreamMode::UPDATES | StreamMode::CUSTOM;
/// assert!(modes.contains(StreamMode::CUSTOM));
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct StreamMode(u16);

impl StreamMode {
    /// Nothing.
    pub const NONE: Self = Self(0);
    /// The state after each step that wrote something.
    pub const VALUES: Self = Self(1);
    /// Each task's writes, and questions.
    pub const UPDATES: Self = Self(1 << 1);
    /// What nodes `emit`.
    pub const CUSTOM: Self = Self(1 << 2);
    /// The start and end of each task.
    pub const TASKS: Self = Self(1 << 3);
    /// Each checkpoint. It needs a saver.
    pub const CHECKPOINTS: Self = Self(1 << 4);
    /// Tasks and checkpoints, with their step and time.
    pub const DEBUG: Self = Self(1 << 5);
    /// A model's tokens.
    pub const MESSAGES: Self = Self(1 << 6);
    /// The progress of tool calls.
    pub const TOOLS: Self = Self(1 << 7);
    /// The start and end of each subgraph's run.
    pub const LIFECYCLE: Self = Self(1 << 8);
    /// The other modes from inside subgraphs too, as [`Part::Subgraph`].
    pub const SUBGRAPHS: Self = Self(1 << 9);

    const NAMES: [&str; 10] =
        ["values", "updates", "custom", "tasks", "checkpoints", "debug", "messages", "tools", "lifecycle", "subgraphs"];

    /// The mode with this name in LangGraph.
    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().position(|known| *known == name).map(|bit| Self(1 << bit))
    }

    /// The names of its modes.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        Self::NAMES.into_iter().enumerate().filter(move |(bit, _)| self.0 >> bit & 1 == 1).map(|(_, name)| name)
    }

    /// Whether it has every mode of `other`.
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Whether it has some mode of `other`.
    pub const fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether parts can come from inside a node's body: its events, its durable tasks or the graphs that it calls.
    #[inline]
    pub(crate) fn reaches_into_nodes(self) -> bool {
        self.0 & !(Self::VALUES.0 | Self::CHECKPOINTS.0) != 0
    }

    /// What of it applies inside a subgraph.
    pub(crate) fn nested(self) -> Self {
        if self.contains(Self::SUBGRAPHS) { self } else { Self::NONE }
    }
}

impl BitOr for StreamMode {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for StreamMode {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl fmt::Debug for StreamMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.names()).finish()
    }
}

/// One item of a stream. It serializes to LangGraph's v2 shape, `{type, ns, data}`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Part<G: Shape> {
    /// Mode `VALUES`. The state is shared with the run, and cloned only if this part outlives the next step.
    Values {
        /// The channels.
        state: G::Values,
        /// The questions that a task just asked.
        interrupts: Vec<Interrupt>,
    },
    /// Mode `UPDATES`: a task finished.
    #[non_exhaustive]
    Update {
        /// Its node.
        node: G::Node,
        /// What it wrote.
        update: G::Update,
        /// Whether the writes come from the cache or from an earlier call, and the node did not run.
        cached: bool,
        /// Whether the node failed and these are the writes of its error handler.
        handled: bool,
    },
    /// Mode `UPDATES`: a task asked these questions. With none, the run stopped at a breakpoint.
    Interrupted(Vec<Interrupt>),
    /// Mode `UPDATES`: a durable task finished.
    #[non_exhaustive]
    Returned {
        /// Its function.
        task: &'static str,
        /// Its result.
        value: AnyValue,
        /// Whether the result comes from the cache, and the task did not run.
        cached: bool,
    },
    /// Mode `CUSTOM`.
    Custom(Emitted),
    /// Mode `MESSAGES`.
    Message(Emitted),
    /// Mode `TOOLS`.
    Tool(Box<Emitted<ToolEvent>>),
    /// Mode `TASKS`.
    TaskStarted(Box<TaskStart<G>>),
    /// Mode `TASKS`.
    TaskFinished(Box<TaskFinish<G>>),
    /// Mode `TASKS`, for a durable task.
    CallStarted(Box<CallStart>),
    /// Mode `TASKS`, for a durable task.
    CallFinished(Box<CallFinish>),
    /// Mode `CHECKPOINTS`.
    Checkpoint(Box<Snapshot<G>>),
    /// Mode `LIFECYCLE`.
    Lifecycle(Box<Lifecycle>),
    /// Mode `DEBUG`.
    Debug {
        /// The step that it belongs to.
        step: i64,
        /// When it happened.
        time: SystemTime,
        /// A task's start or end, or a checkpoint.
        part: Box<Part<G>>,
    },
    /// Mode `SUBGRAPHS`: a part from any depth below. [`Part::typed`] gives it the child's types.
    Subgraph {
        /// Where it comes from.
        namespace: Namespace,
        /// The part, which is never another `Subgraph`.
        part: Box<Part<Untyped>>,
    },
}

/// Something that a node sent while it ran.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Emitted<T = AnyValue> {
    /// What it sent.
    pub value: T,
    /// The node.
    pub node: &'static str,
    /// The step.
    pub step: i64,
    /// The task.
    pub task: TaskId,
    /// The attempt, from 1. A retry sends its events again under the next number.
    pub attempt: u32,
    /// Only a message has it.
    pub(crate) speaker: Option<Arc<Speaker>>,
}

impl Emitted {
    /// The value, if it is a `T`.
    pub fn get<T: 'static>(&self) -> Option<&T> {
        self.value.get()
    }
}

/// A task is about to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TaskStart<G: Shape> {
    /// The task.
    pub id: TaskId,
    /// Its node.
    pub node: G::Node,
    /// Its payload, or an [`AnyState`](crate::AnyState) of the channels that it reads.
    pub input: AnyValue,
    /// What started it, in LangGraph's words.
    pub triggers: Vec<String>,
    /// The labels of the call.
    pub metadata: Metadata,
}

/// A task has ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TaskFinish<G: Shape> {
    /// The task.
    pub id: TaskId,
    /// Its node.
    pub node: G::Node,
    /// How it ended.
    pub end: TaskEnd<G>,
    /// Whether this is the end of the node's error handler, which follows the node's own failure.
    pub handled: bool,
}

/// How a task ended.
#[derive(Clone, Debug)]
pub enum TaskEnd<G: Shape> {
    /// With these writes.
    Done(G::Update),
    /// With this error.
    Failed(Error),
    /// With these questions.
    Paused(Vec<Interrupt>),
}

impl Part<Untyped> {
    /// This part in the types of graph `H`, such as `ChildState`, if it is from that graph. What a node emitted
    /// belongs to no graph's types and always converts.
    pub fn typed<H: Shape>(&self) -> Option<Part<H>> {
        self.layout().is_none_or(H::fits).then(|| self.clone().into_typed())
    }

    fn layout(&self) -> Option<&'static Layout> {
        match self {
            Self::Values { state, .. } => Some(state.layout),
            Self::Update { node, .. } => Some(node.layout),
            Self::TaskStarted(task) => Some(task.node.layout),
            Self::TaskFinished(task) => Some(task.node.layout),
            Self::Checkpoint(snapshot) => Some(snapshot.values.layout),
            Self::Debug { part, .. } => part.layout(),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn into_typed<H: Shape>(self) -> Part<H> {
        match self {
            Self::Values { state, interrupts } => Part::Values { state: H::values(state), interrupts },
            Self::Update { node, update, cached, handled } => {
                Part::Update { node: H::node(node), update: H::update(update), cached, handled }
            }
            Self::Interrupted(questions) => Part::Interrupted(questions),
            Self::Returned { task, value, cached } => Part::Returned { task, value, cached },
            Self::CallStarted(call) => Part::CallStarted(call),
            Self::CallFinished(call) => Part::CallFinished(call),
            Self::Custom(emitted) => Part::Custom(emitted),
            Self::Message(emitted) => Part::Message(emitted),
            Self::Tool(emitted) => Part::Tool(emitted),
            Self::TaskStarted(task) => {
                let TaskStart { id, node, input, triggers, metadata } = *task;
                Part::TaskStarted(Box::new(TaskStart { id, node: H::node(node), input, triggers, metadata }))
            }
            Self::TaskFinished(task) => {
                let end = match task.end {
                    TaskEnd::Done(update) => TaskEnd::Done(H::update(update)),
                    TaskEnd::Failed(error) => TaskEnd::Failed(error),
                    TaskEnd::Paused(questions) => TaskEnd::Paused(questions),
                };
                Part::TaskFinished(Box::new(TaskFinish {
                    id: task.id,
                    node: H::node(task.node),
                    end,
                    handled: task.handled,
                }))
            }
            Self::Checkpoint(snapshot) => Part::Checkpoint(Box::new(snapshot.into_typed())),
            Self::Lifecycle(child) => Part::Lifecycle(child),
            Self::Debug { step, time, part } => Part::Debug { step, time, part: Box::new(part.into_typed()) },
            Self::Subgraph { namespace, part } => Part::Subgraph { namespace, part },
        }
    }
}

impl<G: Shape> Part<G> {
    /// The update of a node that ran.
    #[inline(always)]
    pub(crate) fn update(node: AnyNode, update: AnyUpdate) -> Self {
        Part::Update { node: G::node(node), update: G::update(update), cached: false, handled: false }
    }

    /// The start or end of a subgraph that it tells of, at any depth.
    pub fn lifecycle(&self) -> Option<&Lifecycle> {
        match self {
            Self::Lifecycle(child) => Some(child),
            Self::Subgraph { part, .. } => part.lifecycle(),
            _ => None,
        }
    }

    /// The mode that it belongs to. For a part of a subgraph, that of the part inside.
    pub fn mode(&self) -> StreamMode {
        match self {
            Self::Values { .. } => StreamMode::VALUES,
            Self::Update { .. } | Self::Interrupted(_) | Self::Returned { .. } => StreamMode::UPDATES,
            Self::Custom(_) => StreamMode::CUSTOM,
            Self::Message(_) => StreamMode::MESSAGES,
            Self::Tool(_) => StreamMode::TOOLS,
            Self::TaskStarted(_) | Self::TaskFinished(_) | Self::CallStarted(_) | Self::CallFinished(_) => {
                StreamMode::TASKS
            }
            Self::Checkpoint(_) => StreamMode::CHECKPOINTS,
            Self::Lifecycle(_) => StreamMode::LIFECYCLE,
            Self::Debug { .. } => StreamMode::DEBUG,
            Self::Subgraph { part, .. } => part.mode(),
        }
    }
}

impl AnyNode {
    /// What starts a task of this node, in LangGraph's words.
    pub(crate) fn triggers(self, send: Option<u32>) -> Vec<String> {
        if send.is_some() {
            return vec!["__pregel_push".to_owned()];
        }
        let wiring = self.layout.wiring;
        let node = &wiring.nodes[self.id];
        let joins = self.layout.index().nodes[self.id].joins.iter().map(|&join| {
            let sources: Vec<_> = wiring.joins[join].sources.iter().map(|&source| wiring.nodes[source].name).collect();
            format!("join:{}:{}", sources.join("+"), node.name)
        });
        let edge = wiring.has_edges.then(|| format!("branch:to:{}", node.name));
        let channels = node.body.subscribe.iter().map(|&id| wiring.channels[id].name.to_owned());
        edge.into_iter().chain(joins).chain(channels).collect()
    }
}
