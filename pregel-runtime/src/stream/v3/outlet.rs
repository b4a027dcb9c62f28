//! The bounded buffer between a transformer and the reader of its projection.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};

use crate::error::Error;
use crate::event::StreamMode;
use crate::lock;

/// How many unread items a projection holds by default.
const CAPACITY: usize = 1024;
/// What an item counts as, where a token counts as 1. Answers run to thousands of tokens, and each is small.
pub(super) const ITEM: usize = 32;

/// The readers that wait for a mux to move. As a waker, it wakes them all.
#[derive(Default)]
pub(super) struct Waiters(Mutex<Vec<Waker>>, AtomicUsize);

impl Waiters {
    /// How often they have been woken.
    pub(super) fn wakes(&self) -> usize {
        self.1.load(SeqCst)
    }

    pub(super) fn add(&self, waker: &Waker) {
        let mut waiters = lock(&self.0);
        if !waker.will_wake(Waker::noop()) && !waiters.iter().any(|known| known.will_wake(waker)) {
            waiters.push(waker.clone());
        }
    }
}

impl Wake for Waiters {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.1.fetch_add(1, SeqCst);
        let waiters = std::mem::take(&mut *lock(&self.0));
        waiters.into_iter().for_each(Waker::wake);
    }
}

/// What every projection of one run shares, at any depth.
pub(super) struct Shared {
    pub(super) graph: &'static str,
    /// The modes that the projections need. They are fixed once the run starts.
    pub(super) modes: Mutex<StreamMode>,
    pub(super) capacity: AtomicUsize,
    pub(super) is_paced: AtomicBool,
    /// How many outlets are full.
    full: AtomicUsize,
    /// Those of the root's mux.
    pub(super) waiters: Arc<Waiters>,
}

impl Shared {
    pub(super) fn new(graph: &'static str, modes: StreamMode) -> Arc<Self> {
        let (is_paced, full, waiters) = Default::default();
        Arc::new(Shared { graph, modes: modes.into(), capacity: CAPACITY.into(), is_paced, full, waiters })
    }

    /// Whether the run must wait for a reader.
    pub(super) fn is_held(&self) -> bool {
        self.is_paced.load(SeqCst) && self.full.load(SeqCst) > 0
    }

    pub(super) fn invalid(&self, reason: impl Into<String>) -> Error {
        Error::Invalid { graph: self.graph, reason: reason.into() }
    }
}

pub(super) struct Outlet<T> {
    shared: Arc<Shared>,
    buffer: Mutex<Buffer<T>>,
}

struct Buffer<T> {
    items: VecDeque<(T, usize)>,
    weight: usize,
    is_full: bool,
    /// Whether it takes no more items.
    is_closed: bool,
    /// What the reader gets after the items.
    error: Option<Error>,
}

impl<T> Outlet<T> {
    pub(super) fn new(shared: &Arc<Shared>) -> Arc<Self> {
        let buffer = Buffer { items: VecDeque::new(), weight: 0, is_full: false, is_closed: false, error: None };
        Arc::new(Outlet { shared: shared.clone(), buffer: buffer.into() })
    }

    /// Keeps the run's count of full outlets true.
    fn weigh(&self, buffer: &mut Buffer<T>) {
        let is_full = !buffer.is_closed && buffer.weight >= self.shared.capacity.load(SeqCst).saturating_mul(ITEM);
        match (std::mem::replace(&mut buffer.is_full, is_full), is_full) {
            (false, true) => _ = self.shared.full.fetch_add(1, SeqCst),
            (true, false) if self.shared.full.fetch_sub(1, SeqCst) == 1 => self.shared.waiters.wake_by_ref(),
            _ => {}
        }
    }

    /// Takes all the items that one part gave, or none: a full outlet closes with an error instead.
    pub(super) fn put(&self, items: impl Iterator<Item = T>, weight: usize) {
        let mut buffer = lock(&self.buffer);
        if buffer.is_full && !self.shared.is_paced.load(SeqCst) {
            let capacity = self.shared.capacity.load(SeqCst);
            (buffer.is_closed, buffer.error) = (true, Some(Error::Lagged { graph: self.shared.graph, capacity }));
        }
        if !buffer.is_closed {
            let before = buffer.items.len();
            buffer.items.extend(items.map(|item| (item, weight)));
            buffer.weight += (buffer.items.len() - before) * weight;
        }
        self.weigh(&mut buffer);
    }

    pub(super) fn is_open(&self) -> bool {
        !lock(&self.buffer).is_closed
    }

    pub(super) fn close(&self, error: Option<&Error>) {
        let mut buffer = lock(&self.buffer);
        if !std::mem::replace(&mut buffer.is_closed, true) {
            buffer.error = error.cloned();
        }
        self.weigh(&mut buffer);
    }

    /// The reader's next result, if it has one yet.
    pub(super) fn take(&self) -> Option<Option<Result<T, Error>>> {
        let mut buffer = lock(&self.buffer);
        let Some((item, weight)) = buffer.items.pop_front() else {
            return buffer.is_closed.then(|| buffer.error.take().map(Err));
        };
        buffer.weight -= weight;
        self.weigh(&mut buffer);
        Some(Some(Ok(item)))
    }

    /// The reader has gone. Its items may be projections that keep the run alive, so they go too.
    pub(super) fn abandon(&self) {
        self.close(None);
        let items = std::mem::take(&mut lock(&self.buffer).items);
        drop(items);
    }
}
