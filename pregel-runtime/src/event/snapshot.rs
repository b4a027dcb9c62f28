//! A thread at one checkpoint.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::checkpoint::record::{Head, TaskKey};
use crate::checkpoint::{Metadata, Source, ThreadStatus};
use crate::engine::view::{AnyNode, AnyState, Interrupt, Shape, Untyped};
use crate::engine::{CheckpointId, Namespace, Position, Segment, TaskId};
use crate::wiring::Memory;

/// A thread, or a subgraph in it, at one checkpoint.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Snapshot<G: Shape> {
    /// The checkpoint. `graph.at(id)` reads, updates or replays from it.
    pub id: CheckpointId,
    /// The checkpoint before it.
    pub parent: Option<CheckpointId>,
    /// Its thread.
    pub thread: String,
    /// The subgraph that it is in.
    pub namespace: Namespace,
    /// The step that it ends. A thread's first input is step -1.
    pub step: i64,
    /// What made it.
    pub source: Source,
    /// When it was made.
    pub created_at: SystemTime,
    /// The labels of the call that made it.
    pub metadata: Metadata,
    /// The channels.
    pub values: G::Values,
    /// The nodes that have yet to run in the next step, once for each task.
    pub next: Vec<G::Node>,
    /// The next step's tasks, finished or not.
    pub tasks: Vec<TaskSnapshot<G>>,
    /// The questions of all its tasks.
    pub interrupts: Vec<Interrupt>,
    /// Where the thread stands. Only `get_state` of the latest checkpoint has it.
    pub status: Option<ThreadStatus>,
}

/// One task of the step after a checkpoint.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TaskSnapshot<G: Shape> {
    /// The task.
    pub id: TaskId,
    /// Its node.
    pub node: G::Node,
    /// Its position among the step's Sends, if it is one.
    pub send: Option<u32>,
    /// Its writes, if it finished.
    pub result: Option<G::Update>,
    /// Its latest failure.
    pub error: Option<String>,
    /// Its questions: in the latest state the unanswered ones, in history the last that it asked.
    pub interrupts: Vec<Interrupt>,
    /// Where its checkpoints are, if it is a subgraph that stores any. `graph.inside(..)` goes there.
    pub namespace: Option<Namespace>,
    /// The subgraph's latest state, if it was asked for and the subgraph has started.
    pub state: Option<Box<Snapshot<Untyped>>>,
}

impl TaskSnapshot<Untyped> {
    /// A task of the checkpoint at `head` that has yet to run.
    pub(crate) fn planned(node: AnyNode, send: Option<u32>, head: &Head, parent: &Namespace) -> Self {
        let declared = &node.layout.wiring.nodes[node.id];
        let id = head.task_id(&TaskKey { node: declared.key.into(), send });
        let namespace = declared.subgraph.filter(|child| child.memory != Memory::None).map(|child| {
            let (node, key, task) =
                (declared.name.into(), declared.key.into(), (child.memory == Memory::PerTask).then_some(id));
            Segment { parent: parent.clone(), node, key, task, position: Position::default() }.into()
        });
        TaskSnapshot { id, node, send, result: None, error: None, interrupts: Vec::new(), namespace, state: None }
    }
}

impl Snapshot<Untyped> {
    pub(crate) fn new(
        head: &Head,
        thread: &str,
        namespace: Namespace,
        values: AnyState,
        tasks: Vec<TaskSnapshot<Untyped>>,
    ) -> Self {
        Snapshot {
            id: head.id,
            parent: head.parent,
            thread: thread.to_owned(),
            namespace,
            step: head.step,
            source: head.source,
            created_at: UNIX_EPOCH + Duration::from_micros(head.time),
            metadata: head.metadata.clone(),
            values,
            next: tasks.iter().map(|task| task.node).collect(),
            interrupts: tasks.iter().flat_map(|task| task.interrupts.clone()).collect(),
            tasks,
            status: None,
        }
    }

    /// This snapshot in the types of graph `H`, such as `ChildState`, if it is from that graph.
    pub fn typed<H: Shape>(&self) -> Option<Snapshot<H>> {
        H::fits(self.values.layout).then(|| self.clone().into_typed())
    }

    pub(crate) fn into_typed<H: Shape>(self) -> Snapshot<H> {
        let task = |task: TaskSnapshot<Untyped>| {
            let TaskSnapshot { id, node, send, result, error, interrupts, namespace, state } = task;
            TaskSnapshot {
                id,
                node: H::node(node),
                send,
                result: result.map(H::update),
                error,
                interrupts,
                namespace,
                state,
            }
        };
        Snapshot {
            id: self.id,
            parent: self.parent,
            thread: self.thread,
            namespace: self.namespace,
            step: self.step,
            source: self.source,
            created_at: self.created_at,
            metadata: self.metadata,
            values: H::values(self.values),
            next: self.next.into_iter().map(H::node).collect(),
            tasks: self.tasks.into_iter().map(task).collect(),
            interrupts: self.interrupts,
            status: self.status,
        }
    }
}
