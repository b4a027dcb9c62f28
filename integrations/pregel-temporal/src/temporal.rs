//! The handle: a connection to Temporal, and the options of the runs that it starts.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use pregel_runtime::{Graph, GraphOutput, Shape, Start};
use temporalio_client::{Client, ClientOptions, ConnectionOptions, Url};

use crate::settings::{Settings, check_queue};
use crate::{Error, Run, Worker};

/// A connection to Temporal, from which runs are started and workers made.
///
/// Like a graph's handle, it is cheap to clone, and each option gives a new one. The options travel with the runs that
/// it starts, and one that is out of range is refused then.
///
/// ```no_run
/// # use pregel_runtime::prelude::*;
/// # use pregel_temporal::Temporal;
/// # #[node(subscribe = "a", write = "b")]
/// # fn double(a: &str) -> String { a.repeat(2) }
/// # graph! { Doubler { channels { #[input] a: String, #[output] b: String } nodes { double } } }
/// # async fn example(doubler: Doubler) -> Result<(), BoxError> {
/// let temporal = Temporal::from_env().await?.queue("text").route(&doubler, DoublerNode::Double, "gpu");
/// let run = temporal.start(&doubler.thread("1"), DoublerInput { a: "foo".into() }).await?;
/// assert_eq!(run.output().await?.finished()?.b, "foofoo");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Temporal {
    client: Client,
    queue: String,
    /// Task queues, by the names of a graph and a node.
    routes: BTreeMap<(&'static str, String), String>,
    settings: Settings,
}

impl Temporal {
    /// Connects to the namespace `default` of the server at a URL such as `http://localhost:7233`. With `https` it
    /// uses TLS and the system's root certificates.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| Error::Invalid("Temporal's URL must look like `http://localhost:7233`".into()))?;
        let tls = (url.scheme() == "https").then(Default::default);
        Self::open(ConnectionOptions::new(url).maybe_tls_options(tls).build(), ClientOptions::new("default").build())
            .await
    }

    /// Connects as Temporal's own tools do: by `TEMPORAL_ADDRESS`, `TEMPORAL_NAMESPACE`, `TEMPORAL_API_KEY` and the
    /// `TEMPORAL_TLS_*` variables, or by a profile in `temporal.toml`. With none of them it is `localhost:7233`.
    pub async fn from_env() -> Result<Self, Error> {
        let (connection, client) = ClientOptions::load_from_config(Default::default())
            .map_err(|error| Error::Invalid(format!("could not read Temporal's settings: {error}")))?;
        Self::open(connection, client).await
    }

    async fn open(connection: ConnectionOptions, client: ClientOptions) -> Result<Self, Error> {
        Client::connect(connection, client).await.map(Self::new).map_err(Error::temporal("connect to Temporal"))
    }

    /// Uses a client of Temporal's SDK.
    pub fn new(client: Client) -> Self {
        Temporal { client, queue: "pregel".into(), routes: BTreeMap::new(), settings: Settings::default() }
    }

    /// The client of Temporal's SDK.
    pub fn client(&self) -> &Client {
        &self.client
    }

    fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        changed
    }

    /// The task queue that runs are started on and workers poll. The default is `pregel`.
    #[must_use]
    pub fn queue(&self, name: impl Into<String>) -> Self {
        self.with(|this| this.queue = name.into())
    }

    /// Sends the tasks of one node to a task queue of their own, which a worker polls with [`Worker::queues`].
    #[must_use]
    pub fn route<G: Shape>(&self, graph: &Graph<G>, node: G::Node, queue: impl Into<String>) -> Self {
        self.with(|this| drop(this.routes.insert((graph.wiring().name, node.to_string()), queue.into())))
    }

    /// The most tasks of a run that are queued or running at once, up to 1,000. The default is 500.
    #[must_use]
    pub fn window(&self, tasks: usize) -> Self {
        self.with(|this| this.settings.window = tasks)
    }

    /// How long a worker may be silent before its tasks go to others, from 2 s. The default is 20 s. Workers heartbeat
    /// by themselves, so this does not bound a task.
    #[must_use]
    pub fn heartbeat_timeout(&self, timeout: Duration) -> Self {
        self.with(|this| this.settings.heartbeat_timeout = timeout)
    }

    /// How often a task is handed out while workers die or shut down under it, or cannot reach the database. Then the
    /// run fails. The default is 10, whose waits add up to four minutes. A node's own errors are not tried again here.
    #[must_use]
    pub fn attempts(&self, attempts: u32) -> Self {
        self.with(|this| this.settings.attempts = attempts)
    }

    /// The length of history at which a workflow continues as new, up to 20,000, unless the server suggests it sooner.
    /// The default is 10,000.
    #[must_use]
    pub fn history_events(&self, events: u32) -> Self {
        self.with(|this| this.settings.history_events = events)
    }

    /// A worker for this handle's queue, with no graphs yet.
    pub fn worker(&self) -> Worker {
        Worker::new(self.client.clone(), self.queue.clone())
    }

    /// Starts a run and waits for its output. Dropping the future does not stop the run.
    pub async fn invoke<G: Shape>(
        &self,
        thread: &Graph<G>,
        start: impl Start<G> + Send + 'static,
    ) -> Result<GraphOutput<G>, Error> {
        self.start(thread, start).await?.output().await
    }

    /// Starts a run on the handle's thread, from an input or a `Command`. It returns once Temporal has the run.
    ///
    /// # Errors
    /// Those with which a local call refuses to start, such as a busy thread. If Temporal does not take the run, the
    /// thread is released with its input stored, and `Command::proceed()` tries again.
    pub async fn start<G: Shape>(
        &self,
        thread: &Graph<G>,
        start: impl Start<G> + Send + 'static,
    ) -> Result<Run<G>, Error> {
        let settings = self.settings_for(thread)?;
        // On a task of its own, so that dropping this future cannot leave a claimed thread without a workflow.
        let launch =
            tokio::spawn(Run::launch(self.client.clone(), self.queue.clone(), settings, thread.clone(), start));
        launch.await.map_err(Error::temporal("start the run"))?
    }

    /// The latest run that any process started on the handle's thread through Temporal, whether or not it has ended.
    pub async fn attach<G: Shape>(&self, thread: &Graph<G>) -> Result<Option<Run<G>>, Error> {
        Run::latest(&self.client, thread).await
    }

    fn settings_for<G>(&self, graph: &Graph<G>) -> Result<Settings, Error> {
        let (wiring, mut settings) = (graph.wiring(), self.settings.clone());
        for ((_, name), queue) in self.routes.iter().filter(|((graph, _), _)| *graph == wiring.name) {
            let node = wiring.nodes.iter().find(|node| node.name == name);
            let node = node.ok_or_else(|| Error::Invalid(format!("graph `{}` has no node `{name}`", wiring.name)))?;
            settings.routes.insert(node.key.to_owned(), queue.clone());
        }
        check_queue(&self.queue)?;
        settings.check()?;
        Ok(settings)
    }
}

impl fmt::Debug for Temporal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Temporal").field("queue", &self.queue).field("routes", &self.routes).finish_non_exhaustive()
    }
}
