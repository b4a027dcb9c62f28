//! The engine of a blocking stream, on loan to its consumer. A step that takes only a call then costs no poll and
//! crosses no queue.

use std::future::poll_fn;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::Poll;

use super::{Flow, Program};
use crate::engine::Pooled;
use crate::lock;

pub(crate) struct Baton {
    pub(crate) program: &'static Program,
    pub(crate) engine: Pooled,
    /// The last step that may run.
    pub(crate) last: i64,
    /// How the last step that the consumer ran ended.
    pub(crate) result: Flow,
}

/// Where it changes hands. Both are the thread that polls the run, so no waker is needed.
#[derive(Default)]
pub(crate) struct Relay {
    baton: Mutex<Option<Box<Baton>>>,
    is_offered: AtomicBool,
}

impl Relay {
    /// Leaves the baton for the consumer, who puts it back before the run is polled again.
    pub(crate) fn lend(&self, baton: Baton) -> impl Future<Output = Box<Baton>> {
        let mut baton = Some(Box::new(baton));
        poll_fn(move |_| match std::mem::replace(&mut *lock(&self.baton), baton.take()) {
            Some(back) => Poll::Ready(back),
            None => {
                self.is_offered.store(true, Relaxed);
                Poll::Pending
            }
        })
    }

    #[inline]
    pub(crate) fn take(&self) -> Option<Box<Baton>> {
        self.is_offered.load(Relaxed).then(|| {
            self.is_offered.store(false, Relaxed);
            lock(&self.baton).take()
        })?
    }

    pub(crate) fn put_back(&self, baton: Box<Baton>) {
        *lock(&self.baton) = Some(baton);
    }
}
