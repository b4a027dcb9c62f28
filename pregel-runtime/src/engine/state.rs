//! Everything that lasts from one superstep to the next, and its reuse between runs.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::layout::Index;
use super::{Effect, Effects, Layout};
use crate::channel::{Channels, Value};
use crate::error::At;
use crate::wiring::{ChannelId, NodeId};

/// One run of one node.
pub(crate) struct Task {
    pub(crate) node: NodeId,
    pub(crate) cause: Cause,
    pub(crate) stage: Stage,
    /// Whether it was already pending before the update that planned this step.
    pub(crate) carried: bool,
    pub(crate) payload: Option<Value>,
    /// Its part of [`Engine::effects`].
    pub(crate) effects: Range<usize>,
}

/// Why a task is in the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Cause {
    /// An edge or goto, which lasts one step.
    Edge,
    /// A subscription or a join, which lasts until it is consumed.
    Trigger,
    /// It was deferred, and nothing else is left.
    Released,
    /// The Send at this position.
    Send(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Fresh,
    /// It has its body's effects, and its routers have yet to run.
    Routing,
    Done,
}

/// When one channel last changed. The stamps are values of [`Engine::clock`].
#[derive(Clone, Copy, Default)]
pub(super) struct Versions {
    /// The batch that last wrote it, and the node that did.
    pub(super) written: (u64, NodeId),
    pub(super) overwritten: (u64, NodeId),
    /// The batch that last changed it. Subscribers are triggered when this is newer than the step's start.
    pub(super) updated: u64,
    pub(super) unsaved: bool,
}

/// Who has arrived at one join.
#[derive(Clone, Default)]
pub(crate) struct Arrivals {
    pub(crate) seen: Vec<bool>,
    pub(crate) count: usize,
}

pub(crate) struct Engine {
    pub(crate) layout: &'static Layout,
    pub(crate) index: &'static Index,
    /// Shared with running tasks and stream parts, and cloned only if one of them outlives its step.
    pub(crate) state: Arc<dyn Channels>,
    /// The number of the step that `tasks` make up.
    pub(crate) step: i64,
    /// The plan, in fold order: triggered tasks by node, then Sends by position.
    pub(crate) tasks: Vec<Task>,
    pub(crate) effects: Effects,
    /// Deferred nodes that were triggered and not yet released.
    pub(crate) waiting: Vec<NodeId>,
    /// Those of [`Index::eager`] that have run on this thread.
    pub(crate) started: Vec<NodeId>,
    pub(crate) joins: Vec<Arrivals>,
    /// The joins with an arrival.
    pub(crate) open_joins: Vec<usize>,
    /// The channels whose current version some planned subscriber has not seen.
    pub(crate) fresh: Vec<ChannelId>,
    /// The one-step channels that hold a value.
    pub(crate) fleeting: Vec<ChannelId>,
    /// Whether a saver wants `unsaved` and `last`.
    pub(crate) recorded: bool,
    /// The channels that differ from the last checkpoint.
    pub(crate) unsaved: Vec<ChannelId>,
    /// The nodes of the last step.
    pub(crate) last: Vec<NodeId>,
    /// In a subgraph, its own writes to accumulating outputs since its input.
    pub(crate) added: Option<Vec<Effect>>,
    pub(crate) max_sends: usize,
    /// Counts batches of writes and plans. It never goes back, so stamps need no clearing between runs.
    pub(super) clock: u64,
    /// The clock when this step's plan was made.
    pub(super) since: u64,
    pub(super) versions: Vec<Versions>,
    /// The channels that changed since the plan was made.
    pub(super) updated: Vec<ChannelId>,
    /// For each node, the clock when it was last planned and its place in `next`.
    pub(super) marks: Vec<(u64, usize)>,
    pub(super) next: Vec<Task>,
    pub(super) sends: Vec<Task>,
}

impl Task {
    #[inline]
    pub(crate) fn new(node: NodeId, cause: Cause, payload: Option<Value>) -> Self {
        Task { node, cause, stage: Stage::Fresh, carried: false, payload, effects: 0..0 }
    }

    /// Its position among the step's Sends, if it is one.
    pub(crate) fn send(&self) -> Option<u32> {
        if let Cause::Send(position) = self.cause { Some(position) } else { None }
    }
}

impl Engine {
    fn new(layout: &'static Layout) -> Self {
        let wiring = layout.wiring;
        Engine {
            layout,
            index: layout.index(),
            state: (layout.blank)(),
            step: -1,
            // These two trade places, so both need room from the start.
            tasks: Vec::with_capacity(4),
            effects: Effects::default(),
            waiting: Vec::new(),
            started: Vec::new(),
            joins: wiring
                .joins
                .iter()
                .map(|join| Arrivals { seen: vec![false; join.sources.len()], count: 0 })
                .collect(),
            open_joins: Vec::new(),
            fresh: Vec::new(),
            fleeting: Vec::new(),
            recorded: false,
            unsaved: Vec::new(),
            last: Vec::new(),
            added: None,
            max_sends: usize::MAX,
            clock: 1,
            since: 1,
            versions: vec![Versions::default(); wiring.channels.len()],
            updated: Vec::new(),
            marks: vec![(0, 0); wiring.nodes.len()],
            next: Vec::with_capacity(4),
            sends: Vec::new(),
        }
    }

