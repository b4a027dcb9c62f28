//! Puts an engine back at a checkpoint, with what its step had got done.

use std::collections::HashMap;
use std::sync::Arc;

use super::MAX_SEQ;
use super::names::{Resolver, has_memory, is_stored, task_key};
use super::reader::{Folded, Reader, Window};
use super::record::{Blob, Checkpoint, Head, Note, Rewind, Route, Source, Stored, StoredWrite, TaskKey};
use super::recorder::{Log, Order, Recorder};
use crate::channel::Channels;
use crate::engine::view::Interrupt;
use crate::engine::{CheckpointId, Effect, Engine, InterruptId, Layout, Pooled, Stage, TaskId};
use crate::error::{Error, contain};
use crate::wiring::{Memory, START};

/// An engine at a checkpoint, with its callers' commands applied and its tasks not yet given their results.
pub(crate) struct Loaded {
    pub(crate) engine: Pooled,
    pub(crate) head: Head,
    pub(crate) notes: Notes,
    pub(crate) is_latest: bool,
    input: Vec<StoredWrite>,
    log: Log,
}

/// What the notes of one step add up to.
#[derive(Default)]
pub(crate) struct Notes {
    commands: Vec<(u64, Stored)>,
    pub(crate) tasks: HashMap<TaskKey, Progress>,
    pub(crate) answers: HashMap<InterruptId, serde_json::Value>,
    pub(crate) calls: HashMap<TaskId, Blob>,
    pub(crate) receipts: Vec<(u64, Blob)>,
    /// Where the step was last begun again.
    restarted: Option<u64>,
}

/// How far one task got.
#[derive(Clone, Default)]
pub(crate) struct Progress {
    result: Option<Reached>,
    /// Its latest failure.
    pub(crate) error: Option<String>,
    /// Its latest questions, answered or not.
    pub(crate) questions: Vec<Interrupt>,
}

#[derive(Clone)]
enum Reached {
    Done(u64, Stored),
    Started(Vec<Route>),
    Unrouted(Stored),
}

impl Progress {
    /// Whether it finished with nothing to store but that fact, having written untracked channels only.
    pub(crate) fn left_nothing(&self) -> bool {
        matches!(&self.result, Some(Reached::Done(_, stored)) if matches!(stored.routes[..], [Route::Untracked]))
    }

    pub(crate) fn is_done(&self) -> bool {
        matches!(self.result, Some(Reached::Done(..) | Reached::Started(_)))
    }
}

impl Notes {
    pub(crate) fn new(notes: impl IntoIterator<Item = (u64, Note)>) -> Self {
        let mut sum = Notes::default();
        for (seq, note) in notes {
            sum.add(seq, note);
        }
        sum
    }

    pub(crate) fn add(&mut self, seq: u64, note: Note) {
        match note {
            Note::Done(task, stored) => self.tasks.entry(task).or_default().result = Some(Reached::Done(seq, stored)),
            Note::Started(routes) => {
                let task = TaskKey { node: crate::wiring::START_NAME.into(), send: None };
                self.tasks.entry(task).or_default().result = Some(Reached::Started(routes));
            }
            Note::Unrouted(task, stored) => {
                self.tasks.entry(task).or_default().result = Some(Reached::Unrouted(stored))
            }
            Note::Failed(task, error) => self.tasks.entry(task).or_default().error = Some(error),
            Note::Paused(task, questions) => self.tasks.entry(task).or_default().questions = questions,
            Note::Command(stored) => self.commands.push((seq, stored)),
            Note::Answers(answers) => self.answers.extend(answers),
            Note::Withdrawn(ids) => self.answers.retain(|id, _| !ids.contains(id)),
            Note::Call(id, result) => drop(self.calls.insert(id, result)),
            Note::Receipt(receipt) => self.receipts.push((seq, receipt)),
            Note::Remembered(_) => {}
            Note::Restart => {
                self.tasks.values_mut().for_each(|progress| progress.result = None);
                self.answers.clear();
                self.calls.clear();
                self.restarted = Some(seq);
            }
        }
    }

