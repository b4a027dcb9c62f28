//! What all levels of a run share about its thread.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use crate::checkpoint::record::Note;
use crate::checkpoint::{Journal, SaverError, ThreadStatus};
use crate::engine::InterruptId;
use crate::lock;

pub(crate) struct Session {
    pub(crate) journal: Arc<Journal>,
    /// Every answer of the root's current step, for the questions of every level.
    pub(crate) answers: HashMap<InterruptId, serde_json::Value>,
    /// Those among them that this call brought.
    pub(crate) offered: Vec<InterruptId>,
    /// In a replay, the place before which subgraphs with memory per thread take up their state.
    pub(crate) rewind: Option<u64>,
    rewound: Mutex<HashSet<String>>,
    refused: Mutex<Vec<InterruptId>>,
    progressed: AtomicBool,
}

impl Session {
    pub(crate) fn new(journal: Arc<Journal>) -> Self {
        let (answers, offered, rewind, rewound, refused, progressed) = Default::default();
        Session { journal, answers, offered, rewind, rewound, refused, progressed }
    }

    /// The last place that this visit of a namespace may take its state from, if it is the first of a replay.
    pub(crate) fn rewind(&self, namespace: &str) -> Option<u64> {
        self.rewind.filter(|_| lock(&self.rewound).insert(namespace.to_owned()))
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

    /// Gives the thread up. An answer of the wrong type is taken back, and the whole call with it if that loses nothing.
    pub(crate) fn close(&self, status: ThreadStatus) -> Result<(), SaverError> {
        let refused = std::mem::take(&mut *lock(&self.refused));
        if refused.is_empty() {
            return self.journal.release(status);
        }
        let is_new = |id| self.offered.contains(id);
        if refused.iter().all(is_new) && !self.progressed.load(Relaxed) {
            return self.journal.roll_back();
        }
        self.journal.note("", &Note::Withdrawn(refused));
        self.journal.release(ThreadStatus::Paused)
    }
}
