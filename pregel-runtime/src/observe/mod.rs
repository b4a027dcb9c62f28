//! Spans and metrics. Only names, numbers and ids go into them, and never a value of the state.
//!
//! With no subscriber and without the `metrics` feature, each hook is one branch.

mod measure;
mod place;

use std::pin::Pin;
use std::time::Duration;

use tracing::field::Empty;
use tracing::level_filters::{LevelFilter, STATIC_MAX_LEVEL};
use tracing::{debug, info_span, warn};

use crate::engine::TaskId;
use crate::error::{At, Error};
use measure::Timer;
pub(crate) use measure::{attempt, commit};
use place::Place;
pub(crate) use place::{Entered, carry};

const TARGET: &str = "pregel_runtime";

/// Whether this thread has a subscriber, and some subscriber takes `level`.
#[inline]
fn listens(level: LevelFilter) -> bool {
    // While one subscriber exists, `tracing` asks only the current thread's about a new span, and keeps the answer.
    // So a thread without one must not be the first to make it.
    #[cold]
    fn is_here() -> bool {
        tracing::dispatcher::get_default(|dispatch| !dispatch.is::<tracing::subscriber::NoSubscriber>())
    }
    STATIC_MAX_LEVEL >= level && LevelFilter::current() >= level && is_here()
}

#[inline]
pub(crate) fn has_subscriber() -> bool {
    listens(LevelFilter::ERROR)
}

/// Whether a subscriber or a recorder may see steps and tasks.
#[inline]
pub(crate) fn has_tasks() -> bool {
    cfg!(feature = "metrics") || listens(LevelFilter::INFO)
}

/// How a run or a task ended.
#[derive(Clone, Copy)]
pub(crate) enum Ending<'a> {
    Done,
    Cached,
    Paused,
    Cancelled,
    Drained,
    Failed(&'a Error),
}

impl<'a> Ending<'a> {
    pub(crate) fn of_error(error: &'a Error) -> Self {
        match error {
            Error::Cancelled => Self::Cancelled,
            Error::Drained => Self::Drained,
            error => Self::Failed(error),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Cached => "cached",
            Self::Paused => "paused",
            Self::Cancelled => "cancelled",
            Self::Drained => "drained",
            Self::Failed(_) => "failed",
        }
    }
}

/// A run or a task that is under way. If it is dropped before its [`end`](Self::end), it was cancelled.
pub(crate) struct Scope {
    place: Option<Place>,
    timer: Option<Timer>,
    outcome: &'static str,
}

impl Scope {
    /// One run of a graph or subgraph, inside the current span.
    pub(crate) fn run(graph: &'static str, thread: Option<&str>) -> Self {
        let place = Place::inside(info_span!(target: TARGET, "run", graph, thread, outcome = Empty));
        Scope { place: Some(place), timer: None, outcome: Ending::Cancelled.name() }
    }

    /// One task with all its attempts, inside the current span.
    pub(crate) fn task(at: At, node: &'static str, id: TaskId) -> Self {
        let span = || info_span!(target: TARGET, "task", node, %id, outcome = Empty);
        let place = has_subscriber().then(|| Place::inside(span()));
        Scope { place, timer: Timer::start(at.graph, node), outcome: Ending::Cancelled.name() }
    }

    /// Makes it the current span until the result is dropped.
    pub(crate) fn enter(&self) -> Option<Entered> {
        self.place.as_ref().map(Place::enter)
    }

    /// Polls `future` inside it, on whichever thread that happens.
    pub(crate) async fn around<T>(&self, mut future: Pin<&mut (dyn Future<Output = T> + Send + '_)>) -> T {
        std::future::poll_fn(|cx| {
            let _entered = self.enter();
            future.as_mut().poll(cx)
        })
        .await
    }

    pub(crate) fn end(mut self, ending: Ending<'_>) {
        self.outcome = ending.name();
        if let Ending::Failed(error) = ending {
            let _entered = self.enter();
            failure(error);
        }
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        if let Some(place) = &self.place {
            place.record("outcome", self.outcome);
        }
        if let Some(timer) = &self.timer {
            timer.stop(self.outcome);
        }
    }
}

/// An error's message may quote a value, so it is for level `DEBUG` alone.
fn failure(error: &Error) {
    if has_subscriber() {
        debug!(target: TARGET, %error, "failed");
    }
}

/// Notes in the current task that an attempt failed and another will follow.
pub(crate) fn retry(error: &Error, attempt: u32, wait: Duration) {
    failure(error);
    if has_subscriber() {
        warn!(target: TARGET, attempt, ?wait, "an attempt failed and will be retried");
    }
}

/// The supersteps of one run of a graph.
pub(crate) struct Steps {
    graph: &'static str,
    count: u32,
    current: Option<Place>,
}

impl Steps {
    /// Nothing, if nobody could see a step.
    #[inline]
    pub(crate) fn of(graph: &'static str) -> Option<Box<Self>> {
        has_tasks().then(|| Box::new(Steps { graph, count: 0, current: None }))
    }

    #[inline(never)]
    pub(crate) fn begin(&mut self, step: i64, tasks: usize) {
        self.count += 1;
        self.current = has_subscriber().then(|| Place::inside(info_span!(target: TARGET, "step", step, tasks)));
        measure::step(self.graph, tasks);
    }

    #[inline(never)]
    pub(crate) fn end(&mut self) {
        self.current = None;
    }

    /// A task of the current step.
    pub(crate) fn task(&self, at: At, node: &'static str, id: TaskId) -> Scope {
        let _entered = self.current.as_ref().map(Place::enter);
        Scope::task(at, node, id)
    }
}

impl Drop for Steps {
    fn drop(&mut self) {
        measure::run(self.graph, self.count);
    }
}
