//! How several processes add to one thread under one claim.
//!
//! The thread's places are cut into lanes. Each task that is handed out gets one to itself, and the head stays in the
//! lane after them, which names the round. Ending a round moves the head to a later lane, which shuts out its tasks.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{Commit, Query, Saver, SaverError};
use crate::lock;

/// How long a remote run's claim lasts after its last round, task or [renewal](crate::remote::Remote::renew).
pub const LEASE: Duration = Duration::from_secs(300);

const BITS: u32 = 28;

/// The lane that a place is in.
pub(crate) fn of(seq: u64) -> u64 {
    seq >> BITS
}

/// The places of these lanes.
pub(crate) fn places(lanes: RangeInclusive<u64>) -> RangeInclusive<u64> {
    *lanes.start() << BITS..=last(*lanes.end())
}

/// A lane's last place. In a round's own lane, it is kept for the receipt.
pub(crate) fn last(lane: u64) -> u64 {
    lane << BITS | ((1 << BITS) - 1)
}

pub(crate) fn full() -> SaverError {
    SaverError::backend(format!("one round of a remote run cannot store more than {} records", 1 << BITS))
}

/// The thread's head as this process last saw it. The tasks of a round take turns at it, so that only those of other
/// processes race with them.
pub(crate) type Head = Arc<Mutex<u64>>;

/// One attempt's right to add to its task's lane. It lasts until the round ends or another attempt adds to the lane.
pub(crate) struct Lane {
    round: u64,
    number: u64,
    head: Head,
    /// The place of the lane's last record.
    filled: AtomicU64,
}

impl Lane {
    /// The lane as it is now, unless its round has ended.
    pub(crate) fn open(
        saver: &dyn Saver,
        thread: &str,
        token: u64,
        (round, number): (u64, u64),
        head: Head,
    ) -> Result<Self, SaverError> {
        let lane = Lane { round, number, head, filled: AtomicU64::new(0) };
        let now = lane.look(saver, thread, token)?;
        let mut known = lock(&lane.head);
        *known = now.max(*known);
        drop(known);
        lane.filled.store(lane.last_stored(saver, thread)?, Relaxed);
        Ok(lane)
    }

    pub(crate) fn filled(&self) -> u64 {
        self.filled.load(Relaxed)
    }

    /// The head, unless the round has ended.
    fn look(&self, saver: &dyn Saver, thread: &str, token: u64) -> Result<u64, SaverError> {
        Some(saver.share(thread, token, LEASE)?).filter(|&head| of(head) == self.round).ok_or(SaverError::ClaimLost)
    }

    fn last_stored(&self, saver: &dyn Saver, thread: &str) -> Result<u64, SaverError> {
        let seqs = places(self.number..=self.number);
        let newest =
            saver.read(thread, &Query { seqs: seqs.clone(), newest_first: true, limit: Some(1), ..Query::ALL })?;
        Ok(newest.first().map_or(*seqs.start(), |record| record.seq))
    }

    /// Every commit moves the head. So if the head is still what it was before the lane was read, the lane is too.
    pub(super) fn commit(&self, saver: &dyn Saver, thread: &str, commit: Commit) -> Result<(), SaverError> {
        let mut head = lock(&self.head);
        loop {
            if of(commit.head) != self.number || *head + 1 >= last(self.round) {
                return Err(full());
            }
            if self.last_stored(saver, thread)? != self.filled() {
                return Err(SaverError::backend("another attempt at the same task got ahead of this one"));
            }
            match saver.commit(thread, Commit { expected_head: *head, head: *head + 1, ..commit.clone() }) {
                Ok(()) => break,
                Err(SaverError::ClaimLost) => *head = self.look(saver, thread, commit.token)?,
                Err(error) => return Err(error),
            }
        }
        *head += 1;
        self.filled.fetch_max(commit.records.last().map_or(0, |record| record.seq), Relaxed);
        Ok(())
    }
}