    /// What of them one task needs.
    #[cfg(feature = "tokio")]
    pub(crate) fn for_task(&self, task: &TaskKey) -> Notes {
        let tasks = self.tasks.get(task).map(|progress| (task.clone(), progress.clone())).into_iter().collect();
        Notes { tasks, answers: self.answers.clone(), calls: self.calls.clone(), ..Notes::default() }
    }

    /// Whether any task has left a trace.
    pub(crate) fn has_work(&self) -> bool {
        !self.tasks.is_empty() || !self.calls.is_empty()
    }

    /// The questions that wait for an answer.
    pub(crate) fn pending(&self) -> impl Iterator<Item = &Interrupt> {
        self.tasks.values().filter(|task| !task.is_done()).flat_map(|task| self.unanswered(task))
    }

    pub(crate) fn unanswered<'a>(&'a self, task: &'a Progress) -> impl Iterator<Item = &'a Interrupt> {
        task.questions.iter().filter(|question| !self.answers.contains_key(&question.id))
    }
}

impl Reader {
    /// The notes of a namespace's latest step.
    pub(crate) fn notes(&self, namespace: &str) -> Result<Notes, Error> {
        let Some(seq) = self.latest(namespace, MAX_SEQ)?.map(|latest| latest.head.seq()) else {
            return Ok(Notes::default());
        };
        Ok(Notes::new(self.window(namespace, seq..=MAX_SEQ)?.notes(seq)?.0))
    }
}

/// Loads checkpoints of one namespace. In order of age, each costs only its own changes and a clone.
pub(crate) struct Loader<'a> {
    reader: &'a Reader,
    namespace: &'a str,
    layout: &'static Layout,
    window: Window,
    keeps_last: bool,
    last: Option<Known>,
}

/// The values at a checkpoint, from which a later one can be loaded.
pub(super) struct Known {
    id: CheckpointId,
    state: Arc<dyn Channels>,
    added: Vec<Effect>,
}

impl<'a> Loader<'a> {
    /// For the checkpoints from `oldest` through the one at `newest`.
    pub(crate) fn new(
        reader: &'a Reader,
        namespace: &'a str,
        layout: &'static Layout,
        oldest: &Checkpoint,
        newest: u64,
    ) -> Result<Self, Error> {
        let window = reader.window(namespace, oldest.head.from..=reader.step_end(namespace, newest)?)?;
        Ok(Loader { reader, namespace, layout, window, keeps_last: newest > oldest.head.seq(), last: None })
    }

    /// For the checkpoint `at`. It starts from `known` if the thread still has that among the bases of `at`.
    pub(super) fn after(
        reader: &'a Reader,
        namespace: &'a str,
        layout: &'static Layout,
        at: &Checkpoint,
        known: Option<Known>,
    ) -> Result<Self, Error> {
        let (from, seq) = (at.head.from, at.head.seq());
        let end = reader.step_end(namespace, seq)?;
        if let Some(known) = known.filter(|known| (from..=seq).contains(&known.id.seq())) {
            let window = reader.window(namespace, known.id.seq()..=end)?;
            if window.has(known.id) {
                return Ok(Loader { reader, namespace, layout, window, keeps_last: true, last: Some(known) });
            }
        }
        let window = reader.window(namespace, from..=end)?;
        Ok(Loader { reader, namespace, layout, window, keeps_last: true, last: None })
    }

    pub(super) fn into_known(self) -> Option<Known> {
        self.last
    }

    pub(crate) fn one(
        reader: &Reader,
        namespace: &str,
        layout: &'static Layout,
        at: Checkpoint,
    ) -> Result<Loaded, Error> {
        Loader::new(reader, namespace, layout, &at, at.head.seq())?.load(at)
    }

