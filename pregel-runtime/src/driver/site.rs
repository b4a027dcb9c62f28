//! What all tasks of a step share and none changes.

use std::sync::Arc;

use crate::channel::{Cell, Channels, Value};
use crate::engine::view::{AnyNode, Shown, Untyped};
use crate::engine::{Effects, Layout, Namespace, Position, TaskId};
use crate::error::{At, contain};
use crate::event::{Event, Part, StreamMode};
use crate::task::{
    Access, AnyContext, Args, Async, Blocking, Code, Fault, Flow, Host, NodePlan, Origin, Program, StepMemory, Watch,
};
use crate::wiring::{Body, ChannelId, NodeId};

/// What a step's task ids derive from.
#[derive(Clone, Copy)]
pub(super) enum Seed {
    /// The call, and the step's number.
    Call,
    /// The parent's task, and the step's number.
    Task(TaskId),
    Checkpoint(TaskId),
}

pub(super) struct Site<'a> {
    pub(super) host: &'a Arc<Host>,
    pub(super) program: &'static Program,
    pub(super) nodes: &'static [NodePlan],
    pub(super) namespace: Namespace,
    pub(super) depth: usize,
    pub(super) modes: StreamMode,
    pub(super) step: i64,
    /// The numbers of the call's first step, and of the first that is past its limit.
    pub(super) steps: (i64, i64),
    pub(super) seed: Seed,
    pub(super) watch: Option<Arc<Watch>>,
    pub(super) memory: Option<Arc<StepMemory>>,
    /// Whether an earlier call began this step.
    pub(super) resumed: bool,
    /// Whether no task of another level runs beside this one's.
    pub(super) alone: bool,
    /// Whether it is a node of another graph, and so can give that graph a command.
    pub(super) is_mounted: bool,
    /// The run context, if it is not the call's but one that a parent lent.
    pub(super) lent: Option<AnyContext>,
    /// Whether nothing watches, saves, times or pauses its steps.
    pub(super) sprints: bool,
    /// Present if a subscriber or recorder may see its steps and tasks.
    pub(super) observed: Option<Box<crate::observe::Steps>>,
}

/// Which task of the step.
#[derive(Clone, Copy)]
pub(super) struct Who {
    pub(super) index: usize,
    pub(super) node: NodeId,
    pub(super) send: Option<u32>,
}

impl<'a> Site<'a> {
    #[inline]
    pub(super) fn new(host: &'a Arc<Host>, program: &'static Program) -> Self {
        Site {
            host,
            program,
            nodes: &program.prepared().nodes,
            namespace: Namespace::ROOT,
            depth: 0,
            modes: host.modes,
            step: 0,
            steps: (0, 0),
            seed: Seed::Call,
            watch: None,
            memory: None,
            resumed: false,
            alone: true,
            is_mounted: false,
            lent: None,
            sprints: false,
            observed: None,
        }
    }

    pub(super) fn layout(&self) -> &'static Layout {
        &self.program.layout
    }

    #[inline]
    pub(super) fn context(&self) -> &AnyContext {
        self.lent.as_ref().unwrap_or(&self.host.options.context)
    }

    pub(super) fn at(&self) -> At {
        At { graph: self.layout().wiring.name, step: self.step }
    }

    /// The channels that `values` and `updates` show.
    pub(super) fn shown(&self) -> Shown {
        if self.namespace.is_root() { Shown::All } else { Shown::Outputs }
    }

    pub(super) fn id(&self, who: Who) -> TaskId {
        let (seed, step) = match self.seed {
            Seed::Call => (self.host.seed(), self.step),
            Seed::Task(task) => (task, self.step),
            Seed::Checkpoint(seed) => (seed, 0),
        };
        TaskId::of(seed, step, self.layout().wiring.nodes[who.node].key, who.send)
    }

    /// The id of one of a task's routers, or of its error handler.
    pub(super) fn id_of(&self, who: Who, function: &Body<'_>) -> TaskId {
        self.id(who).derive(function.name.as_bytes(), 0)
    }

    pub(super) fn position(&self, task: usize, within: u32) -> Position {
        Position::of_task(self.step, task, within)
    }

    pub(super) fn origin(&self, who: Who, attempt: u32, watch: Option<&Arc<Watch>>) -> Origin {
        let node = &self.layout().wiring.nodes[who.node];
        Origin {
            host: self.host.clone(),
            namespace: self.namespace.clone(),
            at: self.at(),
            node: node.name,
            key: node.key,
            planned: Some((AnyNode { layout: self.layout(), id: who.node }, who.send)),
            id: self.id(who),
            position: self.position(who.index, 0),
            attempt,
            depth: self.depth,
            steps: self.steps,
            modes: self.modes,
            watch: watch.cloned(),
            memory: self.memory.clone(),
            may_resume: self.resumed || attempt > 1,
            path: self.program.path,
            lent: self.lent.clone(),
        }
    }

    /// Whether a function with a context must leave this thread, so that its events can be read while it runs.
    #[inline]
    pub(super) fn must_emit_elsewhere(&self) -> bool {
        self.host.is_pulled && self.host.modes.reaches_into_nodes()
    }

    /// A node's async body, if there is nothing to do around it.
    #[inline(always)]
    pub(super) fn bare_async(&self, plan: &NodePlan) -> Option<Async> {
        let is_free = self.watch.is_none() && self.observed.is_none() && self.host.permits.is_none();
        match plan.code.body {
            Code::Async(function) if plan.is_bare && is_free && !self.host.is_cancelled() => Some(function),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn emit(&self, position: Position, part: Part<Untyped>) {
        if let Some(events) = &self.host.events {
            events.push(Event { namespace: self.namespace.clone(), position, part });
        }
    }

    #[inline]
    pub(super) fn args<'b>(
        &'b self,
        state: &'b dyn Channels,
        payload: Option<&'b dyn Cell>,
        overlay: &'b [(ChannelId, Value)],
    ) -> Args<'b> {
        Args { payload, ..Args::new(Access::Shared(state, overlay), &**self.context()) }
    }

    /// Calls a blocking function here and now.
    #[inline(always)]
    pub(super) fn call(&self, name: &'static str, function: Blocking, args: &mut Args<'_>, out: &mut Effects) -> Flow {
        let blame = |fault| Fault::blame(fault, self.layout().wiring, self.step, name).into();
        contain(|| function(args, out).map_err(|fault| blame(Ok(fault)))).unwrap_or_else(|panic| Err(blame(Err(panic))))
    }

    /// Names the graph, step and node in what a function came back with.
    #[inline]
    pub(super) fn judge(&self, node: &'static str, result: Result<Result<(), Fault>, String>) -> Flow {
        match result {
            Ok(Ok(())) => Ok(()),
            Ok(Err(fault)) => Err(Fault::blame(Ok(fault), self.layout().wiring, self.step, node).into()),
            Err(panic) => Err(Fault::blame(Err(panic), self.layout().wiring, self.step, node).into()),
        }
    }
}
