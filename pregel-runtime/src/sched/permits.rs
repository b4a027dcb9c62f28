//! `max_concurrency`: how many node bodies run at once, over all levels of a run.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::{Arc, Weak};
use std::task::{Poll, Waker};

use super::sync::{Mutex, lock};

/// A run inside a node has the one permit that its node holds, and borrows any that are free further out. It never
/// waits for those, so nesting cannot deadlock.
pub(crate) struct Permits {
    state: Mutex<State>,
    outer: Option<Arc<Permits>>,
}

struct State {
    free: usize,
    /// A waiter that gives up is passed over when its turn comes, so giving up costs no search.
    waiting: VecDeque<Weak<Mutex<Turn>>>,
}

/// One waiter. If it is dropped after its turn came, the permit goes back with it.
#[derive(Default)]
struct Turn {
    permit: Option<Permit>,
    waker: Option<Waker>,
}

pub(crate) struct Permit {
    owner: Arc<Permits>,
    /// Those who asked for it. While none of the owner's wait, it goes on to the next of these.
    borrower: Arc<Permits>,
}

impl Permits {
    pub(crate) fn new(free: usize, outer: Option<Arc<Permits>>) -> Arc<Self> {
        Arc::new(Permits { state: Mutex::new(State { free, waiting: VecDeque::new() }), outer })
    }

    fn try_acquire(self: &Arc<Self>, borrower: &Arc<Self>) -> Option<Permit> {
        let mut state = lock(&self.state);
        state.free = state.free.checked_sub(1)?;
        Some(Permit { owner: self.clone(), borrower: borrower.clone() })
    }

    pub(crate) async fn acquire(self: &Arc<Self>) -> Permit {
        let mut chain = std::iter::successors(Some(self), |permits| permits.outer.as_ref());
        if let Some(permit) = chain.find_map(|permits| permits.try_acquire(self)) {
            return permit;
        }
        let turn = Arc::<Mutex<Turn>>::default();
        {
            let mut state = lock(&self.state);
            if let Some(free) = state.free.checked_sub(1) {
                state.free = free;
                return Permit { owner: self.clone(), borrower: self.clone() };
            }
            state.waiting.push_back(Arc::downgrade(&turn));
        }
        poll_fn(|cx| {
            let mut turn = lock(&turn);
            turn.waker = Some(cx.waker().clone());
            turn.permit.take().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

impl State {
    fn next_waiter(&mut self) -> Option<Arc<Mutex<Turn>>> {
        std::iter::from_fn(|| self.waiting.pop_front()).find_map(|turn| turn.upgrade())
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        // Locks are taken from the outside in, and nothing else holds two.
        let mut state = lock(&self.owner.state);
        let is_borrowed = !Arc::ptr_eq(&self.owner, &self.borrower);
        let own = state.next_waiter().map(|next| (next, &self.owner));
        let borrowing = || is_borrowed.then(|| lock(&self.borrower.state).next_waiter().zip(Some(&self.borrower)))?;
        let Some((next, borrower)) = own.or_else(borrowing) else {
            state.free += 1;
            return;
        };
        drop(state);
        let waker = {
            let mut turn = lock(&next);
            turn.permit = Some(Permit { owner: self.owner.clone(), borrower: borrower.clone() });
            turn.waker.take()
        };
        waker.into_iter().for_each(Waker::wake);
    }
}
