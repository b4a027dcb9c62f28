//! A run as an iterator.

use std::marker::PhantomData;
use std::task::{Context, Poll};

use super::Transcript;
use super::v3::Feed;
use crate::driver::{Outcome, Pulled};
use crate::engine::view::Shape;
use crate::error::Error;
use crate::event::{Event, Part};
use crate::stream::GraphOutput;

/// The parts of a run, then its error if it fails. Dropping it cancels the run and waits for the tasks in flight.
#[must_use = "a stream runs nothing until it is read"]
pub struct Stream<G> {
    run: Pulled<Outcome>,
    has_ended: bool,
    shape: PhantomData<fn() -> G>,
}

impl<G: Shape> Stream<G> {
    pub(crate) fn new(run: Pulled<Outcome>) -> Self {
        Stream { run, has_ended: false, shape: PhantomData }
    }

    /// Runs on to the end, and gives what `invoke` would have.
    pub fn output(mut self) -> Result<GraphOutput<G>, Error> {
        while self.run.next().is_some() {}
        GraphOutput::of(self.run.outcome.take())
    }

    /// Runs to the end, and gives all parts in a form that is the same every time, for a snapshot test.
    pub fn transcript(mut self) -> Transcript {
        let events = std::iter::from_fn(|| self.run.next()).collect();
        Transcript::new(events, self.run.outcome.take().and_then(Result::err).as_deref())
    }
}

impl<G: Shape> Iterator for Stream<G> {
    type Item = Result<Part<G>, Error>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        if let Some((_, node, update)) = self.run.stride() {
            return Some(Ok(Part::update(node, update)));
        }
        match self.run.next() {
            Some(event) => Some(Ok(event.into_part())),
            None => last_item(self.run.outcome.as_ref(), &mut self.has_ended),
        }
    }
}

impl<G: Shape> Feed for Stream<G> {
    fn poll_event(&mut self, _: &mut Context<'_>) -> Poll<Option<Event>> {
        Poll::Ready(self.run.next())
    }

    fn outcome(&mut self) -> Option<Outcome> {
        self.run.outcome.take()
    }
}

/// A failed run's error, once.
pub(super) fn last_item<T>(outcome: Option<&Outcome>, has_ended: &mut bool) -> Option<Result<T, Error>> {
    let error = outcome?.as_ref().err().filter(|_| !std::mem::replace(has_ended, true))?;
    Some(Err(Error::clone(error)))
}

impl<G: Shape> std::iter::FusedIterator for Stream<G> {}
