//! Gives up the thread of a run that was dropped. That takes a commit, which must not stall an executor.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Once};

use super::Journal;
use crate::lock;

/// The claims that wait for tokio's blocking pool, by thread id. They are kept for the whole process, since the next
/// call may come through another handle.
static WAITING: Mutex<BTreeMap<Arc<str>, Arc<Deserted>>> = Mutex::new(BTreeMap::new());

struct Deserted {
    journal: Arc<Journal>,
    panicked: bool,
    released: Once,
}

/// Releases the claim when it is dropped, which happens even if its runtime shuts down first.
struct Releasing(Arc<Deserted>);

impl Drop for Releasing {
    fn drop(&mut self) {
        let Deserted { journal, panicked, released } = &*self.0;
        released.call_once(|| journal.wind_up(*panicked));
        let mut waiting = lock(&WAITING);
        if waiting.get(&journal.thread).is_some_and(|other| Arc::ptr_eq(other, &self.0)) {
            waiting.remove(&journal.thread);
        }
    }
}

/// Ends the claim, unless its run has: on tokio's blocking pool if this may be an executor, and otherwise here.
pub(crate) fn give_up(journal: &Arc<Journal>) {
    if !journal.is_open() {
        return;
    }
    let deserted = Deserted { journal: journal.clone(), panicked: std::thread::panicking(), released: Once::new() };
    let releasing = Releasing(Arc::new(deserted));
    #[cfg(feature = "tokio")]
    if let Some(runtime) = tokio::runtime::Handle::try_current().ok().filter(|_| journal.blocks()) {
        let _replaced = lock(&WAITING).insert(journal.thread.clone(), releasing.0.clone());
        return drop(runtime.spawn_blocking(move || drop(releasing)));
    }
    drop(releasing);
}

/// Finishes a release of this thread that is under way, so that a call right after a drop does not find it busy.
pub(crate) fn settle(thread: &str) {
    let waiting = lock(&WAITING).get(thread).cloned();
    drop(waiting.map(Releasing));
}
