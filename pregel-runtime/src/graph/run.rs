//! `invoke` and `stream`.

use std::pin::pin;
use std::sync::Arc;

use super::{Graph, GraphOutput, Start};
use crate::driver::{self, Boxed, Finished, Outcome, Pulled, Request};
use crate::engine::view::{Blocks, Shape};
use crate::error::Error;
use crate::event::StreamMode;
use crate::glue::{Fields, Record, Spec};
use crate::observe::has_subscriber;
use crate::stream::Stream;
use crate::task::{Executor, Host, Program};

impl<G: Spec> GraphOutput<G> {
    /// The output, with plain fields.
    ///
    /// # Errors
    /// If the run is paused, or an output that is not optional is empty.
    #[inline]
    pub fn finished(mut self) -> Result<G::Output, Error> {
        let graph = G::WIRING.name;
        if self.is_paused() {
            return Err(Error::Paused { graph, questions: self.interrupts.len() });
        }
        let output = G::Output::build(&mut Fields::State(&mut self.value));
        output.map_err(|channel| Error::EmptyOutput { graph, channel: G::WIRING.channels[channel].name })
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
