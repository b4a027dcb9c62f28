//! Work on a thread's records that needs no graph: going back to an earlier moment, copying and pruning.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::reader::Reader;
use super::record::{Checkpoint, Head, Note, Source, open};
use super::recorder::FORK_WEIGHT;
use super::{Journal, MAX_SEQ, Query, Record, RecordKind};
use crate::error::Error;

/// How many records are read at a time.
const PAGE: usize = 1024;

/// Forks every level of the run as it stood at `moment`, with its finished tasks, questions and answers, so that
/// going on from the latest checkpoints goes on from there. The level in `anew` starts its step with new tasks.
pub(crate) fn branch(journal: &Arc<Journal>, moment: u64, anew: Option<&str>) -> Result<(), Error> {
    let reader = Reader::Claimed(journal.clone());
    let root = reader.latest("", moment)?.map_or(0, |root| root.head.seq());
    let mut levels: BTreeMap<String, (Checkpoint, Vec<Record>)> = BTreeMap::new();
    for record in reader.read(&Query { seqs: root..=moment.min(MAX_SEQ), ..Query::ALL })? {
        if record.kind == RecordKind::Checkpoint {
            levels.insert(record.namespace.clone(), (open(&record)?, Vec::new()));
        } else if let Some((_, notes)) = levels.get_mut(&record.namespace) {
            notes.push(record);
        }
    }
    for (namespace, (old, notes)) in levels {
        let (id, base) = (journal.new_id(), Some(old.head.seq()));
        let head = Head {
            id,
            parent: Some(old.head.id),
            step: old.head.step + 1,
            source: Source::Fork,
            time: super::recorder::now(),
            seed: (anew != Some(&namespace)).then(|| old.head.seed()),
            from: id.seq(),
            weight: old.head.weight + FORK_WEIGHT,
            ..old.head
        };
        journal.push(Checkpoint { head, base, changes: Vec::new(), plan: old.plan }.record(&namespace));
        for note in &notes {
            journal.note(&namespace, &open::<Note>(note)?);
        }
    }
    Ok(())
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
    let Some(cut) = reader.checkpoints("", MAX_SEQ, keep)?.last().map(|oldest| oldest.head.seq()) else { return Ok(0) };

    // Before the cut, only the last checkpoint of each subgraph with memory per thread is still wanted.
    let (mut remembered, mut kept, mut removed) = (BTreeMap::new(), Vec::new(), 0);
    for_each_page(&reader, &Query { kind: Some(RecordKind::Checkpoint), ..Query::ALL }, |page| {
        for record in page {
            if record.seq >= cut {
                kept.push(record);
            } else if record.namespace.is_empty() || record.namespace.contains(':') {
                removed += 1;
            } else {
                removed += usize::from(remembered.insert(record.namespace.clone(), record).is_some());
            }
        }
        Ok(())
    })?;
    kept.extend(remembered.into_values());

    let survivors: BTreeSet<u64> = kept.iter().map(|record| record.seq).collect();
    let mut rewritten = Vec::new();
    for record in &kept {
        let mut checkpoint: Checkpoint = open(record)?;
        let orphaned = checkpoint.head.parent.is_some_and(|parent| !survivors.contains(&parent.seq()));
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
    rewritten.into_iter().for_each(|record| journal.push(record));
    Ok(removed)
}
