//! The loop of supersteps of one graph: the root, or one run of a subgraph.

use std::sync::Arc;

use super::site::{Seed, Site};
use crate::checkpoint::{Notes, Recorder, Source};
use crate::engine::{Pooled, Stage};
use crate::error::Error;
use crate::event::StreamMode;
use crate::task::{Flow, Halt, StepMemory, TaskContext, Watch};
use crate::wiring::{Node, NodeId, START};

pub(super) struct Level<'a> {
    pub(super) site: Site<'a>,
    pub(super) core: Core,
}

/// What a step changes.
pub(super) struct Core {
    pub(super) engine: Pooled,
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
        Core { engine, recorder, halts: Vec::new(), folded: false, spare: None }
    }
}

impl Level<'_> {
    /// Sets the limits of a call that is about to take an input or to go on.
    #[inline]
    pub(super) fn limit(&mut self) {
        let (options, engine) = (&self.site.host.options, &mut *self.core.engine);
        let limit = i64::try_from(options.recursion_limit).unwrap_or(i64::MAX);
        self.site.steps = (engine.step, engine.step.saturating_add(limit).saturating_add(1));
        engine.max_sends = options.limits.sends_per_step;
        if let Some(recorder) = &self.core.recorder {
            engine.recorded = true;
            self.site.memory = Some(Arc::new(StepMemory::new(recorder.namespace.clone())));
        }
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
        let (mut passes, mut stops) = (continues, false);
        loop {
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
            if waits {
                self.wait_for_turn().await?;
            }
            host.check(outer.as_ref())?;
            if options.control.is_some() {
                self.check_drain()?;
            }
            if self.site.modes != StreamMode::NONE && self.core.report_starts(&self.site) {
                host.demand().await;
            }
            if let Some(steps) = &mut self.site.observed {
                steps.begin(self.site.step, self.core.engine.tasks.len());
            }
            if step_timeout.is_some() {
                self.site.watch = Watch::inside(outer.as_ref(), step_timeout, None);
            }

            if !self.core.run_alone(&self.site) {
                self.core.run_all(&self.site).await;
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
        host.demand().await;
        #[cfg(feature = "tokio")]
        if !host.may_block() {
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }

    fn check_drain(&self) -> Flow {
        let asked = self.site.host.options.control.as_ref().is_some_and(crate::task::RunControl::is_draining);
        // A subgraph that stores nothing would lose its work, so it runs to its end.
        if asked && (self.site.depth == 0 || self.core.recorder.is_some()) {
            return Err(Box::new(Halt::Drained));
        }
        Ok(())
    }

    /// How a step ends in which some task stopped short.
    #[cold]
    fn halt(&mut self) -> Box<Halt> {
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
            site.emit(end, crate::event::Part::Interrupted(Vec::new()));
        }
        Ok(())
    }
}
