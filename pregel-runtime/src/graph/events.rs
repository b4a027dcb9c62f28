//! `stream_events`: the v3 stream, on either driver.

use super::{Graph, Start};
use crate::driver::Request;
use crate::engine::view::{Blocks, Shape};
use crate::error::Error;
use crate::event::StreamMode;
use crate::stream::v3::{Feed, Run};

impl<G: Shape> Graph<G> {
    /// Runs the graph as its projections are read: values, messages, subgraphs and others. They choose the modes.
    /// See [`v3`](crate::v3).
    pub fn stream_events(&self, start: impl Start<G>) -> Run<G>
    where
        G::Driver: Blocks<G>,
    {
        self.mux(start, Self::pull)
    }

    /// [`stream_events`](Self::stream_events) on tokio, where each projection is a `futures::Stream`.
    #[cfg(feature = "tokio")]
    pub fn stream_events_async(&self, start: impl Start<G>) -> Run<G, crate::v3::Async> {
        self.mux(start, Self::drive)
    }

    fn mux<F: Feed, M: 'static>(
        &self,
        start: impl Start<G>,
        open: fn(&Self, Result<Request, Error>, StreamMode) -> F,
    ) -> Run<G, M> {
        let (graph, request) = (self.clone(), self.request(start));
        Run::new(self.wiring().name, self.options.namespace_depth(), move |modes| open(&graph, request, modes))
    }
}
