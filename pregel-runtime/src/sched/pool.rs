//! The threads of one run, which all the blocking calls nested in it share. They are reused across steps, and grow
//! while jobs block.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, PoisonError};

use super::sync::{self, Condvar, Mutex, Scope, cores, lock, thread};

pub(super) const NAME: &str = "pregel-worker";

/// Without a limit: the most threads that a run starts, and how many it always keeps for its later steps.
const MAX_THREADS: usize = 512;
const KEPT: usize = 16;

/// It calls what it is given once its work is done, and before it tells anyone. Whoever it tells then counts on its
/// worker. The answer is whether its call has more jobs in the queue.
pub(super) type Job = Box<dyn FnOnce(&dyn Fn() -> bool) + Send>;

/// Tells one call's jobs from the others'.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Call(u64);

pub(crate) struct Pool {
    state: Mutex<State>,
    work: Condvar,
}

#[derive(Default)]
struct State {
    /// By call, oldest first, and then in the order in which they came.
    jobs: BTreeMap<(Call, u64), Job>,
    /// Numbers the calls and the jobs.
    count: u64,
    /// How many more threads may start.
    budget: usize,
    /// All workers, and those among them that wait for a job, or are about to look for their first or their next.
    alive: usize,
    idle: usize,
    starting: usize,
    returning: usize,
    finished: u64,
    /// Workers past this many end when they find no job, so that a wide step does not leave them all to end at once.
    /// Once the pool has had to grow again, it keeps them.
    kept: usize,
    has_shrunk: bool,
    closed: bool,
    /// The workers that were started outside any scope.
    unscoped: Vec<thread::JoinHandle<()>>,
    /// The worker that ended last. The next joins it, while other jobs still run.
    ended: Option<thread::ThreadId>,
}

impl State {
    fn first_of(&self, call: Call) -> Option<(Call, u64)> {
        self.jobs.range((call, 0)..=(call, u64::MAX)).next().map(|(place, _)| *place)
    }

    fn free(&self) -> usize {
        self.idle + self.starting + self.returning
    }

    /// Whether some job will find no worker until another ends. A nested call sleeps on a job only when this is false,
    /// so the last to fall asleep leaves a worker to spare, and they cannot all wait for each other.
    fn is_short(&self) -> bool {
        self.closed || self.jobs.len() > self.free().saturating_add(self.budget)
    }
}

/// Leave to start one worker. It holds the number of jobs finished when it was given.
struct Hire(u64);

/// When a call takes one of its own jobs back.
#[derive(Clone, Copy)]
pub(super) enum When {
    Always,
    /// The pool has no worker, and can start none.
    Deserted,
    /// The pool cannot attend to every job.
    Short,
}

impl Pool {
    pub(crate) fn new(limit: Option<usize>) -> Arc<Self> {
        let (budget, kept) = limit.map_or((MAX_THREADS, KEPT.max(cores())), |limit| (limit, limit));
        Arc::new(Pool { state: Mutex::new(State { budget, kept, ..State::default() }), work: Condvar::new() })
    }

    pub(super) fn join(&self) -> Call {
        let mut state = lock(&self.state);
        state.count += 1;
        Call(state.count)
    }

    pub(super) fn push(&self, call: Call, job: Job) {
        let mut state = lock(&self.state);
        state.count += 1;
        let place = (call, state.count);
        state.jobs.insert(place, job);
        if state.idle >= state.jobs.len() {
            self.work.notify_one();
        }
    }

    /// The first of a call's jobs that no worker has begun.
    pub(super) fn take_back(&self, call: Call, when: When) -> Option<Job> {
        let mut state = lock(&self.state);
        let takes = match when {
            When::Always => true,
            When::Deserted => state.alive == 0 && state.is_short(),
            When::Short => state.is_short(),
        };
        let first = state.first_of(call).filter(|_| takes)?;
        state.jobs.remove(&first)
    }

