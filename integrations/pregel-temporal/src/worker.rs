//! A worker process: its graphs, the task queues that it polls, and its shutdown.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use futures::future::{Either, join_all, select};
use pregel_runtime::Graph;
use temporalio_client::Client;
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};
use tokio::sync::{Notify, oneshot};

use crate::Error;
use crate::activities::Graphs;
use crate::settings::{FOREVER, HEARTBEAT, check_queue, within};
use crate::workflow::Supersteps;

/// Runs the tasks of its graphs. [`Temporal::worker`](crate::Temporal::worker) makes one.
///
/// Every worker of a task queue must have every graph whose runs or nodes use that queue.
///
/// ```no_run
/// # use pregel_runtime::prelude::*;
/// # #[node(subscribe = "a", write = "b")]
/// # fn double(a: &str) -> String { a.repeat(2) }
/// # graph! { Doubler { channels { #[input] a: String, #[output] b: String } nodes { double } } }
/// # async fn example(temporal: pregel_temporal::Temporal, saver: PostgresSaver) -> Result<(), BoxError> {
/// temporal.worker().graph(&Doubler::new().saver(saver))?.queues(["gpu"]).slots(2).run().await?;
/// # Ok(()) }
/// ```
#[must_use = "a worker does nothing until it is run"]
pub struct Worker {
    client: Client,
    graphs: Graphs,
    queues: BTreeSet<String>,
    slots: usize,
    grace: Duration,
}

impl Worker {
    pub(crate) fn new(client: Client, queue: String) -> Self {
        Worker { client, graphs: Graphs::default(), queues: [queue].into(), slots: 100, grace: Duration::from_secs(20) }
    }

    /// Adds a graph under its name, with the handle's saver, context, store, cache and limits.
    ///
    /// # Errors
    /// If it has no saver or has an untracked channel, or the worker already has a graph of that name.
    pub fn graph<G>(mut self, graph: &Graph<G>) -> Result<Self, Error> {
        let remote = graph.untyped().remote()?;
        let name = remote.name().to_owned();
        match self.graphs.0.insert(name.clone(), remote) {
            None => Ok(self),
            Some(_) => Err(Error::Invalid(format!("the worker already has a graph named `{name}`"))),
        }
    }

    /// Polls these task queues, in place of the handle's [`queue`](crate::Temporal::queue).
    pub fn queues(self, queues: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Worker { queues: queues.into_iter().map(Into::into).collect(), ..self }
    }

    /// The most tasks that it runs at once from each queue. The default is 100. A blocking node takes one of
    /// tokio's blocking threads, of which there are 512 unless the runtime is built with more.
    pub fn slots(self, tasks: usize) -> Self {
        Worker { slots: tasks, ..self }
    }

    /// How long running tasks get to finish at shutdown, before they are cancelled and left to other workers. The
    /// default is 20 s.
    pub fn grace(self, grace: Duration) -> Self {
        Worker { grace: grace.min(FOREVER), ..self }
    }

    /// Works until Ctrl-C or SIGTERM, and then shuts down as [`run_until`](Self::run_until) does.
    pub async fn run(self) -> Result<(), Error> {
        self.run_until(signalled().map_err(Error::temporal("listen for signals"))?).await
    }

    /// Works until `shutdown` is ready. Then it takes no more tasks, and returns once the running ones have ended.
    /// Dropping the future starts the same shutdown and does not wait for it.
    pub async fn run_until(self, shutdown: impl Future<Output = ()>) -> Result<(), Error> {
        within("slots", self.slots, 1..=100_000)?;
        self.queues.iter().try_for_each(|queue| check_queue(queue))?;
        if self.graphs.0.is_empty() || self.queues.is_empty() {
            return Err(Error::Invalid("a worker needs at least one graph and one task queue".into()));
        }

        // The SDK's future is not `Send`. On a thread of its own it lets this one be spawned. Tasks still run on the
        // caller's runtime.
        let ((running, stopped), (report, outcome)) = (oneshot::channel::<()>(), oneshot::channel());
        let tokio = tokio::runtime::Handle::current();
        std::thread::Builder::new()
            .name("pregel-temporal".into())
            .spawn(move || drop(report.send(tokio.block_on(self.poll(stopped)))))
            .map_err(Error::temporal("start the worker"))?;
        let outcome = match select(outcome, std::pin::pin!(shutdown)).await {
            Either::Left((outcome, _)) => outcome,
            Either::Right(((), outcome)) => {
                drop(running);
                outcome.await
            }
        };
        outcome.map_err(|_| Error::temporal("run the worker")("its thread panicked"))?
    }

    /// Polls every queue until the sender of `stopped` is dropped, or one of them fails.
    async fn poll(self, stopped: oneshot::Receiver<()>) -> Result<(), Error> {
        let runtime = Runtime::from_current_tokio(Default::default()).map_err(Error::temporal("start the worker"))?;
        let workers = self.queues.iter().map(|queue| self.on_queue(&runtime, queue));
        let mut workers = workers.collect::<Result<Vec<_>, _>>()?;
        let shutdowns: Vec<_> = workers.iter().map(temporalio_sdk::Worker::shutdown_handle).collect();

        let failed = Notify::new();
        let polling = join_all(workers.iter_mut().map(async |worker| {
            let outcome = worker.run().await;
            failed.notify_one();
            outcome.map_err(Error::temporal("run the worker"))
        }));
        let stopping = async {
            select(stopped, std::pin::pin!(failed.notified())).await;
            shutdowns.iter().for_each(|shutdown| shutdown());
        };
        tokio::join!(polling, stopping).0.into_iter().collect()
    }

    /// Each queue takes workflows too, so it does not matter to a worker which of them clients start their runs on.
    fn on_queue(&self, runtime: &Runtime, queue: &str) -> Result<temporalio_sdk::Worker, Error> {
        let bookkeeping = || FixedSizeSlotSupplier::new(100);
        let tuner = TunerHolder::builder()
            .activity_task_slot_supplier(FixedSizeSlotSupplier::new(self.slots))
            .workflow_task_slot_supplier(bookkeeping())
            .local_activity_task_slot_supplier(bookkeeping())
            .nexus_task_slot_supplier(bookkeeping());
        // The workflow's code is this crate's alone. By default the SDK would hash the whole program.
        let build = concat!(env!("CARGO_PKG_NAME"), "-", env!("CARGO_PKG_VERSION"));
        let options = WorkerOptions::new(queue)
            .deployment_options(WorkerDeploymentOptions::from_build_id(build.to_owned()))
            .tuner(tuner.build())
            .graceful_shutdown_period(self.grace)
            // By default the SDK holds heartbeats back for most of their timeout, and cancellations with them.
            .max_heartbeat_throttle_interval(HEARTBEAT / 2)
            // How long a run waits for the worker that has its workflow cached, which may be dead.
            .sticky_queue_schedule_to_start_timeout(Duration::from_secs(5))
            .register_activities(self.graphs.clone())
            .register_workflow::<Supersteps>()
            .map_err(Error::temporal("start the worker"))?;
        temporalio_sdk::Worker::new(runtime, self.client.clone(), options.build())
            .map_err(Error::temporal("start the worker"))
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut worker = f.debug_struct("Worker");
        worker.field("graphs", &self.graphs.0.keys()).field("queues", &self.queues).finish_non_exhaustive()
    }
}

/// Listens from the moment of the call, so no signal finds a worker that has a task and no handler.
#[cfg(unix)]
fn signalled() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    })
}

#[cfg(windows)]
fn signalled() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or(()) })
}
