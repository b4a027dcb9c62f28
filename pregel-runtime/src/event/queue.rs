//! Carries parts from a run to its consumer, and holds the run back while the consumer is away.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::{Poll, Waker};

use super::{Part, StreamMode};
use crate::engine::view::{Shape, Untyped};
use crate::engine::{Namespace, Position};
use crate::sched::sync::{AtomicUsize, Mutex, lock};

/// How many parts a node may be ahead of the consumer.
const CAPACITY: usize = 64;

pub(crate) struct Event {
    pub(crate) namespace: Namespace,
    pub(crate) position: Position,
    pub(crate) part: Part<Untyped>,
}

impl Event {
    #[inline]
    pub(crate) fn into_part<G: Shape>(self) -> Part<G> {
        if self.namespace.is_root() {
            return self.part.into_typed();
        }
        Part::Subgraph { namespace: self.namespace, part: Box::new(self.part) }
    }
}

/// What sees parts as they happen, beside the consumer.
pub(crate) trait Sink: Send + Sync {
    fn show(&self, event: &Event);
    /// A run has sent its last part.
    fn end(&self);
}

/// A sink, and the modes that it is shown.
#[derive(Clone)]
pub(crate) struct Tap {
    pub(crate) modes: StreamMode,
    pub(crate) sink: Arc<dyn Sink>,
}

/// A run with a tap makes the parts of both sets of modes, and each side gets only its own.
struct Fork {
    tap: Tap,
    consumed: StreamMode,
    /// How deep the run's own graph is.
    depth: usize,
}

impl Fork {
    /// Shows the event to the tap if it is for it, and says whether it is for the consumer.
    #[cold]
    fn pass(&self, event: &Event) -> bool {
        let is_nested = event.namespace.depth() > self.depth;
        let has = |modes: StreamMode| if is_nested { modes.nested() } else { modes }.intersects(event.part.mode());
        if has(self.tap.modes) {
            self.tap.sink.show(event);
        }
        has(self.consumed)
    }
}

impl Drop for Fork {
    fn drop(&mut self) {
        self.tap.sink.end();
    }
}

#[derive(Default)]
pub(crate) struct Queue {
    state: Mutex<State>,
    /// Written under the lock, and read without it before each step.
    turn: AtomicUsize,
    fork: Option<Box<Fork>>,
}

/// The consumer is reading parts; more are waiting for it; or it has read all and asked for more.
const READING: usize = 0;
const WAITING: usize = 1;
const WANTED: usize = 2;

#[derive(Default)]
struct State {
    events: VecDeque<Event>,
    /// How often the consumer has asked for more, so that a waiting subgraph gets its turn beside a node that keeps emitting.
    asks: u64,
    closed: bool,
    consumer: Option<Waker>,
    producers: Vec<Waker>,
}

impl Queue {
    /// For a run at `depth` that has a tap. Without modes for a consumer, it never holds the run back.
    pub(crate) fn tapped(tap: Tap, consumed: Option<StreamMode>, depth: usize) -> Self {
        let state = State { closed: consumed.is_none(), ..State::default() };
        let fork = Fork { tap, consumed: consumed.unwrap_or_default(), depth };
        Queue { state: Mutex::new(state), turn: AtomicUsize::new(READING), fork: Some(Box::new(fork)) }
    }

    /// Adds a part without waiting. Whoever can add many must then wait for room or for demand.
    #[inline]
    pub(crate) fn push(&self, event: Event) {
        if self.fork.as_ref().is_some_and(|fork| !fork.pass(&event)) {
            return;
        }
        let mut state = lock(&self.state);
        if !state.closed {
            self.turn.store(WAITING, Release);
            state.events.push_back(event);
            if let Some(consumer) = state.consumer.take() {
                drop(state);
                consumer.wake();
            }
        }
    }

    fn poll_until(&self, waker: &Waker, ready: impl FnOnce(&State) -> bool) -> Poll<()> {
        let mut state = lock(&self.state);
        if state.closed || ready(&state) {
            return Poll::Ready(());
        }
        if !state.producers.last().is_some_and(|known| known.will_wake(waker)) {
            state.producers.push(waker.clone());
        }
        Poll::Pending
    }

    pub(crate) fn poll_room(&self, waker: &Waker) -> Poll<()> {
        self.poll_until(waker, |state| state.events.len() < CAPACITY)
    }

    /// Ready once the consumer asks for more. `since` starts as `None`.
    #[inline]
    pub(crate) fn poll_wanted(&self, waker: &Waker, since: &mut Option<u64>) -> Poll<()> {
        let is_wanted = || self.turn.load(Acquire) == WANTED;
        if is_wanted() {
            return Poll::Ready(());
        }
        self.poll_until(waker, |state| is_wanted() || state.asks > *since.get_or_insert(state.asks))
    }

    /// Whether parts wait, so that the consumer has not asked for more and is sure to come back for them.
    #[inline]
    pub(crate) fn has_parts(&self) -> bool {
        self.turn.load(Acquire) == WAITING
    }

    /// Moves every waiting part to the consumer's own buffer, which is empty. With none waiting, this asks for more.
    #[inline]
    pub(crate) fn take(&self, buffer: &mut VecDeque<Event>, consumer: Option<&Waker>) {
        let mut state = lock(&self.state);
        std::mem::swap(&mut state.events, buffer);
        self.turn.store(if buffer.is_empty() { WANTED } else { READING }, Release);
        if buffer.is_empty() {
            state.asks += 1;
            state.consumer = consumer.cloned();
        }
        if !state.producers.is_empty() && (buffer.is_empty() || buffer.len() >= CAPACITY) {
            state.producers.drain(..).for_each(Waker::wake);
        }
    }

    pub(crate) fn was_asked(&self) -> bool {
        lock(&self.state).asks > 0
    }

    /// Drops every part from now on, and lets every producer go.
    pub(crate) fn close(&self) {
        let mut state = lock(&self.state);
        state.closed = true;
        state.events.clear();
        self.turn.store(READING, Release);
        state.producers.drain(..).for_each(Waker::wake);
    }
}