    pub(crate) fn load(&mut self, checkpoint: Checkpoint) -> Result<Loaded, Error> {
        let (seq, resolver) = (checkpoint.head.seq(), Resolver(self.layout));
        let folded = self.reader.fold(
            self.namespace,
            &self.window,
            &checkpoint,
            self.last.as_ref().map(|last| last.id.seq()),
        )?;
        let mut engine = Pooled::new(self.layout);
        engine.recorded = true;
        engine.step = checkpoint.head.step + 1;
        engine.added = (!self.namespace.is_empty()).then(Vec::new);
        if let Some(Known { state, added, .. }) = self.last.take().filter(|_| !folded.is_whole) {
            engine.state = state;
            engine.added = engine.added.take().map(|none| if folded.kept.0 { none } else { added });
        }
        restore(&mut engine, &folded)?;
        if self.keeps_last {
            let added = self.layout.copy_writes(engine.added.as_deref().unwrap_or_default(), |_| true);
            self.last = Some(Known { id: checkpoint.head.id, state: engine.state.clone(), added });
            // An untracked channel's default is made anew for each load.
            let untracked = (0..self.layout.channels.len()).filter(|&channel| !is_stored(self.layout, channel));
            for channel in untracked.filter(|&channel| engine.holds(channel)).collect::<Vec<_>>() {
                self.layout.channels[channel].restart(self.layout.own(&mut engine.state).cell_mut(channel));
            }
        }
        resolver.plan(&checkpoint.plan, &mut engine)?;
        if matches!(checkpoint.head.source, Source::Update | Source::Fork) {
            engine.scan();
        }

        let (notes, is_latest) = self.window.notes(seq)?;
        let (mut notes, mut log) = (Notes::new(notes), Log::default());
        if is_latest {
            self.check_subgraphs(&checkpoint, &notes)?;
        }
        for (seq, command) in std::mem::take(&mut notes.commands) {
            let start = engine.effects.list.len();
            engine.effects.list.extend(resolver.effects(&command.writes, &command.routes)?);
            let end = engine.effects.list.len();
            engine.amend(start..end).map_err(|error| *error)?;
            log.add(&engine, Order::Command, false, is_latest.then_some(seq), &command.writes);
        }
        Ok(Loaded { engine, head: checkpoint.head, notes, is_latest, input: checkpoint.plan.input.writes, log })
    }

    /// Refuses a subgraph that is under way if its node would no longer take it up.
    fn check_subgraphs(&self, checkpoint: &Checkpoint, notes: &Notes) -> Result<(), Error> {
        for planned in checkpoint.plan.tasks.iter().filter(|planned| planned.nested) {
            let node = self.layout.index().node_by_key.get(&*planned.node);
            if node.is_none_or(|&node| has_memory(self.layout, node, Memory::PerTask)) {
                continue;
            }
            let task = planned.key();
            let inner = format!("{}|{}:{}", self.namespace, task.node, checkpoint.head.task_id(&task));
            let is_done = notes.tasks.get(&task).is_some_and(Progress::is_done);
            if !is_done && self.reader.latest(inner.trim_start_matches('|'), MAX_SEQ)?.is_some() {
                let reason = "the thread stopped inside it, and it is no longer a subgraph with memory per task";
                return Err(Resolver(self.layout).mismatch(&task.node, reason));
            }
        }
        Ok(())
    }
}

