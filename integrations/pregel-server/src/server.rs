//! A server's options.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use axum::http::request::Parts;
use pregel_runtime::checkpoint::{Saver, SqliteSaver};
use pregel_runtime::store::Store;
use pregel_runtime::{BoxError, Graph, Untyped};
use tokio::net::TcpListener;

use crate::app::App;
use crate::error::Error;
use crate::guard::Guard;
use crate::limits::Limits;
use crate::service::{Listening, Service};

type Storage = (Arc<dyn Saver>, Store);
type Open = Box<dyn FnOnce() -> Result<Storage, BoxError> + Send>;

/// The graphs to serve, and how. By default it listens on `127.0.0.1:2024` and keeps its data in `pregel.db`.
///
/// ```no_run
/// # async fn example(graph: pregel_runtime::Graph<pregel_runtime::Untyped>) -> Result<(), pregel_server::Error> {
/// pregel_server::Server::new().graph("support", graph).sqlite("support.db").port(8080).serve().await
/// # }
/// ```
#[must_use]
pub struct Server {
    graphs: Vec<(String, Graph<Untyped>)>,
    open: Open,
    address: SocketAddr,
    name: String,
    guard: Guard,
    limits: Limits,
}

fn sqlite(path: PathBuf) -> Open {
    Box::new(move || Ok((Arc::new(SqliteSaver::open(&path)?), Store::sqlite(&path)?)))
}

impl Default for Server {
    fn default() -> Self {
        Server {
            graphs: Vec::new(),
            open: sqlite("pregel.db".into()),
            address: (Ipv4Addr::LOCALHOST, 2024).into(),
            name: "default".into(),
            guard: Guard::default(),
            limits: Limits::default(),
        }
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("graphs", &self.graphs).field("address", &self.address).finish_non_exhaustive()
    }
}

impl Server {
    /// A server with no graph yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Serves a graph as the assistant `name`. It keeps its context and options, and gets the server's saver and store.
    pub fn graph<G>(mut self, name: impl Into<String>, graph: Graph<G>) -> Self {
        self.graphs.push((name.into(), graph.untyped()));
        self
    }

    /// Keeps threads, runs and the store in this SQLite file.
    pub fn sqlite(self, path: impl Into<PathBuf>) -> Self {
        Server { open: sqlite(path.into()), ..self }
    }

    /// Keeps them in PostgreSQL, given a URL or `PostgresOptions`.
    #[cfg(feature = "postgres")]
    pub fn postgres(self, options: impl Into<pregel_runtime::checkpoint::PostgresOptions>) -> Self {
        use pregel_runtime::checkpoint::PostgresSaver;
        let options = options.into();
        let open: Open =
            Box::new(move || Ok((Arc::new(PostgresSaver::connect(options.clone())?), Store::postgres(options)?)));
        Server { open, ..self }
    }

    /// Keeps them in this saver and store, such as a store that has embeddings.
    pub fn storage(self, saver: impl Saver, store: Store) -> Self {
        Server { open: Box::new(|| Ok((Arc::new(saver), store))), ..self }
    }

    /// Listens on this port, or on a free one if it is 0.
    pub fn port(mut self, port: u16) -> Self {
        self.address.set_port(port);
        self
    }

    /// Listens on this address. Any but loopback needs [`token`](Self::token) or [`authenticate`](Self::authenticate).
    pub fn address(self, address: impl Into<SocketAddr>) -> Self {
        Server { address: address.into(), ..self }
    }

    /// Tells this server from others on the same database. After a restart it takes up the runs that it had accepted
    /// under this name.
    pub fn name(self, name: impl Into<String>) -> Self {
        Server { name: name.into(), ..self }
    }

    /// Admits only requests with this token, as `x-api-key` or `Authorization: Bearer`.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.guard.token = Some(token.into());
        self
    }

    /// Admits only requests for whose head `hook` gives `true`. With a [`token`](Self::token), they need both.
    pub fn authenticate<F>(mut self, hook: impl Fn(Parts) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = bool> + Send + 'static,
    {
        self.guard.hook = Some(Box::new(move |head| Box::pin(hook(head))));
        self
    }

    /// Answers to this host name, on any port. It needs [`token`](Self::token) or [`authenticate`](Self::authenticate).
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.guard.hosts.push(host.into());
        self
    }

    /// Lets pages from this origin, such as `http://localhost:5173`, call the server.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.guard.origins.push(origin.into());
        self
    }

    /// Replaces the default limits.
    pub fn limits(self, limits: Limits) -> Self {
        Server { limits, ..self }
    }

    /// Serves until Ctrl-C or `SIGTERM`, then shuts down as [`Service::shutdown`] does.
    pub async fn serve(self) -> Result<(), Error> {
        self.bind().await?.serve().await
    }

    /// Starts, and takes the address without serving yet.
    pub async fn bind(self) -> Result<Listening, Error> {
        let address = self.address;
        if !address.ip().to_canonical().is_loopback() && !self.guard.authenticates() {
            return Err(Error::Unprotected(format!("the address {address}")));
        }
        let failed = |error| Error::Listen(address, error);
        let listener = TcpListener::bind(address).await.map_err(failed)?;
        Ok(Listening { address: listener.local_addr().map_err(failed)?, listener, service: self.start().await? })
    }

    /// Opens the database and takes up the runs that were left in it, for a router to mount in your own app.
    pub async fn start(self) -> Result<Service, Error> {
        self.guard.check()?;
        if self.limits.running_runs == 0 {
            return Err(Error::Invalid("the limit `running_runs` is 0, so no run would start".into()));
        }
        let mut graphs = BTreeMap::new();
        for (name, graph) in self.graphs {
            if name.is_empty() || graphs.insert(name.clone(), graph).is_some() {
                return Err(Error::Invalid(format!("each graph needs a name of its own, and {name:?} is not one")));
            }
        }
        let storage = tokio::task::spawn_blocking(self.open).await.map_err(Error::storage)?.map_err(Error::Storage)?;
        Service::start(App::new(graphs, storage, self.name.clone(), self.limits), self.name, self.guard).await
    }
}
