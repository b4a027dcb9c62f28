//! The loop of supersteps of one graph: the root, or one run of a subgraph.

use std::sync::Arc;

use super::site::{Seed, Site};
use super::sprint::{Sprint, Strode, step_range};
use crate::checkpoint::{Notes, Recorder, Source};
use crate::engine::view::{AnyNode, AnyUpdate};
use crate::engine::{Pooled, Stage, Task};
use crate::error::Error;
use crate::event::{Part, StreamMode};
use crate::task::{Baton, Code, Flow, Halt, StepMemory, TaskContext, Watch};
use crate::wiring::{Node, NodeId, START};

pub(super) struct Level<'a> {
    pub(super) site: Site<'a>,
    pub(super) core: Core,
}

/// How much of each step a level does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Share {
    All,
    /// Plan and apply. It is drained before a step with a node left to run.
    Planning,
    /// One task, which is all that its engine has of the step.
    OneTask,
}

/// What a step changes.
pub(super) struct Core {
    pub(super) engine: Pooled,
    pub(super) share: Share,
    pub(super) recorder: Option<Box<Recorder>>,
    /// The tasks of this step that stopped short.
    pub(super) halts: Vec<(usize, Halt)>,
    /// Whether the step's only task has been folded already, for its routers to see.
    pub(super) folded: bool,
    /// A context that nothing holds any more.
    pub(super) spare: Option<Arc<TaskContext>>,
}

impl Core {
    #[inline]
    pub(super) fn new(engine: Pooled, recorder: Option<Box<Recorder>>) -> Self {
        Core { engine, share: Share::All, recorder, halts: Vec::new(), folded: false, spare: None }
    }

    /// The tasks whose nodes have yet to finish.
    pub(super) fn unfinished(&self) -> impl Iterator<Item = &Task> {
        self.engine.tasks.iter().filter(|task| task.node != START && task.stage != Stage::Done)
    }
}