fn restore(engine: &mut Engine, folded: &Folded) -> Result<(), Error> {
    let (layout, resolver) = (engine.layout, Resolver(engine.layout));
    for (key, (start, writes)) in &folded.channels {
        if matches!(start, Some(None)) && writes.is_empty() && !layout.index().channel_by_key.contains_key(&**key) {
            continue;
        }
        let Some(channel) = resolver.channel(key)? else { continue };
        let (ops, kind) = (&layout.channels[channel], &layout.wiring.channels[channel].kind);
        let cell = layout.own(&mut engine.state).cell_mut(channel);
        match start {
            Some(Some(value)) => cell.take_from(&mut *resolver.value(channel, true, value)?),
            Some(None) => ops.restart(cell),
            None => {}
        }
        if !writes.is_empty() && !ops.replay {
            let reason = "it is stored as a list of writes, which its reducer does not replay; \
                          keep a built-in reducer, or one marked `replay` that folds those writes the same way";
            return Err(resolver.mismatch(key, reason));
        }
        for write in writes {
            let mut write = resolver.value(channel, false, write)?;
            let taken = contain(|| ops.take(kind, cell, &mut *write, false, false).map_err(|error| error.to_string()));
            taken
                .flatten()
                .map_err(|reason| resolver.mismatch(key, format!("its reducer refuses a stored write: {reason}")))?;
        }
    }
    for effect in resolver.effects(&folded.kept.1, &[])? {
        if let Effect::Write { channel, overwrite, value } = effect {
            engine.note_added(channel, overwrite, value).map_err(|error| *error)?;
        }
    }
    let fleeting = (0..layout.channels.len()).filter(|&id| layout.wiring.channels[id].kind.lasts_one_step());
    engine.fleeting = fleeting.filter(|&channel| engine.holds(channel)).collect();
    Ok(())
}

impl Loaded {
    /// Gives each task the result that it had.
    pub(crate) fn give_results(&mut self) -> Result<(), Error> {
        let pointable = |seq| self.is_latest.then_some(seq);
        give_results(&mut self.engine, &self.notes, &self.input, self.head.seq(), &pointable, &mut self.log)
    }

    /// The last time that its branch went back.
    pub(crate) fn rewind(&self) -> Option<Rewind> {
        self.notes.restarted.map(|since| Rewind { through: self.head.seq(), since }).or(self.head.rewind)
    }

    /// Hands the checkpoint over to a recorder, which goes on from it.
    pub(crate) fn attach(self, recorder: &mut Recorder) -> (Pooled, Notes) {
        recorder.rewind = self.rewind();
        (recorder.head, recorder.is_latest) = (Some(self.head), self.is_latest);
        if !self.is_latest {
            recorder.go_back();
        }
        (recorder.input, recorder.log) = (self.input, self.log);
        (self.engine, self.notes)
    }
}

impl Recorder {
    /// Gives each task the result that it had. Any new command must be applied first, since it moves the tasks.
    pub(crate) fn give_results(&mut self, engine: &mut Engine, notes: &Notes) -> Result<(), Error> {
        let (at, is_latest) = (self.head.as_ref().map_or(0, Head::seq), self.is_latest);
        give_results(engine, notes, &self.input, at, &|seq| is_latest.then_some(seq), &mut self.log)
    }
}

fn give_results(
    engine: &mut Engine,
    notes: &Notes,
    input: &[StoredWrite],
    at: u64,
    pointable: &dyn Fn(u64) -> Option<u64>,
    log: &mut Log,
) -> Result<(), Error> {
    let resolver = Resolver(engine.layout);
    for task in 0..engine.tasks.len() {
        let progress = notes.tasks.get(&task_key(engine.layout, &engine.tasks[task]));
        let (seq, writes, routes) = match progress.and_then(|progress| progress.result.as_ref()) {
            Some(Reached::Done(seq, stored)) => (Some(*seq), &*stored.writes, &stored.routes),
            Some(Reached::Started(routes)) => (Some(at), input, routes),
            Some(Reached::Unrouted(stored)) => (None, &*stored.writes, &stored.routes),
            None => continue,
        };
        engine.give(task, resolver.effects(writes, routes)?, if seq.is_some() { Stage::Done } else { Stage::Routing });
        if let Some(seq) = seq {
            log.add(engine, Order::Task(task), engine.tasks[task].node != START, pointable(seq), writes);
        }
    }
    Ok(())
}
