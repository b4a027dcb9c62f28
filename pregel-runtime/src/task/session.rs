//! What all levels of a run share about its thread.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::checkpoint::record::{Note, Rewind};
use crate::checkpoint::{Journal, SaverError, ThreadStatus, deserted};
use crate::engine::InterruptId;
use crate::lock;

pub(crate) struct Session {
    pub(crate) journal: Arc<Journal>,
    /// Every answer of the root's current step, for the questions of every level.
    pub(crate) answers: HashMap<InterruptId, serde_json::Value>,
    /// Those among them that this call brought.
    pub(crate) offered: Vec<InterruptId>,
    /// Which checkpoints of subgraphs belong to another branch than this call's.
    pub(crate) rewind: Option<Rewind>,
    /// Whether the thread was opened without an error. Until then, the opener takes a failed call back.
    pub(crate) is_open: bool,
    refused: Mutex<Vec<InterruptId>>,
    progressed: AtomicBool,
}

impl Session {
    pub(crate) fn new(journal: Arc<Journal>) -> Self {
        let (answers, offered, rewind, refused, progressed) = Default::default();
        Session { journal, answers, offered, rewind, is_open: false, refused, progressed }
    }

    /// Notes that the call did something which must not be undone.
    pub(crate) fn progress(&self) {
        self.progressed.store(true, Relaxed);
    }

    pub(crate) fn accept(&self, id: InterruptId) {
        if self.offered.contains(&id) {
            self.progress();
        }
    }

    pub(crate) fn refuse(&self, id: InterruptId) {
        lock(&self.refused).push(id);
    }

    /// Gives the thread up. A call that ends in a [refusal](crate::Error::is_refusal) is taken back if that loses
    /// nothing, and an answer of the wrong type is taken back in any case.
    pub(crate) fn close(&self, status: ThreadStatus, is_refusal: bool) -> Result<(), SaverError> {
        let are_new = || lock(&self.refused).iter().all(|id| self.offered.contains(id));
        if is_refusal && are_new() && !self.progressed.load(Relaxed) {
            return self.journal.roll_back();
        }
        self.journal.release(if self.withdraw() { ThreadStatus::Paused } else { status })
    }

    /// Takes back the answers of the wrong type, and says whether there were any.
    pub(crate) fn withdraw(&self) -> bool {
        let refused = std::mem::take(&mut *lock(&self.refused));
        if refused.is_empty() {
            return false;
        }
        self.journal.note("", Note::Withdrawn(refused));
        true
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if self.is_open {
            deserted::give_up(&self.journal);
        }
    }
}
