//! Tells the saver and the stream what a step does. Nothing here changes the run.

use std::time::SystemTime;

use super::level::Core;
use super::site::{Site, Who};
use crate::checkpoint::record::{Note, Stored};
use crate::checkpoint::task_key;
use crate::engine::view::{AnyNode, AnyState, AnyUpdate, Interrupt, Shown, Untyped};
use crate::engine::{Effect, Position, Stage};
use crate::error::Error;
use crate::event::{Part, Snapshot, StreamMode, TaskEnd, TaskFinish, TaskSnapshot, TaskStart};
use crate::task::{Flow, Halt};
use crate::wiring::START;

/// Copies of a task's effects, made before anything can fold them.
pub(super) struct Report {
    stored: Option<Stored>,
    update: Option<AnyUpdate>,
    result: Option<AnyUpdate>,
    /// How many effects the body has. Those after them are its routers'.
    effects: usize,
}

impl Site<'_> {
    fn node(&self, who: Who) -> AnyNode {
        AnyNode { layout: self.layout(), id: who.node }
    }

    fn before_tasks(&self) -> Position {
        Position { step: self.step, ..Position::default() }
    }

    pub(super) fn watches_tasks(&self) -> bool {
        self.modes.intersects(StreamMode::TASKS | StreamMode::DEBUG)
    }

    /// Sends a part of this mode, and then its twin of mode `DEBUG`.
    fn emit_twins(&self, mode: StreamMode, step: i64, position: Position, part: Part<Untyped>) {
        if !self.modes.contains(StreamMode::DEBUG) {
            return self.emit(position, part);
        }
        if self.modes.contains(mode) {
            self.emit(position, part.clone());
        }
        self.emit(position, Part::Debug { step, time: SystemTime::now(), part: Box::new(part) });
    }

    /// The end of a task's node, or if `handled` that of its error handler.
    pub(super) fn emit_finish(&self, who: Who, end: TaskEnd<Untyped>, handled: bool) {
        let handler = self.layout().wiring.nodes[who.node].handler.filter(|_| handled);
        let id = handler.map_or(self.id(who), |handler| self.id_of(who, handler));
        let part = Part::TaskFinished(Box::new(TaskFinish { id, node: self.node(who), end, handled }));
        self.emit_twins(StreamMode::TASKS, self.step, self.position(who.index, u32::MAX), part);
    }

    /// A task has several writes to one channel if it is a subgraph whose additions do not combine. An update holds
    /// one, so each repeat opens another part.
    #[inline]
    pub(super) fn emit_update(&self, who: Who, mut update: AnyUpdate, cached: bool, handled: bool) {
        loop {
            let rest = update.split_at_repeat();
            self.emit(
                self.position(who.index, u32::MAX),
                Part::Update { node: self.node(who), update, cached, handled },
            );
            let Some(rest) = rest else { return };
            update = rest;
        }
    }
}

impl Core {
    fn copy_writes(&self, task: usize, shown: Shown) -> AnyUpdate {
        let layout = self.engine.layout;
        AnyUpdate {
            layout,
            writes: layout.copy_writes(self.engine.effects_of(task), |channel| shown.has(layout, channel)),
        }
    }

    fn is_handled(&self, task: usize) -> bool {
        matches!(self.engine.effects_of(task).first(), Some(Effect::Handled))
    }

    fn values(&self, shown: Shown) -> AnyState {
        AnyState { layout: self.engine.layout, state: self.engine.state.clone(), shown }
    }

    pub(super) fn report_values(&self, site: &Site<'_>, position: Position, interrupts: Vec<Interrupt>) {
        site.emit(
            Position { step: site.step, ..position },
            Part::Values { state: self.values(site.shown()), interrupts },
        );
    }

    pub(super) fn report_checkpoint(&self, site: &Site<'_>) {
        let head = self.recorder.as_ref().and_then(|recorder| recorder.head.as_ref());
        let Some(head) = head.filter(|_| site.modes.intersects(StreamMode::CHECKPOINTS | StreamMode::DEBUG)) else {
            return;
        };
        let earlier = self.recorder.as_ref().map(|recorder| &recorder.resumed).filter(|_| site.resumed);
        let task = |index| {
            let (who, task) = (self.who(index), &self.engine.tasks[index]);
            let mut shown = TaskSnapshot::planned(site.node(who), who.send, head, &site.namespace);
            if let Some(progress) = earlier.and_then(|earlier| earlier.get(&task_key(self.engine.layout, task))) {
                (shown.error, shown.interrupts) = (progress.error.clone(), progress.questions.clone());
                shown.result = (task.stage == Stage::Done).then(|| self.copy_writes(index, Shown::All));
            }
            shown
        };
        let tasks = (0..self.engine.tasks.len()).map(task).collect();
        let thread = site.host.options.thread.as_deref().unwrap_or_default();
        let snapshot = Snapshot::new(head, thread, site.namespace.clone(), self.values(Shown::All), tasks);
        site.emit_twins(StreamMode::CHECKPOINTS, head.step, site.before_tasks(), Part::Checkpoint(Box::new(snapshot)));
    }

