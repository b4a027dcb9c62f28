//! Threads that last as long as the process.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use crate::checkpoint::{Claim, Commit, Query, Record, Saver, SaverError, ThreadFilter, ThreadInfo, ThreadStatus};

/// A saver in memory. Its clones share their threads.
#[derive(Clone, Debug, Default)]
pub struct MemorySaver(Arc<Mutex<Threads>>);

#[derive(Debug, Default)]
struct Threads {
    by_id: BTreeMap<String, Thread>,
    claims: u64,
}

#[derive(Debug)]
struct Thread {
    info: ThreadInfo,
    token: Option<u64>,
    head: u64,
    /// Each namespace's records, in order of `seq`.
    logs: BTreeMap<String, Vec<Record>>,
}

impl MemorySaver {
    /// A saver with no threads.
    pub fn new() -> Self {
        Self::default()
    }

    fn lock(&self) -> MutexGuard<'_, Threads> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Threads {
    fn owned(&mut self, thread: &str, token: u64) -> Result<&mut Thread, SaverError> {
        self.by_id.get_mut(thread).filter(|thread| thread.token == Some(token)).ok_or(SaverError::ClaimLost)
    }
}

impl Thread {
    fn new(id: &str, now: SystemTime) -> Self {
        let (status, metadata) = (ThreadStatus::Running, BTreeMap::new());
        let info = ThreadInfo { id: id.to_owned(), status, metadata, created_at: now, updated_at: now };
        Thread { info, token: None, head: 0, logs: BTreeMap::new() }
    }

    fn insert(&mut self, record: Record) {
        match self.logs.get_mut(&record.namespace) {
            Some(log) if log.last().is_none_or(|last| last.seq < record.seq) => log.push(record),
            Some(log) => log.insert(log.partition_point(|other| other.seq < record.seq), record),
            None => drop(self.logs.insert(record.namespace.clone(), vec![record])),
        }
    }
}

fn select<'a>(log: &'a [Record], query: &Query<'_>, found: &mut Vec<&'a Record>) {
    let log = &log[..log.partition_point(|record| record.seq <= *query.seqs.end())];
    let log = &log[log.partition_point(|record| record.seq < *query.seqs.start())..];
    let matching = log.iter().filter(|record| query.matches(record));
    let limit = query.limit.unwrap_or(usize::MAX);
    if query.newest_first { found.extend(matching.rev().take(limit)) } else { found.extend(matching.take(limit)) }
}

impl Saver for MemorySaver {
    fn claim(&self, thread: &str, create: bool) -> Result<Claim, SaverError> {
        let threads = &mut *self.lock();
        let previous = threads.by_id.get(thread).map(|thread| thread.info.status);
        match previous {
            Some(ThreadStatus::Running) => return Err(SaverError::Busy),
            None if !create => return Err(SaverError::UnknownThread),
            _ => {}
        }
        let now = SystemTime::now();
        let thread = threads.by_id.entry(thread.to_owned()).or_insert_with(|| Thread::new(thread, now));
        threads.claims += 1;
        thread.token = Some(threads.claims);
        thread.info.status = ThreadStatus::Running;
        thread.info.updated_at = now;
        Ok(Claim { token: threads.claims, head: thread.head, previous })
    }

    fn commit(&self, thread: &str, commit: Commit) -> Result<(), SaverError> {
        let mut threads = self.lock();
        let thread = threads.owned(thread, commit.token)?;
        if thread.head != commit.expected_head {
            return Err(SaverError::ClaimLost);
        }
        if !commit.remove.is_empty() {
            let mut remove = commit.remove;
            remove.sort_by_key(|range| *range.start());
            // With the greatest end so far beside each start, one search tells whether any range holds a number.
            let reach = remove.iter().scan(0, |end, range| {
                *end = (*end).max(*range.end());
                Some((*range.start(), *end))
            });
            let reach: Vec<_> = reach.collect();
            let removed = |seq| reach[..reach.partition_point(|r| r.0 <= seq)].last().is_some_and(|r| seq <= r.1);
            thread.logs.retain(|_, log| {
                log.retain(|record| !removed(record.seq));
                !log.is_empty()
            });
        }
        for record in commit.records {
            thread.insert(record);
        }
        thread.head = commit.head;
        if !commit.metadata.is_empty() {
            thread.info.metadata.extend(commit.metadata);
        }
        thread.info.updated_at = SystemTime::now();
        if let Some(status) = commit.release {
            thread.token = None;
            thread.info.status = status;
        }
        Ok(())
    }

    fn abandon(&self, thread: &str, token: u64) {
        if let Ok(thread) = self.lock().owned(thread, token) {
            thread.token = None;
            thread.info.status = ThreadStatus::Crashed;
        }
    }

    fn read(&self, thread: &str, query: &Query<'_>) -> Result<Vec<Record>, SaverError> {
        let threads = self.lock();
        let Some(thread) = threads.by_id.get(thread) else { return Ok(Vec::new()) };
        let mut found = Vec::new();
        if let Some(namespace) = query.namespace {
            select(thread.logs.get(namespace).map_or(&[], Vec::as_slice), query, &mut found);
        } else {
            thread.logs.values().for_each(|log| select(log, query, &mut found));
            found.sort_by_key(|record| if query.newest_first { !record.seq } else { record.seq });
            found.truncate(query.limit.unwrap_or(usize::MAX));
        }
        Ok(found.into_iter().cloned().collect())
    }

    fn thread(&self, thread: &str) -> Result<Option<ThreadInfo>, SaverError> {
        Ok(self.lock().by_id.get(thread).map(|thread| thread.info.clone()))
    }

    fn threads(&self, filter: &ThreadFilter) -> Result<Vec<ThreadInfo>, SaverError> {
        let threads = self.lock();
        let from = threads.by_id.range(filter.after.clone().unwrap_or_default()..);
        let matching = from.map(|(_, thread)| &thread.info).filter(|info| filter.matches(info));
        Ok(matching.take(filter.limit.unwrap_or(usize::MAX)).cloned().collect())
    }

    fn delete(&self, thread: &str, token: u64) -> Result<(), SaverError> {
        let mut threads = self.lock();
        threads.owned(thread, token)?;
        threads.by_id.remove(thread);
        Ok(())
    }

    fn share(&self, thread: &str, token: u64, _: Duration) -> Result<u64, SaverError> {
        Ok(self.lock().owned(thread, token)?.head)
    }

    fn blocks(&self) -> bool {
        false
    }
}
