//! One blocking call's jobs and timers, and what the thread that polls the call does for them.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Instant;

use super::pool::{Call, Job, NAME, Pool, When};
use super::sync::{Mutex, Scope, lock, thread};

/// What the thread that polls a call does with its jobs. A nested call's poller is often a worker itself, so it must not
/// sleep on a job that no other is free for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Poller {
    /// It belongs to the outermost call, which owns the pool, and leaves them to it.
    Owns,
    /// It runs one when the pool is short.
    Helps,
    /// It reads their events, so a job on its thread would wait for it for ever. When the pool is short, one thread
    /// outside the pool stands in for it.
    Reads,
}

pub(crate) struct Workers {
    pub(crate) pool: Arc<Pool>,
    call: Call,
    poller: Poller,
    stand_in: Arc<Mutex<StandIn>>,
    /// Who has yet to hear of jobs that ended while others were queued.
    untold: Arc<Mutex<Vec<Waker>>>,
    timers: Mutex<Vec<(Instant, Waker)>>,
}

#[derive(Default)]
struct StandIn {
    is_at_work: bool,
    thread: Option<thread::JoinHandle<()>>,
}

impl Workers {
    pub(crate) fn new(pool: Arc<Pool>, poller: Poller) -> Self {
        Workers {
            call: pool.join(),
            pool,
            poller,
            stand_in: Arc::default(),
            untold: Arc::default(),
            timers: Mutex::default(),
        }
    }

    /// Queues a job, and gives its result or its panic. Whoever polls must then call [`serve`](Self::serve).
    ///
    /// A result that `can_wait` wakes nobody until the call's queue is empty, since each wake takes a core from a worker.
    pub(crate) fn run<T: Send + 'static, F: FnOnce() -> T + Send + 'static>(
        &self,
        job: F,
        can_wait: bool,
    ) -> impl Future<Output = T> + use<T, F> {
        let slot = Arc::new(Mutex::new((None, None::<Waker>)));
        let (filled, untold) = (slot.clone(), self.untold.clone());
        let job = Box::new(move |done: &dyn Fn() -> bool| {
            let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(job));
            if !can_wait {
                done();
            }
            let mut slot = lock(&filled);
            slot.0 = Some(result);
            let waker = slot.1.take();
            drop(slot);
            // The waker is left before the queue is looked at, so a job that is still there will find it.
            lock(&untold).extend(waker);
            if !(can_wait && done()) {
                let wakers = std::mem::take(&mut *lock(&untold));
                wakers.into_iter().for_each(Waker::wake);
            }
        });
        self.pool.push(self.call, job);
        poll_fn(move |cx| {
            let mut slot = lock(&slot);
            match slot.0.take() {
                Some(result) => Poll::Ready(result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
                None => {
                    slot.1 = Some(cx.waker().clone());
                    Poll::Pending
                }
            }
        })
    }

    /// Ready at `deadline`, as long as whoever polls calls [`serve`](Self::serve).
    pub(crate) fn poll_timer(&self, deadline: Instant, waker: &Waker) -> Poll<()> {
        if Instant::now() >= deadline {
            return Poll::Ready(());
        }
        lock(&self.timers).push((deadline, waker.clone()));
        Poll::Pending
    }

    /// What the polling thread does before it sleeps: sees to it that the jobs get threads, and fires timers. Gives the
    /// time at which it must look again. Only the outermost call's `scope` lasts long enough for a worker.
    pub(crate) fn serve(&self, scope: Option<&Scope<'_>>) -> Option<Instant> {
        self.pool.grow(scope.filter(|_| self.poller == Poller::Owns));
        let own = match self.poller {
            Poller::Owns => self.pool.take_back(self.call, When::Deserted),
            Poller::Helps => self.pool.take_back(self.call, When::Short),
            Poller::Reads => self.call_stand_in(),
        };
        let has_helped = own.map(|job| job(&|| false)).is_some();
        let mut timers = lock(&self.timers);
        if !timers.is_empty() {
            let now = Instant::now();
            timers.extract_if(.., |(deadline, _)| *deadline <= now).for_each(|(_, waker)| waker.wake());
        }
        if has_helped { Some(Instant::now()) } else { timers.iter().map(|(deadline, _)| *deadline).min() }
    }

    /// Gives the job back if not even that thread can be had.
    fn call_stand_in(&self) -> Option<Job> {
        let mut stand_in = lock(&self.stand_in);
        if stand_in.is_at_work {
            return None;
        }
        let first = Arc::new(Mutex::new(Some(self.pool.take_back(self.call, When::Short)?)));
        let (pool, call, shared, given) = (self.pool.clone(), self.call, self.stand_in.clone(), first.clone());
        let work = move || {
            let mut next = lock(&given).take();
            while let Some(job) = next {
                job(&|| false);
                let mut stand_in = lock(&shared);
                next = pool.take_back(call, When::Always);
                stand_in.is_at_work = next.is_some();
            }
        };
        // The one before it has nothing left to do but end.
        let _ = stand_in.thread.take().map(thread::JoinHandle::join);
        stand_in.thread = thread::Builder::new().name(NAME.into()).spawn(work).ok();
        stand_in.is_at_work = stand_in.thread.is_some();
        lock(&first).take_if(|_| !stand_in.is_at_work)
    }

    /// Drops the jobs that have not started, and waits for the threads that are the call's own.
    pub(crate) fn close(&self) {
        while self.pool.take_back(self.call, When::Always).is_some() {}
        let stand_in = lock(&self.stand_in).thread.take();
        let _ = stand_in.map(thread::JoinHandle::join);
        if self.poller == Poller::Owns {
            self.pool.close();
            self.pool.join_workers();
        }
    }
}

impl Drop for Workers {
    /// A call on tokio has a pool only for the blocking calls inside it, and cannot wait for its threads.
    fn drop(&mut self) {
        if self.poller == Poller::Owns {
            self.pool.close();
        }
    }
}