    /// Announces the step's tasks, and the writes of those that an earlier call finished. Says whether it announced any.
    #[inline]
    pub(super) fn report_starts(&self, site: &Site<'_>) -> bool {
        let shown = || (0..self.engine.tasks.len()).map(|index| self.who(index)).filter(|who| who.node != START);
        if site.watches_tasks() {
            for who in shown() {
                let input =
                    super::perform::input(site, who, &self.engine.state, self.engine.tasks[who.index].payload.as_ref());
                let start = TaskStart {
                    id: site.id(who),
                    node: site.node(who),
                    input,
                    triggers: site.node(who).triggers(who.send),
                    metadata: site.host.options.metadata.clone(),
                };
                site.emit_twins(StreamMode::TASKS, site.step, site.before_tasks(), Part::TaskStarted(Box::new(start)));
            }
        }
        if site.resumed && site.modes.contains(StreamMode::UPDATES) {
            for who in shown().filter(|who| self.engine.tasks[who.index].stage == Stage::Done) {
                site.emit_update(who, self.copy_writes(who.index, site.shown()), true, self.is_handled(who.index));
            }
        }
        site.watches_tasks()
    }

    #[inline]
    pub(super) fn prepare_report(&self, site: &Site<'_>, task: usize) -> Flow<Report> {
        let (effects, is_start) = (self.engine.effects_of(task), self.engine.tasks[task].node == START);
        let stored = self.recorder.as_ref().map(|recorder| match is_start {
            true => recorder.writer.routes(effects).map(|routes| Stored { writes: Vec::new(), routes }),
            false => recorder.writer.effects(effects),
        });
        let wants = |watched: bool, shown| (watched && !is_start).then(|| self.copy_writes(task, shown));
        Ok(Report {
            stored: stored.transpose()?,
            update: wants(site.modes.contains(StreamMode::UPDATES), site.shown()),
            result: wants(site.watches_tasks(), Shown::All),
            effects: effects.len(),
        })
    }

    /// Reports a task whose body finished. If its routers did not, the body's effects are kept for the next call.
    #[inline]
    pub(super) fn report(&mut self, site: &Site<'_>, task: usize, report: Report, routed: Flow, cached: bool) -> Flow {
        let who = self.who(task);
        if let Some((recorder, mut stored)) = self.recorder.as_mut().zip(report.stored) {
            if routed.is_ok() {
                stored.routes.extend(recorder.writer.routes(&self.engine.effects_of(task)[report.effects..])?);
                recorder.task_done(&self.engine, task, stored);
            } else if who.node != START {
                recorder.note(Note::Unrouted(task_key(self.engine.layout, &self.engine.tasks[task]), stored));
            }
        }
        if let Some(session) = site.host.session.get() {
            session.progress();
        }
        routed?;
        if let Some(update) = report.update {
            site.emit_update(who, update, cached, self.is_handled(task));
        }
        if let Some(result) = report.result.filter(|_| !cached) {
            site.emit_finish(who, TaskEnd::Done(result), self.is_handled(task));
        }
        Ok(())
    }

    /// Reports a task that stopped short, and keeps the reason for the end of the step.
    #[cold]
    pub(super) fn stop(&mut self, site: &Site<'_>, task: usize, halt: Halt) {
        let who = self.who(task);
        let key = task_key(self.engine.layout, &self.engine.tasks[task]);
        let (note, end) = match &halt {
            Halt::Failed(error @ Error::WrongAnswer { .. }) => (None, Some(TaskEnd::Failed(error.clone()))),
            Halt::Failed(error) => (Some(Note::Failed(key, error.to_string())), Some(TaskEnd::Failed(error.clone()))),
            Halt::Paused(questions) if !questions.is_empty() => {
                (Some(Note::Paused(key, questions.clone())), Some(TaskEnd::Paused(questions.clone())))
            }
            _ => (None, None),
        };
        if let Some((recorder, note)) = self.recorder.as_mut().zip(note) {
            recorder.note(note);
        }
        if let Some(TaskEnd::Paused(questions)) = &end {
            let position = site.position(task, u32::MAX);
            if site.modes.contains(StreamMode::UPDATES) {
                site.emit(position, Part::Interrupted(questions.clone()));
            }
            if site.modes.contains(StreamMode::VALUES) {
                self.report_values(site, position, questions.clone());
            }
        }
        if let Some(end) = end.filter(|_| site.watches_tasks() && who.node != START) {
            site.emit_finish(who, end, self.is_handled(task));
        }
        self.halts.push((task, halt));
    }
}
