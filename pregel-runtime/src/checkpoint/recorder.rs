//! Turns one graph's steps into records. A value is stored once, in its task's note, and checkpoints point at it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use super::load::Progress;
use super::names::{Writer, is_stored, task_key};
use super::record::{Change, Checkpoint, Head, Note, Place, Rewind, Source, Stored, StoredWrite, TaskKey};
use super::{Durability, Journal, Metadata, Record};
use crate::channel::pack;
use crate::engine::{CheckpointId, Effect, Engine, TaskId};
use crate::error::Error;
use crate::wiring::{ChannelId, Kind, Presence, START};

/// A checkpoint holds the whole state once loading it would read `SLACK` times the state's size, plus `FLOOR` bytes.
const SLACK: u64 = 4;
const FLOOR: u64 = 8 << 10;
/// What one more read, to follow a fork, counts for.
pub(super) const FORK_WEIGHT: u64 = 1 << 10;
/// A value up to this size is repeated, which is shorter than pointing at it.
const SMALL: usize = 16;

/// Where a batch of writes comes in the step's fold order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Order {
    Command,
    Task(usize),
    Update,
}

/// A write that the next checkpoint will have folded in.
pub(crate) struct Logged {
    order: Order,
    channel: ChannelId,
    overwrite: bool,
    /// Whether a node made it, and not a caller.
    own: bool,
    place: Place,
}

/// The writes since the last checkpoint.
#[derive(Default)]
pub(crate) struct Log(Vec<Logged>);

impl Log {
    /// Adds writes that the record at `seq` holds, if the next checkpoint may point there.
    pub(super) fn add(&mut self, engine: &Engine, order: Order, own: bool, seq: Option<u64>, writes: &[StoredWrite]) {
        for (position, write) in writes.iter().enumerate() {
            let Some(channel) = engine.layout.channel_stored_as(&write.channel) else { continue };
            let place = match seq {
                Some(seq) if write.value.bytes.len() > SMALL => Place::In(seq, position as u32),
                _ => Place::Here(write.value.clone()),
            };
            self.0.push(Logged { order, channel, overwrite: write.overwrite, own, place });
        }
    }
}

pub(crate) struct Recorder {
    pub(crate) journal: Arc<Journal>,
    pub(crate) namespace: String,
    pub(crate) writer: Writer,
    owner: Option<TaskId>,
    /// What the next checkpoints say of their branch.
    pub(crate) rewind: Option<Rewind>,
    metadata: Metadata,
    /// The checkpoint that the engine is at.
    pub(crate) head: Option<Head>,
    /// Whether that is the namespace's latest.
    pub(super) is_latest: bool,
    /// The writes of the pending `__start__`.
    pub(super) input: Vec<StoredWrite>,
    pub(super) log: Log,
    /// How far an earlier call got with the step that this one resumed.
    pub(crate) resumed: HashMap<TaskKey, Progress>,
    /// The bytes of this step's notes.
    pub(crate) noted: u64,
    /// Under `exit` durability, the one checkpoint and the notes that are stored when the recorder is dropped.
    held: (Option<Checkpoint>, Vec<Record>),
}

impl Recorder {
    pub(crate) fn new(
        journal: Arc<Journal>,
        namespace: String,
        writer: Writer,
        owner: Option<TaskId>,
        metadata: Metadata,
    ) -> Self {
        let (head, input, log, held) = Default::default();
        Recorder {
            journal,
            namespace,
            writer,
            owner,
            rewind: None,
            metadata,
            head,
            is_latest: true,
            input,
            log,
            resumed: HashMap::new(),
            noted: 0,
            held,
        }
    }

    fn holds_back(&self) -> bool {
        self.journal.durability == Durability::Exit
    }

    /// Stays with the task that ran the subgraph before, as an update from outside does.
    pub(crate) fn keep_owner(&mut self) {
        self.owner = self.head.as_ref().and_then(|head| head.owner);
    }

    /// Disowns all that subgraphs have stored since the root's checkpoint.
    pub(crate) fn go_back(&mut self) {
        if let Some(head) = self.head.as_ref().filter(|_| self.namespace.is_empty()) {
            self.rewind = Some(Rewind { through: head.seq(), since: self.journal.reserve() });
        }
    }

    /// Notes something about the current step, and gives its place if a checkpoint may point there.
    pub(crate) fn note(&mut self, note: Note) -> Option<u64> {
        let seq = self.is_latest.then(|| self.journal.reserve());
        self.put(seq, note);
        seq.filter(|_| !self.holds_back())
    }

