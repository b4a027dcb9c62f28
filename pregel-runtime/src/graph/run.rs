//! `invoke` and `stream`.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;

use super::{Graph, Start};
use crate::driver::{self, Boxed, Finished, Outcome, Pulled, Request};
use crate::engine::view::{Blocks, Interrupt, Shape};
use crate::error::Error;
use crate::event::StreamMode;
use crate::glue::{Fields, Record, Spec};
use crate::observe::has_subscriber;
use crate::stream::Stream;
use crate::task::{Executor, Host, Program};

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
        crate::stream::WithInterrupts(&self.value, &self.interrupts)
    }

    /// Whether the run stopped at a question or a breakpoint.
    pub fn is_paused(&self) -> bool {
        self.paused
    }
}

impl<G: Spec> GraphOutput<G> {
    /// The output, with plain fields.
    ///
    /// # Errors
    /// If the run is paused, or an output that is not optional is empty.
    #[inline]
    pub fn finished(mut self) -> Result<G::Output, Error> {
        let graph = G::WIRING.name;
        if self.paused {
            return Err(Error::Paused { graph, questions: self.interrupts.len() });
        }
        let output = G::Output::build(&mut Fields::State(&mut self.value));
        output.map_err(|channel| Error::EmptyOutput { graph, channel: G::WIRING.channels[channel].name })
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
        crate::stream::Object(&[("value", &self.value), ("interrupts", &self.interrupts)]).serialize(out)
    }
}

impl<G: Shape> Graph<G> {
    /// Runs the graph on this thread until it finishes or pauses. `start` is its input struct or a
    /// [`Command`](super::Command).
    #[inline]
    pub fn invoke(&self, start: impl Start<G>) -> Result<GraphOutput<G>, Error>
    where
        G::Driver: Blocks<G>,
    {
        let finished = invoke(&self.options, self.program, self.request(start)?);
        finished.map(GraphOutput::new).map_err(|error| *error)
    }

    /// Runs the graph as its parts are read. No step starts before the next part is asked for, and dropping the
    /// stream cancels the run.
    ///
    /// ```
    /// # use pregel_runtime::prelude::*;
    /// # #[node(subscribe = "a", write = "b")]
    /// # fn double(a: &str) -> String { a.repeat(2) }
    /// # graph! { Doubler { channels { #[input] a: String, #[output] b: String } nodes { double } } }
    /// for part in Doubler::new().stream(DoublerInput { a: "foo".into() }, StreamMode::UPDATES) {
    ///     if let Part::Update { node, update, .. } = part? {
    ///         assert_eq!((node, update.b.as_deref()), (DoublerNode::Double, Some("foofoo")));
    ///     }
    /// }
    /// # Ok::<(), pregel_runtime::Error>(())
    /// ```
    pub fn stream(&self, start: impl Start<G>, modes: StreamMode) -> Stream<G>
    where
        G::Driver: Blocks<G>,
    {
        self.pull(self.request(start), modes)
    }

    pub(super) fn pull(&self, request: Result<Request, Error>, modes: StreamMode) -> Stream<G> {
        let host = Host::new(self.options.clone(), Executor::Threads, Some(modes));
        let run = boxed(host.clone(), self.program, request);
        Stream::new(Pulled::new(host, run))
    }
}

fn invoke(options: &Arc<crate::task::Options>, program: &'static Program, mut request: Request) -> Outcome {
    if driver::begin(options, program, &mut request)? {
        return Ok(Finished { engine: request.engine, paused: None });
    }
    wait(options, program, request)
}

#[inline(never)]
fn wait(options: &Arc<crate::task::Options>, program: &'static Program, request: Request) -> Outcome {
    let host = Host::new(options.clone(), Executor::Threads, None);
    let run = pin!(driver::run(&host, program, request));
    if has_subscriber() {
        host.block_on(Box::pin(driver::traced(&host, program, run)).as_mut())
    } else {
        host.block_on(run)
    }
}

pub(super) fn boxed(host: Arc<Host>, program: &'static Program, request: Result<Request, Error>) -> Boxed<Outcome> {
    Box::pin(async move {
        let run = pin!(driver::run(&host, program, request?));
        if has_subscriber() { Box::pin(driver::traced(&host, program, run)).await } else { run.await }
    })
}
