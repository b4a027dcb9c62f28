//! What a call gives when it stops.

use std::fmt;

use super::json::{Object, WithInterrupts};
use crate::driver::{Finished, Outcome};
use crate::engine::view::{Interrupt, Shape};
use crate::error::Error;

/// How a call ended, if not with an error: finished, or paused.
#[must_use = "the run may have paused; `finished()` gives the output or says so"]
pub struct GraphOutput<G: Shape> {
    /// The output channels. After a pause it includes the writes of the tasks that finished.
    pub value: G::State,
    /// The questions that wait for an answer.
    pub interrupts: Vec<Interrupt>,
    paused: bool,
}

impl<G: Shape> GraphOutput<G> {
    #[inline]
    pub(crate) fn new(finished: Finished) -> Self {
        let Finished { mut engine, paused } = finished;
        let value = G::output(engine.layout, &mut engine.state);
        GraphOutput { value, paused: paused.is_some(), interrupts: paused.unwrap_or_default() }
    }

    /// For a stream that has been read to its end.
    pub(crate) fn of(outcome: Option<Outcome>) -> Result<Self, Error> {
        outcome.ok_or(Error::Cancelled)?.map(Self::new).map_err(|error| *error)
    }

    /// What LangGraph's v1 `invoke` returns: the output channels, with any questions under `__interrupt__`.
    pub fn v1(&self) -> impl serde::Serialize {
        WithInterrupts(&self.value, &self.interrupts)
    }

    /// Whether the run stopped at a question or a breakpoint.
    pub fn is_paused(&self) -> bool {
        self.paused
    }
}

impl<G: Shape> fmt::Debug for GraphOutput<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GraphOutput")
            .field("value", &self.value)
            .field("interrupts", &self.interrupts)
            .field("paused", &self.paused)
            .finish()
    }
}

impl<G: Shape> serde::Serialize for GraphOutput<G> {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Object(&[("value", &self.value), ("interrupts", &self.interrupts)]).serialize(out)
    }
}
