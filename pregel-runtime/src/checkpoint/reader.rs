//! Finds checkpoints in a thread, and follows one's bases back to the changes that make up its values.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::record::{Blob, Change, Checkpoint, Name, Note, Place, Rewind, StoredWrite, corrupt, open};
use super::{Journal, MAX_SEQ, Query, Record, RecordKind, Saver};
use crate::engine::CheckpointId;
use crate::error::Error;

/// A thread to read, claimed or not.
#[derive(Clone)]
pub(crate) enum Reader {
    Claimed(Arc<Journal>),
    Open(Arc<dyn Saver>, Arc<str>),
    /// As it was when the record at this place was its last.
    #[cfg(feature = "tokio")]
    Through(Arc<dyn Saver>, Arc<str>, u64),
}

/// The records of one namespace in one range, which hold all of them.
pub(crate) struct Window {
    seqs: RangeInclusive<u64>,
    records: Vec<Record>,
}

/// What is left of a run of changes once those that later ones replace are dropped.
#[derive(Default)]
pub(crate) struct Folded {
    /// For each channel: whether it starts over, from a value or from empty, and the writes since.
    pub(crate) channels: HashMap<Name, (Option<Option<Blob>>, Vec<Blob>)>,
    /// Whether the kept writes start over, and those since.
    pub(crate) kept: (bool, Vec<StoredWrite>),
    /// Whether it applies to the defaults, and not to the checkpoint that was asked to stop at.
    pub(crate) is_whole: bool,
}

/// Whether a stored namespace is that of a subgraph whose memory lasts as long as the thread.
pub(crate) fn is_per_thread(namespace: &str) -> bool {
    !namespace.is_empty() && !namespace.contains(':')
}

impl Reader {
    pub(crate) fn thread(&self) -> &str {
        match self {
            Self::Claimed(journal) => &journal.thread,
            Self::Open(_, thread) => thread,
            #[cfg(feature = "tokio")]
            Self::Through(_, thread, _) => thread,
        }
    }

    pub(crate) fn read(&self, query: &Query<'_>) -> Result<Vec<Record>, Error> {
        Ok(match self {
            Self::Claimed(journal) => journal.read(query),
            Self::Open(saver, thread) => saver.read(thread, query),
            #[cfg(feature = "tokio")]
            Self::Through(saver, thread, end) => {
                saver.read(thread, &Query { seqs: *query.seqs.start()..=*query.seqs.end().min(end), ..*query })
            }
        }?)
    }

    /// Up to `limit` of a namespace's checkpoints at or before `through`, newest first.
    pub(crate) fn checkpoints(&self, namespace: &str, through: u64, limit: usize) -> Result<Vec<Checkpoint>, Error> {
        let (namespace, kind) = (Some(namespace), Some(RecordKind::Checkpoint));
        let query = Query { namespace, kind, seqs: 0..=through.min(MAX_SEQ), newest_first: true, limit: Some(limit) };
        self.read(&query)?.iter().map(open).collect()
    }

    pub(crate) fn latest(&self, namespace: &str, through: u64) -> Result<Option<Checkpoint>, Error> {
        Ok(self.checkpoints(namespace, through, 1)?.pop())
    }

    /// A subgraph's latest checkpoint at or before `through`, among those of the branch that has this `rewind`.
    pub(crate) fn latest_on_branch(
        &self,
        namespace: &str,
        mut through: u64,
        mut rewind: Option<Rewind>,
    ) -> Result<Option<Checkpoint>, Error> {
        let mut remembered = None::<Vec<u64>>;
        loop {
            let Some(found) = self.latest(namespace, through)? else { return Ok(None) };
            let seq = found.head.seq();
            if remembered.as_ref().is_some_and(|remembered| !remembered.contains(&seq)) {
                let Some(before) = seq.checked_sub(1) else { return Ok(None) };
                through = before;
                continue;
            }
            let Some(back) = rewind.take().filter(|back| seq < back.since) else { return Ok(Some(found)) };
            through = through.min(back.through);
            let seqs = back.through..=back.through.min(MAX_SEQ);
            match self.read(&Query { namespace: Some(""), seqs, ..Query::ALL })?.first() {
                Some(root) if root.kind == RecordKind::Checkpoint => {
                    rewind = open::<Checkpoint>(root)?.head.rewind.filter(|earlier| earlier.through < back.through);
                }
                Some(pruned) => match open(pruned)? {
                    Note::Remembered(seqs) => remembered = Some(seqs),
                    _ => return Err(corrupt(pruned.seq, "a branch goes back to it, and it is no checkpoint")),
                },
                None => {}
            }
        }
    }

