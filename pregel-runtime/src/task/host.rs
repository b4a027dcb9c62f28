//! One call's means of waiting, blocking and reporting. This is all that differs between the two drivers.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use super::baton::Relay;
use super::durable::Shared;
use super::{Flow, Halt, Options, Session, Watch};
use crate::checkpoint::{Durability, Journal};
use crate::engine::{TaskId, nonce};
use crate::error::Error;
use crate::event::{Queue, StreamMode};
use crate::sched::{Parked, Permits, Poller, Pool, Workers};

/// How often a blocking call's wait between retries looks for a cancellation.
const CANCEL_CHECK: Duration = Duration::from_millis(20);

thread_local! {
    /// The address of the host one of whose async functions this thread is polling.
    static POLLING: Cell<usize> = const { Cell::new(0) };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Executor {
    Threads,
    #[cfg(feature = "tokio")]
    Tokio,
}

pub(crate) struct Host {
    pub(crate) options: Arc<Options>,
    pub(crate) executor: Executor,
    pub(crate) modes: StreamMode,
    pub(crate) events: Option<Arc<Queue>>,
    /// Whether the stream's consumer also polls this call, so that a node which emits must run somewhere else.
    pub(crate) is_pulled: bool,
    /// Whether the stream is this call's own, and not that of the run around it.
    pub(crate) owns_events: bool,
    pub(crate) relay: Relay,
    pub(crate) permits: Option<Arc<Permits>>,
    pub(crate) session: OnceLock<Arc<Session>>,
    /// Whether the thread that polls the call may be blocked.
    pub(crate) may_block: AtomicBool,
    /// Whether the call has asked to be polled on such a thread.
    #[cfg(feature = "tokio")]
    pub(crate) wants_to_block: AtomicBool,
    cancelled: AtomicBool,
    /// Whether a control or an enclosing run can cancel it.
    has_overseers: bool,
    workers: OnceLock<Box<Workers>>,
    seed: OnceLock<TaskId>,
    durable: OnceLock<Box<Shared>>,
}

impl Host {
    /// For a call that streams `modes`, if any. Inside a node, it joins that node's run.
    #[inline]
    pub(crate) fn new(options: Arc<Options>, executor: Executor, modes: Option<StreamMode>) -> Arc<Self> {
        let mut host = Host {
            executor,
            modes: modes.unwrap_or_default(),
            events: modes.map(|_| Arc::default()),
            is_pulled: modes.is_some(),
            owns_events: modes.is_some(),
            permits: options.max_concurrency.map(|limit| Permits::new(limit, None)),
            relay: Relay::default(),
            session: OnceLock::new(),
            may_block: AtomicBool::new(executor == Executor::Threads),
            #[cfg(feature = "tokio")]
            wants_to_block: AtomicBool::new(false),
            cancelled: AtomicBool::new(false),
            has_overseers: options.control.is_some() || options.within.is_some(),
            workers: OnceLock::new(),
            seed: OnceLock::new(),
            durable: OnceLock::new(),
            options,
        };
        if host.options.within.is_some() {
            host.join_outer();
        }
        if host.options.print.is_some() {
            host.tap();
        }
        Arc::new(host)
    }

    #[cold]
    fn join_outer(&mut self) {
        let Some(task) = self.options.within.clone() else { return };
        let outer = &task.origin.host;
        // Otherwise the node may be on the consumer's own thread, and must not wait for it.
        if self.events.is_none() && task.origin.modes.reaches_into_nodes() {
            (self.modes, self.events) = (task.origin.modes, outer.events.clone());
            self.is_pulled = outer.is_pulled && self.executor != Executor::Threads;
        }
        self.permits = task.lend().or(self.permits.take());
        if let Some(session) = outer.session.get().filter(|_| task.origin.memory.is_some()) {
            self.session = session.clone().into();
        }
    }

    /// Makes the print mode's parts too. A call that sends its parts to the run around it is printed by that run.
    #[cold]
    fn tap(&mut self) {
        let Some(tap) = self.options.print.clone().filter(|_| self.owns_events || self.events.is_none()) else {
            return;
        };
        let consumed = self.owns_events.then_some(self.modes);
        self.modes = consumed.unwrap_or_default() | tap.modes;
        self.events = Some(Arc::new(Queue::tapped(tap, consumed, self.options.namespace_depth())));
        self.owns_events = true;
    }

    fn outer(&self) -> Option<&Host> {
        self.options.within.as_ref().map(|task| &*task.origin.host)
    }

    pub(super) fn durable(&self) -> &Shared {
        self.outer().map_or_else(|| &**self.durable.get_or_init(Box::default), Host::durable)
    }

    #[inline]
    pub(crate) fn forget_unstored_results(&self) {
        if let Some(shared) = self.durable.get() {
            crate::lock(&shared.unstored).clear();
        }
    }

    /// Whether work that is taken up again may rest on a person's answer, and so must stay out of the cache.
    pub(crate) fn has_answers(&self) -> bool {
        self.session.get().is_some_and(|session| !session.answers.is_empty())
            || self.outer().is_some_and(Host::has_answers)
    }

    /// Whether this thread is in the middle of one of the call's async functions.
    pub(super) fn is_polling_here(&self) -> bool {
        POLLING.get() == std::ptr::from_ref(self).addr()
    }

    /// What the ids of a run without checkpoints derive from.
    pub(crate) fn seed(&self) -> TaskId {
        *self.seed.get_or_init(|| TaskId(u128::from(nonce()) << 64 | u128::from(nonce())))
    }

    pub(crate) fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    #[inline(always)]
    pub(crate) fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed) || self.has_overseers && self.is_cancelled_from_outside()
    }

    #[inline(never)]
    fn is_cancelled_from_outside(&self) -> bool {
        self.options.control.as_ref().is_some_and(super::RunControl::is_cancelled)
            || self.options.within.as_ref().is_some_and(|task| task.origin.host.is_cancelled())
    }

    /// Fails once the run is cancelled or a deadline has passed.
    #[inline]
    pub(crate) fn check(&self, watch: Option<&Arc<Watch>>) -> Flow {
        if self.is_cancelled() || watch.is_some_and(|watch| watch.has_passed()) {
            return Err(Box::new(Halt::Cancelled));
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn may_block(&self) -> bool {
        self.may_block.load(Relaxed)
    }

    /// Whether this thread is the consumer of a blocking stream, and nothing else is shown its parts.
    #[inline]
    pub(crate) fn is_read_here(&self) -> bool {
        self.is_pulled && self.executor == Executor::Threads && self.options.print.is_none()
    }

    pub(crate) fn has_workers(&self) -> bool {
        self.workers.get().is_some()
    }

    /// All the calls of a run share the pool of the outermost.
    pub(crate) fn workers(&self) -> &Workers {
        self.workers.get_or_init(|| {
            Box::new(match self.outer() {
                None => Workers::new(Pool::new(self.options.max_concurrency), Poller::Owns),
                Some(outer) => {
                    let reads = self.is_pulled && self.modes.reaches_into_nodes();
                    Workers::new(outer.workers().pool.clone(), if reads { Poller::Reads } else { Poller::Helps })
                }
            })
        })
    }

    /// Runs blocking code beside the call.
    pub(crate) async fn offload<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> T {
        self.offload_with(false, job).await
    }

    /// The same. The call need not hear at once of a result that `can_wait`.
    pub(crate) async fn offload_with<T: Send + 'static>(
        &self,
        can_wait: bool,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> T {
        let job = crate::observe::carry(job);
        match self.executor {
            Executor::Threads => self.workers().run(job, can_wait).await,
            #[cfg(feature = "tokio")]
            Executor::Tokio => joined(tokio::task::spawn_blocking(job).await).await,
        }
    }

    /// Runs a call to a saver or cache: here, unless it `blocks` and this is an executor's thread.
    pub(crate) async fn io<T: Send + 'static>(&self, blocks: bool, call: impl FnOnce() -> T + Send + 'static) -> T {
        if blocks && !self.may_block() { self.offload(call).await } else { call() }
    }

    /// Moves the call to a thread that may be blocked, where it stays until it next waits.
    pub(crate) async fn leave_executor(&self) {
        #[cfg(feature = "tokio")]
        poll_fn(|_| {
            self.wants_to_block.store(!self.may_block(), Relaxed);
            if self.may_block() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }

    async fn sleep_until(&self, deadline: Instant) {
        match self.executor {
            Executor::Threads => poll_fn(|cx| self.workers().poll_timer(deadline, cx.waker())).await,
            #[cfg(feature = "tokio")]
            Executor::Tokio => Box::pin(tokio::time::sleep(deadline.saturating_duration_since(Instant::now()))).await,
        }
    }

    /// Waits, unless the run is cancelled or a deadline passes first.
    pub(crate) async fn sleep(&self, mut left: Duration, watch: Option<&Arc<Watch>>) -> Flow {
        // On tokio a cancellation wakes the call, so the wait need not look for one.
        #[cfg(feature = "tokio")]
        if self.executor == Executor::Tokio && !left.is_zero() {
            let wait = self.supervise(watch, Box::pin(tokio::time::sleep(left)).as_mut()).await?;
            wait.unwrap_or_else(|panic| std::panic::resume_unwind(Box::new(panic)));
            return self.check(watch);
        }
        while !left.is_zero() {
            self.check(watch)?;
            let (slice, start) = (left.min(CANCEL_CHECK), Instant::now());
            self.sleep_until(start + slice).await;
            left = left.saturating_sub(start.elapsed().max(slice));
        }
        self.check(watch)
    }

    /// Polls a user's future until it ends or panics. It is left behind if the run is cancelled or a deadline passes.
    pub(crate) async fn supervise<T>(
        &self,
        watch: Option<&Arc<Watch>>,
        mut future: Pin<&mut (dyn Future<Output = T> + Send + '_)>,
    ) -> Flow<Result<T, String>> {
        let mut alarm = pin!(async {
            while let Some(deadline) = watch.and_then(|watch| watch.deadline()) {
                if Instant::now() >= deadline {
                    return;
                }
                self.sleep_until(deadline).await;
            }
            std::future::pending().await
        });
        poll_fn(|cx| {
            if self.is_cancelled() {
                return Poll::Ready(Err(Box::new(Halt::Cancelled)));
            }
            let outer = POLLING.replace(std::ptr::from_ref(self).addr());
            let polled = crate::error::contain(|| future.as_mut().poll(cx));
            POLLING.set(outer);
            match polled {
                Ok(Poll::Pending) => alarm.as_mut().poll(cx).map(|()| Err(Box::new(Halt::Cancelled))),
                Ok(Poll::Ready(output)) => Poll::Ready(Ok(Ok(output))),
                Err(panic) => Poll::Ready(Ok(Err(panic))),
            }
        })
        .await
    }

    /// Starts storing what the journal has queued, and does not wait for it.
    pub(crate) fn save_soon(&self, journal: &Arc<Journal>) {
        if journal.waits_for_end() {
            return;
        }
        if !journal.blocks() {
            // A failure stays in the journal, and the next wait reports it.
            let _ = journal.flush();
        } else if journal.wants_drain(self.executor != Executor::Threads) {
            let queued = journal.clone();
            let drain = crate::observe::carry(move || queued.drain());
            match self.executor {
                Executor::Threads => {
                    if std::thread::Builder::new().name("pregel-saver".into()).spawn(drain).is_err() {
                        journal.drain();
                    }
                }
                #[cfg(feature = "tokio")]
                Executor::Tokio => drop(tokio::task::spawn_blocking(drain)),
            }
        }
    }

    /// Waits until the saver has as much as the durability promises. `alone` says that nothing else of the call runs.
    pub(crate) async fn save(&self, journal: &Arc<Journal>, alone: bool) -> Result<(), Error> {
        let in_place = journal.durability == Durability::Sync && alone && self.may_block();
        if journal.waits_for_end() {
            return Ok(());
        } else if in_place || !journal.blocks() {
            return Ok(journal.flush()?);
        }
        let pushed = journal.pushed();
        self.save_soon(journal);
        Ok(poll_fn(|cx| journal.poll_stored(pushed, cx.waker())).await?)
    }

    /// Waits until the stream's consumer, if there is one, asks for more.
    /// A level that `is_root` of a blocking stream is polled for each part that is asked for, and needs no waker.
    #[inline]
    pub(crate) fn demand(&self, is_root: bool) -> impl Future<Output = ()> {
        let (mut since, mut is_polled) = (None, is_root && self.is_pulled && self.executor == Executor::Threads);
        poll_fn(move |cx| match &self.events {
            Some(events) if std::mem::take(&mut is_polled) && events.has_parts() => Poll::Pending,
            Some(events) => events.poll_wanted(cx.waker(), &mut since),
            None => Poll::Ready(()),
        })
    }

    /// Runs a call to its end on this thread. A `crossbeam` scope opens only if it has to wait.
    #[inline]
    pub(crate) fn block_on<T>(&self, mut future: Pin<&mut impl Future<Output = T>>) -> T {
        let _closing = Closing(self);
        match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(output) => output,
            Poll::Pending => self.block_in_scope(future),
        }
    }

    #[inline(never)]
    fn block_in_scope<T>(&self, mut future: Pin<&mut (dyn Future<Output = T> + '_)>) -> T {
        let (workers, parked) = (self.workers(), Parked::new());
        crate::sched::sync::scope(|scope| {
            let _closing = Closing(self);
            loop {
                if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&parked.waker)) {
                    return output;
                }
                parked.park(workers.serve(Some(scope)));
            }
        })
    }
}

/// Closes a call's workers, after a panic too. A job that stayed queued would keep its host, and so its claim, alive.
struct Closing<'a>(&'a Host);

impl Drop for Closing<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(workers) = self.0.workers.get() {
            workers.close();
        }
    }
}

/// The result of a blocking task. If its runtime is shutting down, the caller is about to be dropped.
#[cfg(feature = "tokio")]
pub(crate) async fn joined<T>(result: Result<T, tokio::task::JoinError>) -> T {
    match result.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(output) => output,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        Err(Err(_)) => std::future::pending().await,
    }
}
