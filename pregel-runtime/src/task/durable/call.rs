//! A call that has yet to run, how calls combine, and the two ways to wait for one.

use std::fmt;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::{Pin, pin};
use std::sync::Arc;

use super::run::Job;
use super::{Ended, Task};
use crate::channel::cell_mut;
use crate::engine::view::AnyValue;
use crate::error::Error;
use crate::sched::Set;
use crate::task::{AsyncCtx, Ctx, Executor, Halt, Host, Options, TaskContext};

/// Under `max_concurrency`, how many calls of a list wait for their turn at a time, at least.
const WINDOW: usize = 1024;

type Running<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// Starts a call on a host. The flag says that nothing else runs on that host.
type Start<T> = Box<dyn FnOnce(Arc<Host>, bool) -> Running<Ended<T>> + Send>;

/// A context that can call durable tasks: [`Ctx`] or [`AsyncCtx`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot call a task",
    note = "the first argument of `call` is the caller's `&Ctx` or `&AsyncCtx`"
)]
pub trait Caller {
    #[doc(hidden)]
    fn task(&self) -> &Arc<TaskContext>;
}

/// One or more calls of `#[task]` functions, which give a `T`. Nothing runs until it is [waited for](Self::wait) in
/// a blocking function, or awaited in an async one.
///
/// ```
/// # use pregel_runtime::prelude::*;
/// #[task]
/// fn square(n: u32) -> u32 {
///     n * n
/// }
///
/// let ctx = &Ctx::detached();
/// assert_eq!(square::call(ctx, 3).wait()?, 9);
/// assert_eq!(square::call(ctx, 3).and(square::call(ctx, 4)).wait()?, (9, 16));
/// assert_eq!(ctx.all((1..4).map(|n| square::call(ctx, n))).wait()?, [1, 4, 9]);
/// # Ok::<(), pregel_runtime::Error>(())
/// ```
#[must_use = "a task does not run until its call is waited for or awaited"]
pub struct Call<T, C = Ctx> {
    caller: Arc<TaskContext>,
    start: Start<T>,
    context: PhantomData<fn() -> C>,
}

impl<T: Send + 'static, C> Call<T, C> {
    fn new<F: Future<Output = Ended<T>> + Send + 'static>(
        caller: Arc<TaskContext>,
        start: impl FnOnce(Arc<Host>, bool) -> F + Send + 'static,
    ) -> Self {
        Call { caller, start: Box::new(|host, alone| Box::pin(start(host, alone))), context: PhantomData }
    }

    pub(crate) fn of(caller: &Arc<TaskContext>, task: &'static Task, input: Vec<AnyValue>) -> Self {
        let job = Job::new(caller, task, input);
        Self::new(caller.clone(), move |host, alone| async move {
            let result = job?.start(&host, alone).await?;
            Ok(result.map(|mut value| cell_mut(&mut *value).take().expect("a task's result is in its cell")))
        })
    }

    /// Runs both at once and gives both results. If one fails the other still runs to its end.
    pub fn and<U: Send + 'static>(self, other: Call<U, C>) -> Call<(T, U), C> {
        let (first, second) = (self.start, other.start);
        Call::new(self.caller, |host, _| async move {
            let (first, second) = (first(host.clone(), false), second(host.clone(), false));
            let (mut one, mut two) = (None, None);
            let both: [Pin<Box<dyn Future<Output = ()> + Send + '_>>; 2] =
                [Box::pin(async { one = Some(first.await) }), Box::pin(async { two = Some(second.await) })];
            together(both.into(), usize::MAX).await;
            let (one, two) = one.zip(two).expect("both have ended");
            combine(one, two, |one, two| (one, two))
        })
    }

    /// Gives the failure as a value, so that a list of calls has one result for each.
    pub fn catch(self) -> Call<Result<T, Error>, C> {
        let start = self.start;
        Call::new(self.caller, |host, alone| async move { start(host, alone).await.map(Ok) })
    }

    fn all(caller: &Arc<TaskContext>, calls: impl IntoIterator<Item = Self>) -> Call<Vec<T>, C> {
        let starts: Vec<_> = calls.into_iter().map(|call| call.start).collect();
        Call::new(caller.clone(), |host, alone| {
            let window = host.options.max_concurrency.map_or(usize::MAX, |limit| WINDOW.max(limit));
            let alone = alone && starts.len() == 1;
            let ends = together(starts.into_iter().map(|start| start(host.clone(), alone)).collect(), window);
            async move {
                let push = |mut all: Vec<T>, next| {
                    all.push(next);
                    all
                };
                let mut all = Ok(Ok(Vec::new()));
                for next in ends.await {
                    all = combine(all, next, push);
                }
                all
            }
        })
    }
}