    #[inline]
    pub(crate) fn at(&self) -> At {
        At { graph: self.layout.wiring.name, step: self.step }
    }

    pub(crate) fn holds(&self, channel: ChannelId) -> bool {
        self.state.cell(channel).peek().is_some()
    }

    /// Whether a node is the source of an edge or a join.
    pub(crate) fn has_edges(&self, node: NodeId) -> bool {
        !self.layout.wiring.nodes[node].edges.is_empty() || !self.index.nodes[node].arrives.is_empty()
    }

    pub(crate) fn effects_of(&self, task: usize) -> &[Effect] {
        &self.effects.list[self.tasks[task].effects.clone()]
    }

    /// Gives a task these effects in place of any that it had.
    pub(crate) fn give(&mut self, task: usize, effects: impl IntoIterator<Item = Effect>, stage: Stage) {
        let start = self.effects.list.len();
        self.effects.list.extend(effects);
        self.tasks[task].effects = start..self.effects.list.len();
        self.tasks[task].stage = stage;
    }

    /// Takes a task's effects away from it.
    pub(crate) fn take_effects(&mut self, task: usize) -> Vec<Effect> {
        let range = std::mem::take(&mut self.tasks[task].effects);
        self.effects.list[range].iter_mut().map(Effect::take).collect()
    }

    #[inline(always)]
    pub(crate) fn mark_unsaved(&mut self, channel: ChannelId) {
        if self.recorded && !std::mem::replace(&mut self.versions[channel].unsaved, true) {
            self.unsaved.push(channel);
        }
    }

    pub(crate) fn mark_saved(&mut self) {
        for channel in self.unsaved.drain(..) {
            self.versions[channel].unsaved = false;
        }
    }

    /// Drops every value of the run, and keeps the buffers.
    fn clear(&mut self) {
        match Arc::get_mut(&mut self.state) {
            Some(state) => state.reset(),
            None => self.state = (self.layout.blank)(),
        }
        self.step = -1;
        self.since = self.clock;
        self.recorded = false;
        self.added = None;
        self.mark_saved();
        while let Some(&join) = self.open_joins.last() {
            self.reset_join(join);
        }
        for tasks in [&mut self.tasks, &mut self.next, &mut self.sends] {
            if !tasks.is_empty() {
                tasks.clear();
            }
        }
        self.effects.list.clear();
        self.started.clear();
        for list in [&mut self.waiting, &mut self.fresh, &mut self.fleeting, &mut self.last, &mut self.updated] {
            list.clear();
        }
    }
}

/// The most idle engines that one thread keeps, and the most tasks or effects that a kept one has room for.
const IDLE_ENGINES: usize = 16;
const IDLE_ROOM: usize = 16_384;

thread_local! {
    #[allow(clippy::vec_box, reason = "an engine moves in and out by pointer")]
    static IDLE: RefCell<Vec<Box<Engine>>> = const { RefCell::new(Vec::new()) };
}

/// An engine that goes back to its thread's idle ones when dropped, so that a warm run allocates no buffers.
pub(crate) struct Pooled(Option<Box<Engine>>);

impl Pooled {
    /// An engine for a thread without checkpoints: defaults set, nothing planned.
    #[inline]
    pub(crate) fn new(layout: &'static Layout) -> Self {
        let idle = IDLE.try_with(|idle| {
            let mut idle = idle.borrow_mut();
            let found = idle.iter().rposition(|engine| std::ptr::eq(engine.layout, layout))?;
            Some(idle.swap_remove(found))
        });
        let mut engine = idle.ok().flatten().unwrap_or_else(|| Box::new(Engine::new(layout)));
        if !engine.index.starting.is_empty() {
            let state = layout.own(&mut engine.state);
            for &channel in &engine.index.starting {
                layout.channels[channel].restart(state.cell_mut(channel));
            }
        }
        Pooled(Some(engine))
    }
}

impl Pooled {
    /// Takes the engine out. Nothing may use this until it is given one again.
    pub(crate) fn lend_out(&mut self) -> Pooled {
        Pooled(self.0.take())
    }
}

impl Drop for Pooled {
    #[inline]
    fn drop(&mut self) {
        let Some(mut engine) = self.0.take() else { return };
        let room = engine.tasks.capacity().max(engine.next.capacity()).max(engine.effects.list.capacity());
        if room > IDLE_ROOM {
            return;
        }
        engine.clear();
        let _ = IDLE.try_with(|idle| {
            let mut idle = idle.borrow_mut();
            if idle.len() == IDLE_ENGINES {
                idle.remove(0);
            }
            idle.push(engine);
        });
    }
}

impl Deref for Pooled {
    type Target = Engine;

    #[inline]
    fn deref(&self) -> &Engine {
        self.0.as_ref().expect("it has not been lent out")
    }
}

impl DerefMut for Pooled {
    #[inline]
    fn deref_mut(&mut self) -> &mut Engine {
        self.0.as_mut().expect("it has not been lent out")
    }
}
