//! A blocking task outlives an async caller that is dropped. The caller's next attempt waits for it here, and so
//! finds its result where it would have started it a second time.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use crate::engine::TaskId;
use crate::lock;
use crate::sched::{Permit, Permits};

/// The calls that are under way.
#[derive(Default)]
pub(crate) struct Turns(Mutex<HashMap<TaskId, Arc<Permits>>>);

/// The right to run one call.
pub(super) struct Turn {
    turns: Arc<Turns>,
    id: TaskId,
    permit: Option<Permit>,
}

impl Turns {
    pub(super) async fn take(self: &Arc<Self>, id: TaskId) -> Turn {
        let mut turn = Turn { turns: self.clone(), id, permit: None };
        let line = lock(&self.0).entry(id).or_insert_with(|| Permits::new(1, None)).clone();
        turn.permit = Some(line.acquire().await);
        turn
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.permit = None;
        let mut lines = lock(&self.turns.0);
        if lines.get(&self.id).is_some_and(|line| Arc::strong_count(line) == 1) {
            lines.remove(&self.id);
        }
    }
}