/// Runs futures at once, up to `window` of them, and gives their outputs in their own order.
async fn together<F: Future>(futures: Vec<F>, window: usize) -> Vec<F::Output> {
    let (mut futures, mut running, mut ended) = (futures.into_iter().enumerate(), Set::new(), Vec::new());
    loop {
        while running.len() < window
            && let Some((index, future)) = futures.next()
        {
            ended.extend(running.start(|| async move { (index, future.await) }));
        }
        if running.len() == 0 {
            ended.sort_unstable_by_key(|(index, _)| *index);
            return ended.into_iter().map(|(_, output)| output).collect();
        }
        ended.push(poll_fn(|cx| running.poll_next(cx)).await);
    }
}

/// A stop comes before a failure, and the earlier call's failure before the later's.
fn combine<A, B, T>(earlier: Ended<A>, later: Ended<B>, join: impl FnOnce(A, B) -> T) -> Ended<T> {
    match (earlier, later) {
        (Err(earlier), Err(later)) => Err(Box::new(earlier.and(*later))),
        (Err(halt), _) | (_, Err(halt)) => Err(halt),
        (Ok(earlier), Ok(later)) => Ok(earlier.and_then(|earlier| Ok(join(earlier, later?)))),
    }
}

impl TaskContext {
    /// The means of one wait. The run's own cannot serve, since the thread that attends to them may be this one.
    fn host_for_calls(self: &Arc<Self>, executor: Executor) -> Arc<Host> {
        let outer = &self.origin.host;
        let host =
            Host::new(Arc::new(Options { within: Some(self.clone()), ..(*outer.options).clone() }), executor, None);
        if let Some(session) = outer.session.get() {
            host.session.get_or_init(|| session.clone());
        }
        host
    }

    fn conclude<T>(&self, ended: Ended<T>) -> Result<T, Error> {
        ended.unwrap_or_else(|halt| Err(self.pass_up(*halt, self.origin.at.graph)))
    }
}

impl<T> Call<T, Ctx> {
    /// Runs the call and blocks until it ends. A lone task runs on this thread.
    ///
    /// # Errors
    /// If a task failed, panicked or timed out, which the caller may handle. After any other error, such as a task's
    /// question, the caller stops whatever it returns.
    pub fn wait(self) -> Result<T, Error> {
        let Call { caller, start, .. } = self;
        if let Err(error) = caller.check_may_block("`wait`", "await a call that was made with its `AsyncCtx`") {
            return Err(caller.pass_up(Halt::Failed(error), caller.origin.at.graph));
        }
        let host = caller.host_for_calls(Executor::Threads);
        caller.conclude(host.block_on(pin!(start(host.clone(), true))))
    }
}

#[cfg(feature = "tokio")]
impl<T: 'static> IntoFuture for Call<T, AsyncCtx> {
    type Output = Result<T, Error>;
    type IntoFuture = Running<Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        /// Tells a blocking task, which cannot be dropped with the future, that nobody waits for it.
        struct Waiting(Arc<Host>);

        impl Drop for Waiting {
            fn drop(&mut self) {
                self.0.cancel();
            }
        }

        let Call { caller, start, .. } = self;
        Box::pin(async move {
            let waiting = Waiting(caller.host_for_calls(Executor::Tokio));
            // A loop over tasks that are ready at once would otherwise keep the executor's thread.
            tokio::task::coop::consume_budget().await;
            caller.conclude(start(waiting.0.clone(), true).await)
        })
    }
}

impl<T, C> fmt::Debug for Call<T, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("caller", &self.caller).finish_non_exhaustive()
    }
}

macro_rules! callers {
    ($($type:ident),*) => {$(
        impl Caller for $type {
            fn task(&self) -> &Arc<TaskContext> {
                &self.0
            }
        }

        impl $type {
            /// Runs these calls at once, within `max_concurrency`, and gives their results in order. If one fails the
            /// others still run to their ends, and the error is that of the first in the list.
            pub fn all<T: Send + 'static>(&self, calls: impl IntoIterator<Item = Call<T, Self>>) -> Call<Vec<T>, Self> {
                Call::all(&self.0, calls)
            }
        }
    )*};
}

callers!(Ctx, AsyncCtx);