    /// A checkpoint of any namespace, with that namespace.
    pub(crate) fn find(&self, id: CheckpointId) -> Result<(String, Checkpoint), Error> {
        let seqs = id.seq()..=id.seq().min(MAX_SEQ);
        let record = self.read(&Query { kind: Some(RecordKind::Checkpoint), seqs, ..Query::ALL })?.pop();
        let found =
            record.map(|record| open::<Checkpoint>(&record).map(|found| (record.namespace, found))).transpose()?;
        found.filter(|(_, found)| found.head.id == id).ok_or_else(|| self.unknown(id))
    }

    /// The checkpoint of this namespace with this id, or else its latest.
    pub(crate) fn addressed(&self, namespace: &str, id: Option<CheckpointId>) -> Result<Option<Checkpoint>, Error> {
        let Some(id) = id else {
            let root = if is_per_thread(namespace) { self.latest("", MAX_SEQ)? } else { None };
            return self.latest_on_branch(namespace, MAX_SEQ, root.and_then(|root| root.head.rewind));
        };
        let (found_in, found) = self.find(id)?;
        if found_in == namespace { Ok(Some(found)) } else { Err(self.unknown(id)) }
    }

    pub(crate) fn unknown(&self, id: CheckpointId) -> Error {
        Error::UnknownCheckpoint { thread: self.thread().to_owned(), checkpoint: id.to_string() }
    }

    /// The last place that belongs to the step after the checkpoint at `seq`: the maximum, if that is the latest.
    pub(crate) fn step_end(&self, namespace: &str, seq: u64) -> Result<u64, Error> {
        let (namespace, kind) = (Some(namespace), Some(RecordKind::Checkpoint));
        let next =
            self.read(&Query { namespace, kind, seqs: seq + 1..=MAX_SEQ, newest_first: false, limit: Some(1) })?;
        Ok(next.first().map_or(MAX_SEQ, |record| record.seq - 1))
    }

    pub(crate) fn window(&self, namespace: &str, seqs: RangeInclusive<u64>) -> Result<Window, Error> {
        let records = self.read(&Query { namespace: Some(namespace), seqs: seqs.clone(), ..Query::ALL })?;
        Ok(Window { seqs, records })
    }

    /// The changes up to `checkpoint`, from the checkpoint at `known` if that is one of its bases.
    pub(crate) fn fold(
        &self,
        namespace: &str,
        window: &Window,
        checkpoint: &Checkpoint,
        known: Option<u64>,
    ) -> Result<Folded, Error> {
        // Newest first, so a channel is settled by the first whole value that is met, and older bytes are not read.
        let mut folded = Folded::default();
        if known == Some(checkpoint.head.seq()) {
            return Ok(folded);
        }
        let (mut older, mut own) = (None::<Checkpoint>, None::<Window>);
        loop {
            let current = older.as_ref().unwrap_or(checkpoint);
            let Some(base) = current.base else {
                folded.take(current, window)?;
                folded.is_whole = true;
                return Ok(folded.in_order());
            };
            if base >= current.head.seq() {
                return Err(corrupt(current.head.seq(), "its base comes after it"));
            }
            let is_run = current.head.from <= base;
            let needed = base..=if is_run { current.head.seq() } else { base };
            if !window.covers(&needed) && !own.as_ref().is_some_and(|own| own.covers(&needed)) {
                let from = if is_run && known != Some(base) { current.head.from } else { base };
                own = Some(self.window(namespace, from..=*needed.end())?);
            }
            let source = own.as_ref().filter(|_| !window.covers(&needed)).unwrap_or(window);
            folded.take(current, source)?;
            if known == Some(base) {
                return Ok(folded.in_order());
            }
            older = Some(open(source.get(base)?)?);
        }
    }
}

impl Window {
    fn covers(&self, seqs: &RangeInclusive<u64>) -> bool {
        self.seqs.contains(seqs.start()) && self.seqs.contains(seqs.end())
    }

