//! Work on a thread's records that needs no graph: going back to an earlier moment, copying and pruning.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::reader::{Reader, is_per_thread};
use super::record::{Checkpoint, Head, Note, Planned, Rewind, Source, TaskKey, open};
use super::recorder::FORK_WEIGHT;
use super::{Journal, MAX_SEQ, Query, Record, RecordKind};
use crate::error::Error;

/// How many records are read at a time.
const PAGE: usize = 1024;

/// What [`branch`] does with the subgraph whose checkpoint was addressed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Addressed<'a> {
    /// The same as with every level.
    Kept,
    /// Its step starts with new tasks.
    Anew(&'a str),
    /// The caller forks it.
    Skipped(&'a str),
}

/// Forks every level of the run as it stood at `moment`, with its finished tasks, questions and answers, so that
/// going on from the latest checkpoints goes on from there.
pub(crate) fn branch(journal: &Arc<Journal>, moment: u64, addressed: Addressed<'_>) -> Result<(), Error> {
    let reader = Reader::Claimed(journal.clone());
    let root = reader.latest("", moment)?.map_or(0, |root| root.head.seq());
    let mut levels = Levels::new();
    for record in reader.read(&Query { seqs: root..=moment.min(MAX_SEQ), ..Query::ALL })? {
        if record.kind == RecordKind::Checkpoint {
            levels.insert(record.namespace.clone(), (open(&record)?, Vec::new()));
        } else if let Some((_, notes)) = levels.get_mut(&record.namespace) {
            notes.push(open(&record)?);
            if matches!(notes.last(), Some(Note::Restart)) {
                levels.retain(|namespace, _| namespace.is_empty());
            }
        }
    }
    if let Addressed::Anew(inner) | Addressed::Skipped(inner) = addressed {
        let outermost = inner.split('|').next().unwrap_or(inner);
        if !ran_in_step(&levels, outermost) {
            let checkpoint = format!("for the step that ran `{outermost}` then");
            return Err(Error::UnknownCheckpoint { thread: reader.thread().to_owned(), checkpoint });
        }
    }
    levels.retain(|namespace, _| addressed != Addressed::Skipped(namespace));
    for (namespace, (old, notes)) in levels {
        let (id, base) = (journal.new_id(), Some(old.head.seq()));
        let head = Head {
            id,
            parent: Some(old.head.id),
            step: old.head.step + 1,
            source: Source::Fork,
            time: super::recorder::now(),
            seed: (addressed != Addressed::Anew(&namespace)).then(|| old.head.seed()),
            rewind: namespace.is_empty().then_some(Rewind { through: root, since: id.seq() }),
            from: id.seq(),
            weight: old.head.weight + FORK_WEIGHT,
            ..old.head
        };
        journal.push(Checkpoint { head, base, changes: Vec::new(), plan: old.plan }.record(&namespace));
        for note in notes.into_iter().filter(|note| !matches!(note, Note::Receipt(_))) {
            journal.note(&namespace, note);
        }
    }
    Ok(())
}

/// The checkpoint of each namespace at one moment, with its notes so far.
type Levels = BTreeMap<String, (Checkpoint, Vec<Note>)>;

/// Whether the root's step is the one that ran a subgraph. A subgraph's memory outlives the root's checkpoints that
/// are pruned, or that `exit` durability never stored.
fn ran_in_step(levels: &Levels, namespace: &str) -> bool {
    let (Some((root, _)), Some((inner, _))) = (levels.get(""), levels.get(namespace)) else { return false };
    // A command can start it too, and that is not in the plan.
    let commanded = TaskKey { node: namespace.to_owned().into(), send: None };
    let mut tasks = root.plan.tasks.iter().map(Planned::key).chain([commanded]);
    !is_per_thread(namespace) || tasks.any(|task| inner.head.owner == Some(root.head.task_id(&task)))
}

fn for_each_page(
    reader: &Reader,
    query: &Query<'_>,
    mut take: impl FnMut(Vec<Record>) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut from = *query.seqs.start();
    loop {
        let page = reader.read(&Query { seqs: from..=*query.seqs.end(), limit: Some(PAGE), ..*query })?;
        let Some(last) = page.last() else { return Ok(()) };
        from = last.seq + 1;
        take(page)?;
    }
}

/// Queues every record of one thread for another, which has none.
pub(crate) fn copy(from: &Reader, to: &Journal) -> Result<(), Error> {
    for_each_page(from, &Query::ALL, |page| {
        for record in page {
            to.reserve_through(record.seq);
            to.push(record);
        }
        Ok(())
    })
}

/// Queues the removal of all but the root's latest `keep` checkpoints and what they need, and counts the removed.
pub(crate) fn prune(journal: &Arc<Journal>, keep: usize) -> Result<usize, Error> {
    let reader = Reader::Claimed(journal.clone());
    let roots = reader.checkpoints("", MAX_SEQ, keep)?;
    let Some(cut) = roots.last().map(|oldest| oldest.head.seq()) else { return Ok(0) };

    let (mut remembering, mut kept, mut removed) = (BTreeSet::new(), BTreeMap::new(), 0);
    for_each_page(&reader, &Query { kind: Some(RecordKind::Checkpoint), ..Query::ALL }, |page| {
        for record in page {
            if record.seq >= cut {
                kept.insert(record.seq, record);
                continue;
            }
            removed += 1;
            if is_per_thread(&record.namespace) {
                remembering.insert(record.namespace);
            }
        }
        Ok(())
    })?;
    // Before the cut, a subgraph with memory per thread keeps its last checkpoint on each branch that stays.
    let branches: BTreeSet<_> = roots.iter().map(|root| root.head.rewind).collect();
    // The checkpoints that a branch went back to are about to go, so a note in each one's place says where it led.
    let mut remembered = BTreeMap::<u64, BTreeSet<u64>>::new();
    for rewind in branches {
        let mut from_before = BTreeSet::new();
        for namespace in &remembering {
            let Some(last) = reader.latest_on_branch(namespace, cut - 1, rewind)? else { continue };
            let seq = last.head.seq();
            from_before.extend(rewind.filter(|back| seq < back.since).map(|_| seq));
            removed -= usize::from(kept.insert(seq, last.record(namespace)).is_none());
        }
        if let Some(back) = rewind.filter(|back| back.through < cut && !remembering.is_empty()) {
            remembered.entry(back.through).or_default().append(&mut from_before);
        }
    }

    let mut rewritten = Vec::new();
    for record in kept.values() {
        let mut checkpoint: Checkpoint = open(record)?;
        let orphaned = checkpoint.head.parent.is_some_and(|parent| !kept.contains_key(&parent.seq()));
        let uprooted = checkpoint.base.is_some_and(|base| base < cut);
        if uprooted {
            let window = reader.window(&record.namespace, checkpoint.head.from..=record.seq)?;
            checkpoint.changes = reader.fold(&record.namespace, &window, &checkpoint, None)?.into_changes();
            (checkpoint.base, checkpoint.head.from) = (None, record.seq);
        }
        checkpoint.head.parent.take_if(|_| orphaned);
        if uprooted || orphaned || record.seq < cut {
            rewritten.push(checkpoint.record(&record.namespace));
        }
    }
    journal.remove(rewritten.iter().map(|record| record.seq..=record.seq).chain([0..=cut - 1]));
    let notes = remembered.into_iter().map(|(seq, seqs)| Note::Remembered(seqs.into_iter().collect()).record(seq, ""));
    rewritten.into_iter().chain(notes).for_each(|record| journal.push(record));
    Ok(removed)
}