    #[inline]
    fn put(&mut self, seq: Option<u64>, note: Note) {
        let Some(seq) = seq else { return };
        self.noted += note.weigh() as u64;
        let record = note.record(seq, &self.namespace);
        if self.holds_back() { self.held.1.push(record) } else { self.journal.push(record) }
    }

    #[inline]
    fn note_writes(&mut self, engine: &Engine, order: Order, own: bool, note: Note) {
        let seq = self.is_latest.then(|| self.journal.reserve());
        if let Note::Done(_, stored) | Note::Command(stored) = &note {
            self.log.add(engine, order, own, seq.filter(|_| !self.holds_back()), &stored.writes);
        }
        self.put(seq, note);
    }

    /// Notes a finished task. `stored` has no writes for `__start__`, since the checkpoint holds them.
    pub(crate) fn task_done(&mut self, engine: &Engine, task: usize, stored: Stored) {
        if engine.tasks[task].node != START {
            let note = Note::Done(task_key(engine.layout, &engine.tasks[task]), stored);
            return self.note_writes(engine, Order::Task(task), true, note);
        }
        let seq = self.note(Note::Started(stored.routes)).and(self.head.as_ref()).map(Head::seq);
        self.log.add(engine, Order::Task(task), false, seq, &std::mem::take(&mut self.input));
    }

    /// Notes a caller's update and routes.
    pub(crate) fn command(&mut self, engine: &Engine, effects: &[Effect]) -> Result<(), Error> {
        self.note_writes(engine, Order::Command, false, Note::Command(self.writer.effects(effects)?));
        Ok(())
    }

    /// Logs writes that belong to no note: an input, or an update.
    pub(crate) fn outside_writes(&mut self, engine: &Engine, effects: &[Effect], own: bool) -> Result<(), Error> {
        self.log.add(engine, Order::Update, own, None, &self.writer.writes(effects)?);
        Ok(())
    }

    /// Makes the next checkpoint a child of `parent`, whatever its values come from.
    pub(crate) fn checkpoint_under(
        &mut self,
        engine: &mut Engine,
        source: Source,
        parent: Option<CheckpointId>,
    ) -> Result<(), Error> {
        let changes = if self.head.is_some() { self.changes(engine, source)? } else { self.whole(engine)? };
        let plan = self.writer.plan(engine)?;
        let id = self.journal.new_id();
        let time = now();
        let (seq, metadata, owner, step) = (id.seq(), self.metadata.clone(), self.owner, engine.step - 1);
        let head = Head {
            id,
            parent,
            step,
            source,
            time,
            metadata,
            seed: None,
            owner,
            rewind: self.rewind,
            from: seq,
            weight: 0,
            threshold: FLOOR,
        };
        let mut shared = Arc::new(Checkpoint { head, base: None, changes, plan });
        let next = Arc::get_mut(&mut shared).expect("it is new");
        if let Some(base) = &self.head {
            next.base = Some(base.seq());
            next.head.from = if self.is_latest { base.from } else { seq };
            next.head.weight = base.weight + if self.is_latest { self.noted } else { FORK_WEIGHT };
            next.head.threshold = base.threshold;
        }
        next.head.weight += next.weigh() as u64;
        if let Some(mut held) = self.held.0.take() {
            held.changes.append(&mut next.changes);
            (next.changes, next.base, next.head.parent) = (held.changes, held.base, held.head.parent);
            next.head.from = if held.head.from == held.head.seq() { seq } else { held.head.from };
        }
        if next.head.weight > next.head.threshold {
            self.compact(engine, next);
        }
        engine.mark_saved();
        self.log.0.clear();
        self.held.1.clear();
        (self.noted, self.is_latest) = (0, true);
        self.head = Some(next.head.clone());
        self.input.clone_from(&next.plan.input.writes);
        if self.holds_back() {
            self.held.0 = Arc::into_inner(shared);
        } else {
            self.journal.push(shared.shared_record(&self.namespace));
        }
        Ok(())
    }

    /// Records the engine's values and plan as the successor of the checkpoint that it was at.
    pub(crate) fn checkpoint(&mut self, engine: &mut Engine, source: Source) -> Result<(), Error> {
        self.checkpoint_under(engine, source, self.head.as_ref().map(|head| head.id))
    }

