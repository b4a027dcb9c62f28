//! A claimed thread: records wait here, from every level of a run, and go to the saver in groups.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use super::record::Note;
use super::{Claim, Commit, MAX_SEQ, Metadata, Query, Record, RecordKind, Saver, SaverError, ThreadStatus};
use crate::engine::{CheckpointId, nonce};
use crate::error::{Error, contain};
use crate::{lock, observe};

/// When a run's checkpoints reach the saver.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Durability {
    /// Each step is stored before the next starts. After a crash, only the tasks in flight run again.
    #[default]
    Sync,
    /// Steps are stored in groups while the run goes on. After a crash, up to 64 of them run again.
    Async,
    /// One checkpoint is stored when the call stops. After a crash, the whole call runs again.
    Exit,
}

/// How many checkpoints `async` durability may be ahead of the saver.
const MAX_LAG: u64 = 64;

pub(crate) struct Journal {
    saver: Arc<dyn Saver>,
    pub(crate) thread: Arc<str>,
    pub(crate) durability: Durability,
    /// Whether its records only make sense together, so that dropping it takes them back.
    pub(crate) is_atomic: bool,
    token: u64,
    /// The head when the thread was claimed.
    first: u64,
    previous: Option<ThreadStatus>,
    nonce: u64,
    reserved: AtomicU64,
    queue: Mutex<Queue>,
    /// The saver's head, or nothing once the claim is released. It is held for the length of a commit.
    head: Mutex<Option<u64>>,
    /// For a task of a remote run, where its records go.
    #[cfg(feature = "tokio")]
    lane: Option<Box<super::lane::Lane>>,
}

