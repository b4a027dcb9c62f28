//! Waiting for a future on a plain thread.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Instant;

use super::sync::{Parker, Unparker};

/// A waker, and the place where its thread sleeps. It has a token of its own, so waits can nest.
pub(crate) struct Parked {
    parker: Parker,
    pub(crate) waker: Waker,
}

struct Unpark(Unparker);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Parked {
    pub(crate) fn new() -> Self {
        let parker = Parker::new();
        Parked { waker: Arc::new(Unpark(parker.unparker().clone())).into(), parker }
    }

    pub(crate) fn park(&self, until: Option<Instant>) {
        match until {
            Some(deadline) => self.parker.park_deadline(deadline),
            None => self.parker.park(),
        }
    }
}

/// Blocks on a future that other threads complete.
pub(crate) fn wait<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    let mut parked: Option<Parked> = None;
    loop {
        let waker = parked.as_ref().map_or(Waker::noop(), |parked| &parked.waker);
        match (future.as_mut().poll(&mut Context::from_waker(waker)), &parked) {
            (Poll::Ready(value), _) => return value,
            (Poll::Pending, Some(parked)) => parked.park(None),
            (Poll::Pending, None) => parked = Some(Parked::new()),
        }
    }
}

/// Lets whoever polls this task do something else first.
pub(crate) fn yield_now() -> impl Future<Output = ()> {
    let mut yielded = false;
    poll_fn(move |cx| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}
