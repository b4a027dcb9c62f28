//! A run as a `futures::Stream`.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::Transcript;
use super::blocking::last_item;
use super::v3::Feed;
use crate::driver::{Driven, Outcome};
use crate::engine::view::Shape;
use crate::error::Error;
use crate::event::{Event, Part, Queue};
use crate::stream::GraphOutput;

/// The parts of a run on tokio, then its error if it fails. Dropping it cancels the run.
#[must_use = "a stream runs nothing until it is read"]
pub struct AsyncStream<G> {
    events: Arc<Queue>,
    buffer: VecDeque<Event>,
    run: Option<Driven<Outcome>>,
    outcome: Option<Outcome>,
    has_ended: bool,
    shape: PhantomData<fn() -> G>,
}

impl<G: Shape> AsyncStream<G> {
    pub(crate) fn new(events: Arc<Queue>, run: Driven<Outcome>) -> Self {
        AsyncStream {
            events,
            buffer: VecDeque::new(),
            run: Some(run),
            outcome: None,
            has_ended: false,
            shape: PhantomData,
        }
    }

    /// The next part, without an import of `StreamExt`.
    #[allow(clippy::should_implement_trait, reason = "it is the async form")]
    pub async fn next(&mut self) -> Option<Result<Part<G>, Error>> {
        poll_fn(|cx| futures_core::Stream::poll_next(Pin::new(&mut *self), cx)).await
    }

    /// Runs on to the end, and gives what `invoke_async` would have.
    pub async fn output(mut self) -> Result<GraphOutput<G>, Error> {
        while poll_fn(|cx| self.poll_event(cx)).await.is_some() {}
        GraphOutput::of(self.outcome.take())
    }

    /// Runs to the end, and gives all parts in a form that is the same every time, for a snapshot test.
    pub async fn transcript(mut self) -> Transcript {
        let mut events = Vec::new();
        while let Some(event) = poll_fn(|cx| self.poll_event(cx)).await {
            events.push(event);
        }
        Transcript::new(events, self.outcome.take().and_then(Result::err).as_deref())
    }
}

impl<G: Shape> Feed for AsyncStream<G> {
    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<Option<Event>> {
        if self.buffer.is_empty() {
            self.events.take(&mut self.buffer, None);
        }
        if let Some(run) = self.run.as_mut().filter(|_| self.buffer.is_empty()) {
            if let Poll::Ready(outcome) = Pin::new(run).poll(cx) {
                (self.run, self.outcome) = (None, Some(outcome));
            }
            self.events.take(&mut self.buffer, Some(cx.waker()));
        }
        match self.buffer.pop_front() {
            None if self.run.is_some() => Poll::Pending,
            event => Poll::Ready(event),
        }
    }

    fn outcome(&mut self) -> Option<Outcome> {
        self.outcome.take()
    }
}

impl<G: Shape> futures_core::Stream for AsyncStream<G> {
    type Item = Result<Part<G>, Error>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        Poll::Ready(match ready!(this.poll_event(cx)) {
            Some(event) => Some(Ok(event.into_part())),
            None => last_item(this.outcome.as_ref(), &mut this.has_ended),
        })
    }
}
