//! The threads and timers of one blocking call. Workers are reused across steps, and grow while jobs block.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError};
use std::task::{Poll, Waker};
use std::time::Instant;

use super::sync::{self, AtomicUsize, Condvar, Mutex, Scope, cores, lock, thread};

const NAME: &str = "pregel-worker";

type Job = Box<dyn FnOnce() + Send>;

/// How many more threads a run may start, with all the calls nested in it.
pub(crate) struct Budget(AtomicUsize);

impl Budget {
    pub(crate) fn new(threads: usize) -> Arc<Self> {
        Arc::new(Budget(AtomicUsize::new(threads)))
    }
}

/// When the thread that polls a call runs one of its jobs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Poller {
    /// When no worker is to be had.
    Coordinates,
    /// Also when there is one job and no worker yet. A nested call with one permit then takes no thread.
    Helps,
    /// Never: it reads the jobs' events, so a job would wait for it for ever. The first worker is outside the budget.
    Reads,
}

pub(crate) struct Workers {
    pub(crate) budget: Arc<Budget>,
    poller: Poller,
    state: Mutex<State>,
    work: Condvar,
    timers: Mutex<Vec<(Instant, Waker)>>,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    /// All workers, and those among them that wait for a job or have yet to look for their first.
    alive: usize,
    idle: usize,
    starting: usize,
    finished: u64,
    closed: bool,
}

/// Leave to start one worker. It holds the number of jobs finished when it was given.
pub(crate) struct Hire(u64);

impl Workers {
    pub(crate) fn new(budget: Arc<Budget>, poller: Poller) -> Arc<Self> {
        Arc::new(Workers { budget, poller, state: Mutex::default(), work: Condvar::new(), timers: Mutex::default() })
    }

    /// Queues a job, and gives its result or its panic. Whoever polls must then call [`serve`](Self::serve).
    pub(crate) fn run<T: Send + 'static, F: FnOnce() -> T + Send + 'static>(
        &self,
        job: F,
    ) -> impl Future<Output = T> + use<T, F> {
        let slot = Arc::new(Mutex::new((None, None::<Waker>)));
        let filled = slot.clone();
        let mut state = lock(&self.state);
        state.jobs.push_back(Box::new(move || {
            let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(job));
            let mut slot = lock(&filled);
            slot.0 = Some(result);
            let waker = slot.1.take();
            drop(slot);
            waker.into_iter().for_each(Waker::wake);
        }));
        if state.idle >= state.jobs.len() {
            self.work.notify_one();
        }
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

    /// What the polling thread does before it sleeps: starts workers through `spawn` and fires timers. Gives the
    /// time at which it must look again. With no worker to be had, it runs a job itself.
    pub(crate) fn serve(&self, mut spawn: impl FnMut(Hire) -> std::io::Result<()>) -> Option<Instant> {
        while !self.is_one_for_poller()
            && let Some(hire) = self.hire(false)
        {
            if spawn(hire).is_err() {
                self.retire(true);
                break;
            }
        }
        let mut state = lock(&self.state);
        if state.alive == 0
            && let Some(job) = state.jobs.pop_front()
        {
            drop(state);
            job();
            return Some(Instant::now());
        }
        drop(state);
        let mut timers = lock(&self.timers);
        if !timers.is_empty() {
            let now = Instant::now();
            timers.extract_if(.., |(deadline, _)| *deadline <= now).for_each(|(_, waker)| waker.wake());
        }
        timers.iter().map(|(deadline, _)| *deadline).min()
    }

    /// Up to the number of cores, every unattended job gets a worker. Past it, one starts at a time unless `eager`.
    fn hire(&self, eager: bool) -> Option<Hire> {
        let mut state = lock(&self.state);
        let wanted =
            state.jobs.len() > state.idle + state.starting && (eager || state.alive < cores() || state.starting == 0);
        let pay = || self.budget.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        if !(wanted && !state.closed && (self.is_free(state.alive) || pay())) {
            return None;
        }
        state.alive += 1;
        state.starting += 1;
        Some(Hire(state.finished))
    }

    /// Whether one more worker than `alive` costs the budget nothing.
    fn is_free(&self, alive: usize) -> bool {
        self.poller == Poller::Reads && alive == 0
    }

    /// Whether the polling thread would only sleep while a new worker ran the one job.
    fn is_one_for_poller(&self) -> bool {
        self.poller == Poller::Helps && lock(&self.timers).is_empty() && {
            let state = lock(&self.state);
            state.alive == 0 && state.jobs.len() == 1
        }
    }

    fn retire(&self, unstarted: bool) {
        let mut state = lock(&self.state);
        state.alive -= 1;
        state.starting -= usize::from(unstarted);
        self.budget.0.fetch_add(usize::from(!self.is_free(state.alive)), Relaxed);
    }

    /// Starts a worker in `scope`.
    pub(crate) fn spawn(self: &Arc<Self>, scope: &Scope<'_>, hire: Hire) -> std::io::Result<()> {
        let workers = self.clone();
        sync::spawn_in(scope, NAME, move |scope| workers.work(scope, hire))
    }

    /// Starts a worker with a scope of its own, for a caller that cannot keep one open.
    pub(crate) fn spawn_owned(self: &Arc<Self>, hire: Hire) -> std::io::Result<thread::JoinHandle<()>> {
        let workers = self.clone();
        thread::Builder::new().name(NAME.into()).spawn(move || sync::scope(|scope| workers.work(scope, hire)))
    }

    fn work(self: &Arc<Self>, scope: &Scope<'_>, hire: Hire) {
        // A worker beyond the cores first lets busy ones run. If no job has ended by then, they block or are long,
        // and it hires two more. So threads double while jobs block, and hardly grow while the cores are in use.
        if lock(&self.state).alive > cores() {
            thread::yield_now();
        }
        let mut state = lock(&self.state);
        state.starting -= 1;
        let mut hires = if state.finished == hire.0 { 2 } else { 1 };
        loop {
            if let Some(job) = state.jobs.pop_front() {
                let more = !state.jobs.is_empty();
                drop(state);
                for _ in 0..hires * usize::from(more) {
                    if self.hire(hires > 1).is_some_and(|hire| self.spawn(scope, hire).is_err()) {
                        self.retire(true);
                    }
                }
                hires = 1;
                job();
                state = lock(&self.state);
                state.finished += 1;
            } else if state.closed {
                drop(state);
                return self.retire(false);
            } else {
                state.idle += 1;
                state = self.work.wait(state).unwrap_or_else(PoisonError::into_inner);
                state.idle -= 1;
            }
        }
    }

    /// Drops the jobs that have not started, and lets the workers end.
    pub(crate) fn close(&self) {
        let mut state = lock(&self.state);
        state.closed = true;
        let unstarted = std::mem::take(&mut state.jobs);
        drop((state, unstarted));
        self.work.notify_all();
    }
}