    fn get(&self, seq: u64) -> Result<&Record, Error> {
        let found = self.records.binary_search_by_key(&seq, |record| record.seq);
        found.map(|place| &self.records[place]).map_err(|_| corrupt(seq, "it is missing"))
    }

    /// Whether it holds this very checkpoint, and not one that has taken its place.
    pub(super) fn has(&self, id: CheckpointId) -> bool {
        let record = self.get(id.seq()).ok().filter(|record| record.kind == RecordKind::Checkpoint);
        record.is_some_and(|record| open::<Checkpoint>(record).is_ok_and(|found| found.head.id == id))
    }

    /// The notes of the step after the checkpoint at `seq`, and whether that is the namespace's latest.
    pub(crate) fn notes(&self, seq: u64) -> Result<(Vec<(u64, Note)>, bool), Error> {
        let later = &self.records[self.records.partition_point(|record| record.seq <= seq)..];
        let end = later.iter().position(|record| record.kind == RecordKind::Checkpoint);
        let notes = later[..end.unwrap_or(later.len())].iter().map(|record| Ok((record.seq, open(record)?)));
        Ok((notes.collect::<Result<_, Error>>()?, end.is_none() && *self.seqs.end() == MAX_SEQ))
    }

    /// The writes that places in the record at `seq` refer to.
    fn writes(&self, seq: u64) -> Result<Vec<StoredWrite>, Error> {
        let record = self.get(seq)?;
        if record.kind == RecordKind::Checkpoint {
            return Ok(open::<Checkpoint>(record)?.plan.input.writes);
        }
        match open(record)? {
            Note::Done(_, stored) | Note::Command(stored) => Ok(stored.writes),
            _ => Err(corrupt(seq, "it holds no writes")),
        }
    }
}

impl Folded {
    /// Takes the changes of a checkpoint that is older than all taken so far.
    fn take(&mut self, checkpoint: &Checkpoint, window: &Window) -> Result<(), Error> {
        let mut opened: HashMap<u64, Vec<StoredWrite>> = HashMap::new();
        let mut fetch = |place: &Place| match *place {
            Place::Here(ref blob) => Ok(blob.clone()),
            Place::In(seq, position) => {
                let writes = match opened.entry(seq) {
                    std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
                    std::collections::hash_map::Entry::Vacant(new) => new.insert(window.writes(seq)?),
                };
                let write = writes.get(position as usize).ok_or_else(|| corrupt(seq, "it lacks a write"))?;
                Ok::<_, Error>(write.value.clone())
            }
        };
        for change in checkpoint.changes.iter().rev() {
            match change {
                Change::Forget => self.kept.0 = true,
                Change::Keep(..) if self.kept.0 => {}
                Change::Keep(channel, overwrite, place) => {
                    self.kept.1.push(StoredWrite {
                        channel: channel.clone(),
                        overwrite: *overwrite,
                        value: fetch(place)?,
                    });
                }
                Change::Set(channel, _) | Change::Add(channel, _) | Change::Clear(channel) => {
                    if !self.channels.contains_key(channel) {
                        self.channels.insert(channel.clone(), Default::default());
                    }
                    let Some((start @ None, writes)) = self.channels.get_mut(channel) else { continue };
                    match change {
                        Change::Set(_, place) => *start = Some(Some(fetch(place)?)),
                        Change::Add(_, place) => writes.push(fetch(place)?),
                        _ => *start = Some(None),
                    }
                }
            }
        }
        Ok(())
    }

    fn in_order(mut self) -> Self {
        self.channels.values_mut().for_each(|(_, writes)| writes.reverse());
        self.kept.1.reverse();
        self
    }

    /// The same as changes that point nowhere else.
    pub(crate) fn into_changes(self) -> Vec<Change> {
        let mut changes = Vec::new();
        for (channel, (start, writes)) in self.channels {
            changes.extend(start.map(|start| match start {
                Some(value) => Change::Set(channel.clone(), Place::Here(value)),
                None => Change::Clear(channel.clone()),
            }));
            changes.extend(writes.into_iter().map(|write| Change::Add(channel.clone(), Place::Here(write))));
        }
        changes.extend(
            self.kept.1.into_iter().map(|write| Change::Keep(write.channel, write.overwrite, Place::Here(write.value))),
        );
        changes
    }
}