impl Level<'_> {
    /// Sets the limits of a call that is about to take an input or to go on.
    #[inline]
    pub(super) fn limit(&mut self) {
        let (options, engine) = (&self.site.host.options, &mut *self.core.engine);
        self.site.steps = step_range(options, engine.step);
        engine.max_sends = options.limits.sends_per_step;
        if let Some(recorder) = &self.core.recorder {
            engine.recorded = true;
            self.site.memory = Some(Arc::new(StepMemory::new(recorder.namespace.clone())));
        }
    }

    /// Goes on from a [head start](Sprint::head_start), in place of `limit` and `start`.
    pub(super) fn take_over(&mut self) {
        self.site.steps = (0, step_range(&self.site.host.options, -1).1);
    }

    /// Takes the engine's effects from `from` on as an input.
    #[inline]
    pub(super) fn start(&mut self, from: usize) -> Flow {
        let engine = &mut *self.core.engine;
        if let Some(recorder) = self.core.recorder.as_mut().filter(|_| !engine.layout.wiring.has_edges) {
            recorder.outside_writes(engine, &engine.effects.list[from..], false)?;
        }
        engine.start(from)?;
        self.site.steps.0 = engine.step;
        self.checkpoint(Source::Input)
    }

    /// Goes on with the step that a checkpoint left, keeping the work that its notes hold.
    pub(super) fn resume(&mut self, notes: Notes) -> Flow {
        if let Some(recorder) = &mut self.core.recorder {
            recorder.give_results(&mut self.core.engine, &notes)?;
            recorder.resumed = notes.tasks;
        }
        if let Some(memory) = &self.site.memory {
            *crate::lock(&memory.calls) = notes.calls;
        }
        self.site.resumed = true;
        Ok(())
    }

    #[inline]
    pub(super) fn checkpoint(&mut self, source: Source) -> Flow {
        if let Some(recorder) = &mut self.core.recorder {
            recorder.checkpoint(&mut self.core.engine, source)?;
        }
        Ok(())
    }

    /// Runs supersteps until none is left or something stops them. A call that `continues` passes the breakpoints
    /// before its first.
    pub(super) async fn run(&mut self, continues: bool) -> Flow {
        let (host, outer) = (self.site.host, self.site.watch.clone());
        let options = &*host.options;
        let has_breakpoints = self.site.program.prepared().has_breakpoints
            || options.interrupt_before.is_some()
            || options.interrupt_after.is_some();
        let waits = self.core.recorder.is_some() || host.events.is_some() || !host.may_block();
        let step_timeout = options.step_timeout;
        self.site.step = self.core.engine.step;
        if continues && self.site.modes.contains(StreamMode::VALUES) {
            self.core.report_values(&self.site, Default::default(), Vec::new());
        }
        self.site.observed = crate::observe::Steps::of(self.site.at().graph);
        let of_steps = StreamMode::VALUES | StreamMode::TASKS | StreamMode::CHECKPOINTS | StreamMode::DEBUG;
        let is_watched =
            self.core.recorder.is_some() || self.site.modes.intersects(of_steps) || self.site.observed.is_some();
        let may_stop = has_breakpoints || options.control.is_some() || step_timeout.is_some() || outer.is_some();
        let sprints = !is_watched && !may_stop && host.events.is_none() && (self.site.alone || host.permits.is_none());
        let strides = !is_watched && !may_stop && host.events.is_some() && self.site.alone && host.permits.is_none();
        self.site.sprints = sprints;
        let is_async = self.site.program.prepared().is_async;
        let (mut passes, mut stops) = (continues, false);
        loop {
            if sprints {
                let mut sprint = Sprint::new(self.site.program, self.site.context(), Some(host), self.site.steps.1);
                sprint.run(&mut self.core.engine, self.site.alone)?;
                if is_async && host.permits.is_none() {
                    sprint.run_async(&mut self.core.engine).await?;
                }
            }
            self.site.step = self.core.engine.step;
            if let Some(head) = self.core.recorder.as_ref().and_then(|recorder| recorder.head.as_ref()) {
                self.site.seed = Seed::Checkpoint(head.seed());
                self.core.report_checkpoint(&self.site);
            }
            if stops {
                return Err(Box::new(Halt::Paused(Vec::new())));
            }
            if self.site.step > self.site.steps.1 {
                let at = crate::error::At { step: self.site.step - 1, ..self.site.at() };
                return Err(Error::RecursionLimit { at, limit: options.recursion_limit }.into());
            }
            if self.core.engine.tasks.is_empty() {
                return Ok(self.core.engine.check_joins()?);
            }
            if has_breakpoints && !passes && self.breaks(&options.interrupt_before, |node| node.interrupt_before) {
                return Err(Box::new(Halt::Paused(Vec::new())));
            }
            if strides && host.may_block() {
                host.demand(self.site.depth == 0).await;
            } else if waits {
                self.wait_for_turn().await?;
            }
            if strides && self.stride().await? {
                continue;
            }
            host.check(outer.as_ref())?;
            if options.control.is_some() || self.core.share == Share::Planning {
                self.check_drain()?;
            }
            if self.site.modes != StreamMode::NONE && self.core.report_starts(&self.site) {
                host.demand(self.site.depth == 0).await;
            }
            self.begin_step(outer.as_ref());
            let ran = self.core.run_alone(&self.site) || is_async && self.core.run_alone_async(&self.site).await;
            if !ran && let Some(next) = self.core.run_brief(&self.site) {
                // Boxed, so that the future of a run that never waits here stays small.
                Box::pin(self.core.run_all(&self.site, next)).await;
            }
            if !self.core.halts.is_empty() {
                return Err(self.halt());
            }
            stops = has_breakpoints && self.breaks(&options.interrupt_after, |node| node.interrupt_after);
            self.apply()?;
            if let Some(steps) = &mut self.site.observed {
                steps.end();
            }
            passes = false;
            if let Some(watch) = &outer {
                watch.beat();
            }
        }
    }

    #[inline(always)]
    pub(super) fn begin_step(&mut self, outer: Option<&Arc<Watch>>) {
        if let Some(steps) = &mut self.site.observed {
            steps.begin(self.site.step, self.core.engine.tasks.len());
        }
        if let timeout @ Some(_) = self.site.host.options.step_timeout {
            self.site.watch = Watch::inside(outer, timeout, None);
        }
    }

    /// Takes a [stride](Sprint::stride), or has the consumer take all that it can. Says whether there was one to take.
    #[inline(always)]
    async fn stride(&mut self) -> Flow<bool> {
        let (site, engine) = (&self.site, &mut *self.core.engine);
        let mut sprint = Sprint::new(site.program, site.context(), Some(site.host), site.steps.1);
        if site.depth == 0 && site.host.is_read_here() && matches!(sprint.fresh_task(engine), Some((_, Code::Sync(_))))
        {
            let engine = self.core.engine.lend_out();
            let baton =
                site.host.relay.lend(Baton { program: site.program, engine, last: site.steps.1, result: Ok(()) });
            let Baton { engine, result, .. } = *baton.await;
            self.core.engine = engine;
            return result.map(|()| true);
        }
        let shown = site.modes.contains(StreamMode::UPDATES).then(|| site.shown());
        let Some(Strode { node, writes, result }) = sprint.stride_async(engine, shown).await else { return Ok(false) };
        if let Some(writes) = writes {
            let layout = site.layout();
            site.emit(
                site.position(0, u32::MAX),
                Part::update(AnyNode { layout, id: node }, AnyUpdate { layout, writes }),
            );
        }
        result.map(|()| true)
    }

    fn breaks(&self, given: &Option<Vec<NodeId>>, declared: fn(&Node<'_>) -> bool) -> bool {
        let is_called =
            self.site.depth == self.site.host.options.within.as_ref().map_or(0, |task| task.origin.depth + 1);
        let mut nodes = self.core.engine.tasks.iter().map(|task| task.node);
        match given.as_ref().filter(|_| is_called) {
            Some(given) => nodes.any(|node| given.contains(&node)),
            None => nodes.any(|node| declared(&self.site.layout().wiring.nodes[node])),
        }
    }

    /// Before a step: the last one is saved, the consumer has asked for more, and other tasks have had their turn.
    async fn wait_for_turn(&mut self) -> Flow {
        let (host, engine) = (self.site.host, &self.core.engine);
        // `__start__` alone runs no code of the user's, so its checkpoint can go with the next.
        let is_idle = matches!(&engine.tasks[..], [task] if task.node == START)
            && engine.layout.wiring.nodes[START].routers.is_empty();
        if let Some(recorder) = self.core.recorder.as_ref().filter(|_| !is_idle) {
            host.save(&recorder.journal, self.site.alone).await?;
        }
        host.demand(self.site.depth == 0).await;
        #[cfg(feature = "tokio")]
        if !host.may_block() {
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }

    fn check_drain(&self) -> Flow {
        let asked = self.site.host.options.control.as_ref().is_some_and(crate::task::RunControl::is_draining);
        // A subgraph that stores nothing would lose its work, so it runs to its end.
        let stops = asked && (self.site.depth == 0 || self.core.recorder.is_some());
        if stops || self.core.share == Share::Planning && self.core.unfinished().next().is_some() {
            return Err(Box::new(Halt::Drained));
        }
        Ok(())
    }

    /// How a step ends in which some task stopped short.
    #[cold]
    pub(super) fn halt(&mut self) -> Box<Halt> {
        self.core.halts.sort_by_key(|(task, _)| *task);
        let halt = self.core.halts.drain(..).map(|(_, halt)| halt).reduce(Halt::and).unwrap_or(Halt::Cancelled);
        let own_watch = self.site.watch.as_ref().filter(|_| self.site.host.options.step_timeout.is_some());
        match own_watch.and_then(|watch| watch.passed()) {
            Some((after, _)) if matches!(halt, Halt::Cancelled) => {
                Error::StepTimedOut { at: self.site.at(), after }.into()
            }
            _ => Box::new(halt),
        }
    }

    #[inline]
    fn apply(&mut self) -> Flow {
        let (site, engine) = (&mut self.site, &mut *self.core.engine);
        if !std::mem::take(&mut self.core.folded) {
            engine.fold()?;
        }
        let shows = site.modes.contains(StreamMode::VALUES) && engine.changed(|id| site.shown().has(site.layout(), id));
        engine.advance()?;
        site.resumed = false;
        if let Some((memory, recorder)) = site.memory.as_ref().zip(self.core.recorder.as_mut()) {
            recorder.noted += memory.end_step();
        }
        if site.depth == 0 {
            site.host.forget_unstored_results();
        }
        self.checkpoint(Source::Loop)?;
        if shows {
            self.core.report_values(&self.site, self.site.position(u32::MAX as usize - 1, 0), Vec::new());
        }
        Ok(())
    }

    /// After a pause, shows the writes of the tasks that finished, as if their step had ended. Nothing is recorded.
    pub(super) fn show_paused(&mut self, at_breakpoint: bool) -> Flow {
        let (site, engine) = (&self.site, &mut *self.core.engine);
        let end = site.position(u32::MAX as usize - 1, 0);
        if engine.tasks.iter().any(|task| task.stage == Stage::Done) {
            engine.forget_unfinished();
            engine.fold()?;
            let shows = engine.changed(|id| site.shown().has(site.layout(), id));
            engine.expire();
            if shows && site.modes.contains(StreamMode::VALUES) {
                self.core.report_values(site, end, Vec::new());
            }
        }
        if at_breakpoint && site.modes.contains(StreamMode::UPDATES) {
            site.emit(end, Part::Interrupted(Vec::new()));
        }
        Ok(())
    }
}
