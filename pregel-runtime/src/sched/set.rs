//! Futures of one type, polled together. One that is ready at once leaves its slot to the next, at no allocation.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use super::sync::{Mutex, lock};

pub(crate) struct Set<F> {
    slots: Vec<(Pin<Box<Option<F>>>, Waker)>,
    free: Vec<usize>,
    woken: Arc<Mutex<Woken>>,
    /// Woken slots that have been taken from `woken` and not yet polled.
    due: VecDeque<usize>,
}

#[derive(Default)]
struct Woken {
    slots: VecDeque<usize>,
    owner: Option<Waker>,
}

struct Slot(usize, Arc<Mutex<Woken>>);

impl Wake for Slot {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut woken = lock(&self.1);
        woken.slots.push_back(self.0);
        let owner = woken.owner.take();
        drop(woken);
        owner.into_iter().for_each(Waker::wake);
    }
}

impl<F: Future> Set<F> {
    pub(crate) fn new() -> Self {
        Set { slots: Vec::new(), free: Vec::new(), woken: Arc::default(), due: VecDeque::new() }
    }

    pub(crate) fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    /// Makes a future in its slot, polls it for the first time, and keeps it unless it is ready.
    #[inline]
    pub(crate) fn start(&mut self, future: impl FnOnce() -> F) -> Option<F::Output> {
        let slot = self.free.pop().unwrap_or_else(|| {
            let slot = self.slots.len();
            self.slots.push((Box::pin(None), Arc::new(Slot(slot, self.woken.clone())).into()));
            slot
        });
        self.slots[slot].0.set(Some(future()));
        self.poll(slot)
    }

    fn poll(&mut self, slot: usize) -> Option<F::Output> {
        let (future, waker) = &mut self.slots[slot];
        let Poll::Ready(output) = future.as_mut().as_pin_mut()?.poll(&mut Context::from_waker(waker)) else {
            return None;
        };
        future.set(None);
        self.free.push(slot);
        Some(output)
    }

    /// Has every future polled again, to see something that no waker tells it.
    pub(crate) fn wake_all(&mut self) {
        self.due.extend(0..self.slots.len());
    }

    /// The next output. The set is not empty. A future that wakes itself is left for the owner's next poll.
    pub(crate) fn poll_next(&mut self, cx: &Context<'_>) -> Poll<F::Output> {
        if self.due.is_empty() {
            std::mem::swap(&mut self.due, &mut lock(&self.woken).slots);
        }
        while let Some(slot) = self.due.pop_front() {
            if let Some(output) = self.poll(slot) {
                return Poll::Ready(output);
            }
        }
        let mut woken = lock(&self.woken);
        if woken.slots.is_empty() {
            woken.owner = Some(cx.waker().clone());
        } else {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }
}
