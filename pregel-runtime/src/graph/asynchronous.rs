//! The same calls as futures. They are `Send` and borrow nothing, and dropping one cancels its run.

use std::sync::Arc;

use super::run::boxed;
use super::{Graph, GraphOutput, History, Start, StateUpdate};
use crate::checkpoint::{ThreadFilter, ThreadInfo};
use crate::driver::{self, Driven, Finished, Outcome, Request};
use crate::engine::CheckpointId;
use crate::engine::view::Shape;
use crate::error::Error;
use crate::event::{Snapshot, StreamMode};
use crate::stream::AsyncStream;
use crate::task::{Executor, Halt, Host, Options, Program, joined};

async fn invoke(options: Arc<Options>, program: &'static Program, request: Result<Request, Error>) -> Outcome {
    let mut request = request?;
    if driver::begin_async(&options, program, &mut request).await.map_err(Halt::into_error)? {
        return Ok(Finished { engine: request.engine, paused: None });
    }
    let host = Host::new(options, Executor::Tokio, None);
    Driven::new(host.clone(), boxed(host, program, Ok(request))).await
}

impl<G: Shape> Graph<G> {
    /// [`invoke`](Self::invoke) on tokio. Async nodes are polled together, and blocking ones never run on the executor.
    pub fn invoke_async<S: Start<G>>(
        &self,
        start: S,
    ) -> impl Future<Output = Result<GraphOutput<G>, Error>> + Send + use<G, S> {
        let run = invoke(self.options.clone(), self.program, self.request(start));
        async move { run.await.map(GraphOutput::new).map_err(|error| *error) }
    }

    /// [`stream`](Self::stream) on tokio, as a `futures::Stream`.
    pub fn stream_async(&self, start: impl Start<G>, modes: StreamMode) -> AsyncStream<G> {
        self.drive(self.request(start), modes)
    }

    pub(super) fn drive(&self, request: Result<Request, Error>, modes: StreamMode) -> AsyncStream<G> {
        let host = Host::new(self.options.clone(), Executor::Tokio, Some(modes));
        let events = host.events.clone().unwrap_or_default();
        AsyncStream::new(events, Driven::new(host.clone(), boxed(host, self.program, request)))
    }

    /// [`update_state`](Self::update_state) on tokio.
    pub async fn update_state_async(&self, update: StateUpdate<G>) -> Result<CheckpointId, Error> {
        self.bulk_update_state_async(vec![update]).await
    }

    /// [`bulk_update_state`](Self::bulk_update_state) on tokio.
    pub async fn bulk_update_state_async(&self, updates: Vec<StateUpdate<G>>) -> Result<CheckpointId, Error> {
        let (host, program, edits) =
            (Host::new(self.options.clone(), Executor::Tokio, None), self.program, self.edits(updates)?);
        Driven::new(host.clone(), Box::pin(async move { driver::update(&host, program, edits).await })).await
    }

    /// Makes a blocking call to the saver off the executor.
    async fn unblocked<T: Send + 'static>(&self, call: impl FnOnce(&Self) -> T + Send + 'static) -> T {
        if !self.options.saver.as_ref().is_some_and(|saver| saver.blocks()) {
            return call(self);
        }
        let graph = self.clone();
        joined(tokio::task::spawn_blocking(move || call(&graph)).await).await
    }

    /// [`get_state`](Self::get_state) on tokio.
    pub async fn get_state_async(&self) -> Result<Snapshot<G>, Error> {
        self.unblocked(Self::get_state).await
    }

    /// [`get_state_with_subgraphs`](Self::get_state_with_subgraphs) on tokio.
    pub async fn get_state_with_subgraphs_async(&self) -> Result<Snapshot<G>, Error> {
        self.unblocked(Self::get_state_with_subgraphs).await
    }

    /// [`get_state_history`](Self::get_state_history) on tokio. It loads all that `query` selects, so give a long
    /// thread a limit.
    pub async fn get_state_history_async(&self, query: History) -> Result<Vec<Snapshot<G>>, Error> {
        self.unblocked(|graph| graph.get_state_history(query).collect()).await
    }

    /// [`threads`](Self::threads) on tokio.
    pub async fn threads_async(&self, filter: ThreadFilter) -> Result<Vec<ThreadInfo>, Error> {
        self.unblocked(move |graph| graph.threads(&filter)).await
    }

    /// [`thread_info`](Self::thread_info) on tokio.
    pub async fn thread_info_async(&self) -> Result<Option<ThreadInfo>, Error> {
        self.unblocked(Self::thread_info).await
    }

    /// [`label_thread`](Self::label_thread) on tokio.
    pub async fn label_thread_async(&self) -> Result<(), Error> {
        self.unblocked(Self::label_thread).await
    }

    /// [`delete_thread`](Self::delete_thread) on tokio.
    pub async fn delete_thread_async(&self) -> Result<(), Error> {
        self.unblocked(Self::delete_thread).await
    }

    /// [`copy_thread`](Self::copy_thread) on tokio.
    pub async fn copy_thread_async(&self, to: impl AsRef<str> + Send + 'static) -> Result<(), Error> {
        self.unblocked(|graph| graph.copy_thread(to)).await
    }

    /// [`prune`](Self::prune) on tokio.
    pub async fn prune_async(&self, keep: usize) -> Result<usize, Error> {
        self.unblocked(move |graph| graph.prune(keep)).await
    }
}