    /// Starts the workers that the jobs call for, in `scope` if there is one.
    pub(super) fn grow(self: &Arc<Self>, scope: Option<&Scope<'_>>) {
        while self.start(scope, false) {}
    }

    /// Up to the number of cores, every unattended job gets a worker. Past it, one starts at a time unless `eager`.
    fn start(self: &Arc<Self>, scope: Option<&Scope<'_>>, eager: bool) -> bool {
        let mut state = lock(&self.state);
        let wanted = state.jobs.len() > state.free() && (eager || state.alive < cores() || state.starting == 0);
        if !wanted || state.closed || state.budget == 0 {
            return false;
        }
        (state.budget, state.alive, state.starting) = (state.budget - 1, state.alive + 1, state.starting + 1);
        if state.has_shrunk {
            state.kept = usize::MAX;
        }
        let hire = Hire(state.finished);
        // A scope would hold on to the stack of a worker that ends early.
        let scope = scope.filter(|_| state.alive <= state.kept);
        drop(state);
        let is_started = self.spawn(scope, hire).is_ok();
        if !is_started {
            // The system has no more threads to give, so the calls must make do with those that there are.
            let mut state = lock(&self.state);
            (state.budget, state.alive, state.starting) = (0, state.alive - 1, state.starting - 1);
        }
        is_started
    }

    fn spawn(self: &Arc<Self>, scope: Option<&Scope<'_>>, hire: Hire) -> io::Result<()> {
        let pool = self.clone();
        if let Some(scope) = scope {
            return sync::spawn_in(scope, NAME, move |scope| pool.work(Some(scope), hire));
        }
        let worker = thread::Builder::new().name(NAME.into()).spawn(move || pool.work(None, hire))?;
        lock(&self.state).unscoped.push(worker);
        Ok(())
    }

    fn work(self: &Arc<Self>, scope: Option<&Scope<'_>>, hire: Hire) {
        // A worker beyond the cores first lets busy ones run. If no job has ended by then, they block or are long,
        // and it hires two more. So threads double while jobs block, and hardly grow while the cores are in use.
        if lock(&self.state).alive > cores() {
            sync::give_way(|| !lock(&self.state).jobs.is_empty());
        }
        let mut state = lock(&self.state);
        state.starting -= 1;
        let mut hires = if state.finished == hire.0 { 2 } else { 1 };
        loop {
            if let Some(((call, _), job)) = state.jobs.pop_first() {
                let more = !state.jobs.is_empty();
                drop(state);
                for _ in 0..hires * usize::from(more) {
                    self.start(scope, hires > 1);
                }
                hires = 1;
                job(&|| {
                    let mut state = lock(&self.state);
                    (state.finished, state.returning) = (state.finished + 1, state.returning + 1);
                    state.first_of(call).is_some()
                });
                state = lock(&self.state);
                state.returning -= 1;
            } else if state.closed || state.alive > state.kept {
                (state.budget, state.alive, state.has_shrunk) = (state.budget + 1, state.alive - 1, true);
                let before = state.ended.replace(thread::current().id());
                let place = state.unscoped.iter().position(|worker| Some(worker.thread().id()) == before);
                let before = place.map(|place| state.unscoped.swap_remove(place));
                drop(state);
                return drop(before.map(thread::JoinHandle::join));
            } else {
                state.idle += 1;
                state = self.work.wait(state).unwrap_or_else(PoisonError::into_inner);
                state.idle -= 1;
            }
        }
    }

    /// Lets the workers end once no job is left. A call that comes later runs its jobs itself.
    pub(crate) fn close(&self) {
        lock(&self.state).closed = true;
        self.work.notify_all();
    }

    /// Waits for the workers that no scope waits for.
    pub(super) fn join_workers(&self) {
        for worker in std::iter::from_fn(|| lock(&self.state).unscoped.pop()) {
            // A worker catches the panics of its jobs.
            let _ = worker.join();
        }
    }
}