    fn set(&self, engine: &Engine, channel: ChannelId) -> Result<Change, Error> {
        Ok(Change::Set(self.writer.channel(channel), self.whole_place(engine, channel)?))
    }

    fn changes(&mut self, engine: &Engine, source: Source) -> Result<Vec<Change>, Error> {
        let mut changes = Vec::with_capacity(engine.unsaved.len());
        if source == Source::Input && engine.added.is_some() {
            changes.push(Change::Forget);
        }
        self.log.0.sort_by_key(|logged| (logged.channel, logged.order));
        for &channel in engine.unsaved.iter().filter(|&&channel| is_stored(engine.layout, channel)) {
            let (declared, name) = (&engine.layout.wiring.channels[channel], || self.writer.channel(channel));
            let log = &self.log.0[self.log.0.partition_point(|logged| logged.channel < channel)..];
            let log = &log[..log.partition_point(|logged| logged.channel == channel)];
            let was_reset = declared.resets && source == Source::Input;
            let replaces = matches!(declared.kind, Kind::LastValue | Kind::AnyValue | Kind::Ephemeral);
            let overwritten = log.iter().any(|logged| logged.overwrite);
            match log.last() {
                _ if !engine.holds(channel) => changes.push(Change::Clear(name())),
                Some(last) if replaces && !was_reset => changes.push(Change::Set(name(), last.place.clone())),
                Some(_) if engine.layout.channels[channel].replay && !was_reset && !overwritten => {
                    changes.extend(log.iter().map(|logged| Change::Add(name(), logged.place.clone())));
                }
                _ => changes.push(self.set(engine, channel)?),
            }
            if engine.added.is_some() && declared.kind.accumulates() && declared.output != Presence::No {
                let own = log.iter().filter(|logged| logged.own);
                if overwritten && own.clone().any(|logged| logged.overwrite) {
                    changes.push(Change::Keep(name(), true, self.whole_place(engine, channel)?));
                } else {
                    changes.extend(own.map(|logged| Change::Keep(name(), false, logged.place.clone())));
                }
            }
        }
        Ok(changes)
    }

    fn whole_place(&self, engine: &Engine, channel: ChannelId) -> Result<Place, Error> {
        self.writer.value(channel, true, engine.state.cell(channel).peek()).map(Place::Here)
    }

    fn held_channels(engine: &Engine) -> impl Iterator<Item = ChannelId> {
        (0..engine.layout.channels.len()).filter(|&channel| is_stored(engine.layout, channel) && engine.holds(channel))
    }

    fn whole(&self, engine: &Engine) -> Result<Vec<Change>, Error> {
        let mut changes =
            Self::held_channels(engine).map(|channel| self.set(engine, channel)).collect::<Result<Vec<_>, _>>()?;
        let kept = self.writer.writes(engine.added.as_deref().unwrap_or_default())?;
        changes.extend(
            kept.into_iter().map(|write| Change::Keep(write.channel, write.overwrite, Place::Here(write.value))),
        );
        Ok(changes)
    }

    /// Gives the checkpoint the whole state if most of what loading it would read is out of date. A state that
    /// only grows never is, and is measured at ever longer intervals.
    #[cold]
    fn compact(&self, engine: &Engine, next: &mut Checkpoint) {
        let size = |channel: ChannelId| {
            let value = engine.state.cell(channel).peek()?;
            pack::size(engine.layout.channels[channel].value, value, self.writer.max_bytes).ok()
        };
        let size = Self::held_channels(engine).map(size).sum::<Option<usize>>().map(|size| size as u64);
        next.head.threshold = SLACK * size.unwrap_or(next.head.weight) + FLOOR;
        if size.is_some_and(|size| next.head.weight > (SLACK - 1) * size) {
            if let Ok(changes) = self.whole(engine) {
                (next.changes, next.base, next.head.from) = (changes, None, next.head.seq());
                next.head.weight = next.weigh() as u64;
            }
            next.head.threshold = next.head.threshold.max(2 * next.head.weight);
        }
    }

    /// Drops what is held back, for a subgraph that finished and will not be asked again.
    pub(crate) fn forget(&mut self) {
        self.held = Default::default();
    }
}

pub(super) fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_micros() as u64)
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let (checkpoint, notes) = std::mem::take(&mut self.held);
        let checkpoint = checkpoint.map(|checkpoint| checkpoint.record(&self.namespace));
        checkpoint.into_iter().chain(notes).for_each(|record| self.journal.push(record));
    }
}