#[derive(Default)]
struct Queue {
    next: Commit,
    pushed: Count,
    stored: Count,
    /// How far a background flush has got. It goes on until the queue is empty.
    drain: Option<Drain>,
    /// Whether the claim is being given up, or has been.
    closing: bool,
    failure: Option<SaverError>,
    waiting: Vec<Waker>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Drain {
    /// It waits for a thread of a pool.
    Queued,
    Running,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Count {
    records: u64,
    checkpoints: u64,
}

/// Calls the saver, and takes its panic as a failure.
fn guarded<T>(call: impl FnOnce() -> Result<T, SaverError>) -> Result<T, SaverError> {
    contain(call).unwrap_or_else(|message| Err(SaverError::backend(format!("it panicked: {message}"))))
}

impl Journal {
    pub(crate) fn claim(
        saver: Arc<dyn Saver>,
        thread: Arc<str>,
        create: bool,
        durability: Durability,
    ) -> Result<Self, Error> {
        let claim = guarded(|| saver.claim(&thread, create)).map_err(|error| Error::of_saver(error, &thread))?;
        Ok(Self::under(saver, thread, claim, durability))
    }

    fn under(saver: Arc<dyn Saver>, thread: Arc<str>, claim: Claim, durability: Durability) -> Self {
        Journal {
            saver,
            thread,
            durability,
            is_atomic: false,
            token: claim.token,
            first: claim.head,
            previous: claim.previous,
            nonce: nonce(),
            reserved: AtomicU64::new(claim.head),
            queue: Mutex::default(),
            head: Mutex::new(Some(claim.head)),
            #[cfg(feature = "tokio")]
            lane: None,
        }
    }

    /// Under a claim that others share, and that dropping it leaves alone. Without a lane, it commits once.
    #[cfg(feature = "tokio")]
    pub(crate) fn shared(
        saver: Arc<dyn Saver>,
        thread: Arc<str>,
        (token, head): (u64, u64),
        lane: Option<super::lane::Lane>,
    ) -> Arc<Self> {
        let mut journal = Self::under(saver, thread, Claim { token, head, previous: None }, Durability::Sync);
        (journal.is_atomic, journal.lane) = (lane.is_none(), lane.map(Box::new));
        lock(&journal.queue).closing = true;
        Arc::new(journal)
    }

    /// Stores the queue and leaves the claim to whoever knows its token.
    #[cfg(feature = "tokio")]
    pub(crate) fn share(&self) -> Result<(), SaverError> {
        self.flush()?;
        guarded(|| self.saver.share(&self.thread, self.token, super::lane::LEASE))?;
        lock(&self.queue).closing = true;
        Ok(())
    }

    #[cfg(feature = "tokio")]
    pub(crate) fn token(&self) -> u64 {
        self.token
    }

    /// Whether nothing is to be stored before the call ends.
    #[inline]
    pub(crate) fn waits_for_end(&self) -> bool {
        self.durability == Durability::Exit || self.is_atomic
    }

    pub(crate) fn blocks(&self) -> bool {
        self.saver.blocks()
    }

    /// The thread's status before the claim, unless the claim made it.
    pub(crate) fn previous(&self) -> Option<ThreadStatus> {
        self.previous
    }

    /// Whether the thread had no record when it was claimed.
    pub(crate) fn was_empty(&self) -> bool {
        self.first == 0
    }

    /// The next place in the thread. It may stay unused.
    pub(crate) fn reserve(&self) -> u64 {
        self.reserved.fetch_add(1, Relaxed) + 1
    }

    /// Keeps places up to `seq` for records that come with their own.
    pub(crate) fn reserve_through(&self, seq: u64) {
        self.reserved.fetch_max(seq, Relaxed);
    }

    pub(crate) fn new_id(&self) -> CheckpointId {
        CheckpointId::new(self.reserve(), self.nonce)
    }

    pub(crate) fn push(&self, record: Record) {
        let mut queue = lock(&self.queue);
        queue.pushed.records += 1;
        queue.pushed.checkpoints += u64::from(record.kind == RecordKind::Checkpoint);
        queue.next.records.push(record);
    }

    /// Pushes a note, and gives its place.
    pub(crate) fn note(&self, namespace: &str, note: Note) -> u64 {
        let seq = self.reserve();
        self.push(note.record(seq, namespace));
        seq
    }

    /// Takes records out of the thread, whether or not they have been stored.
    pub(crate) fn remove(&self, seqs: impl IntoIterator<Item = RangeInclusive<u64>>) {
        let mut queue = lock(&self.queue);
        for seqs in seqs {
            queue.next.records.retain(|record| !seqs.contains(&record.seq));
            queue.next.remove.push(seqs);
        }
    }

    pub(crate) fn label(&self, metadata: Metadata) {
        lock(&self.queue).next.metadata.extend(metadata);
    }

    /// Reads the thread as it will be once the queue is stored.
    pub(crate) fn read(&self, query: &Query<'_>) -> Result<Vec<Record>, SaverError> {
        let _no_commit_in_flight = lock(&self.head);
        let mut records = guarded(|| self.saver.read(&self.thread, query))?;
        let stored = records.len();
        records.extend(lock(&self.queue).next.records.iter().filter(|record| query.matches(record)).cloned());
        if records.len() > stored {
            records.sort_by_key(|record| if query.newest_first { !record.seq } else { record.seq });
            records.truncate(query.limit.unwrap_or(usize::MAX));
        }
        Ok(records)
    }

    /// Stores the queue in one transaction. After one failure nothing more is stored, so the thread has no holes.
    pub(crate) fn flush(&self) -> Result<(), SaverError> {
        self.commit(None)
    }

    /// The same, and with a status it gives the thread up.
    pub(crate) fn commit(&self, release: Option<ThreadStatus>) -> Result<(), SaverError> {
        let mut head = lock(&self.head);
        let (mut commit, pushed) = {
            let mut queue = lock(&self.queue);
            if let Some(failure) = &queue.failure {
                return Err(failure.clone());
            }
            (std::mem::take(&mut queue.next), queue.pushed)
        };
        let is_empty = commit.records.is_empty() && commit.remove.is_empty() && commit.metadata.is_empty();
        if is_empty && (release.is_none() || head.is_none()) {
            return Ok(());
        }
        commit.records.sort_by_key(|record| record.seq);
        let new_head = self.reserved.load(Relaxed);
        // A context can outlive its run. Whoever then waits for a record must be told, and not left waiting.
        let outcome = head.ok_or_else(|| SaverError::backend("the run has ended")).and_then(|expected_head| {
            let commit = Commit { token: self.token, expected_head, head: new_head, release, ..commit };
            observe::commit(!commit.records.is_empty(), || guarded(|| self.send(commit)))
        });
        let mut queue = lock(&self.queue);
        match &outcome {
            Ok(()) => (*head, queue.stored) = (release.is_none().then_some(new_head), pushed),
            Err(failure) => queue.failure = Some(failure.clone()),
        }
        queue.waiting.drain(..).for_each(Waker::wake);
        outcome
    }

    #[inline]
    fn send(&self, commit: Commit) -> Result<(), SaverError> {
        #[cfg(feature = "tokio")]
        if let Some(lane) = &self.lane {
            return lane.commit(&*self.saver, &self.thread, commit);
        }
        self.saver.commit(&self.thread, commit)
    }

    /// Whether the caller should now run [`drain`](Self::drain) in the background: in a pool, or else on a new thread.
    ///
    /// A blocking caller does not count on a drain that is queued, since it may hold the pool's last thread itself.
    pub(crate) fn wants_drain(&self, in_pool: bool) -> bool {
        let (mut queue, offered) = (lock(&self.queue), Some(if in_pool { Drain::Queued } else { Drain::Running }));
        let wants = !queue.next.records.is_empty() && queue.drain < offered;
        if wants {
            queue.drain = offered;
        }
        wants
    }

    pub(crate) fn drain(&self) {
        lock(&self.queue).drain = Some(Drain::Running);
        loop {
            let failed = self.flush().is_err();
            let mut queue = lock(&self.queue);
            if failed || queue.next.records.is_empty() {
                queue.drain = None;
                return;
            }
        }
    }

    /// What has been pushed so far.
    pub(crate) fn pushed(&self) -> Count {
        lock(&self.queue).pushed
    }

    /// Ready once the saver has as much of `pushed` as the durability asks for.
    pub(crate) fn poll_stored(&self, pushed: Count, waker: &Waker) -> Poll<Result<(), SaverError>> {
        let mut queue = lock(&self.queue);
        if let Some(failure) = &queue.failure {
            return Poll::Ready(Err(failure.clone()));
        }
        let may_lag = self.durability == Durability::Async && pushed.checkpoints < queue.stored.checkpoints + MAX_LAG;
        if may_lag || queue.stored.records >= pushed.records {
            return Poll::Ready(Ok(()));
        }
        queue.waiting.push(waker.clone());
        Poll::Pending
    }

    /// Stores the queue and gives the thread up. If that fails, the thread shows as failed or crashed.
    pub(crate) fn release(&self, status: ThreadStatus) -> Result<(), SaverError> {
        lock(&self.queue).closing = true;
        let outcome = self.commit(Some(status));
        if let Some(head) = lock(&self.head).take() {
            let release = Some(ThreadStatus::Failed);
            let bare = Commit { token: self.token, expected_head: head, head, release, ..Commit::default() };
            if guarded(|| self.saver.commit(&self.thread, bare)).is_err() {
                let _ = contain(|| self.saver.abandon(&self.thread, self.token));
            }
        }
        outcome
    }

    /// Stores the queue and gives the thread up in the status that it had.
    pub(crate) fn release_as_it_was(&self) -> Result<(), SaverError> {
        self.release(self.previous.unwrap_or(ThreadStatus::Done))
    }

    /// Gives the thread up as it was before the claim.
    pub(crate) fn roll_back(&self) -> Result<(), SaverError> {
        if self.previous.is_none() {
            return self.delete();
        }
        lock(&self.queue).next = Commit::default();
        if self.reserved.load(Relaxed) > self.first {
            self.remove([self.first + 1..=MAX_SEQ]);
        }
        self.release_as_it_was()
    }

    /// Whether its owner has yet to give the thread up. This never waits for the saver.
    pub(super) fn is_open(&self) -> bool {
        !lock(&self.queue).closing
    }

    /// Gives up the thread of a call that was dropped or `panicked`. It keeps what the call had finished.
    pub(super) fn wind_up(&self, panicked: bool) {
        if !self.is_open() {
            return;
        }
        let _ = match self.pushed().records {
            records if records == 0 || self.is_atomic => self.roll_back(),
            _ if panicked => self.release(ThreadStatus::Failed),
            _ => self.release(ThreadStatus::Paused),
        };
    }

    pub(crate) fn delete(&self) -> Result<(), SaverError> {
        lock(&self.queue).closing = true;
        if lock(&self.head).take().is_none() {
            return Ok(());
        }
        guarded(|| self.saver.delete(&self.thread, self.token)).inspect_err(|_| {
            let _ = contain(|| self.saver.abandon(&self.thread, self.token));
        })
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.wind_up(std::thread::panicking());
    }
}
