//! A started server: its router, its listener and its shutdown.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::time::timeout;

use crate::app::App;
use crate::error::Error;
use crate::guard::Guard;
use crate::runs::Runs;
use crate::{api, inspector};

/// A server that is taking runs. Serve its [`router`](Self::router), and call [`shutdown`](Self::shutdown) at the end.
#[must_use]
pub struct Service {
    router: Router,
    runs: Arc<Runs>,
}

impl Service {
    pub(crate) async fn start(app: App, name: String, guard: Guard) -> Result<Self, Error> {
        let runs = Runs::start(Arc::new(app), name).await?;
        Ok(Service { router: guard.protect(api::router(runs.clone()), inspector::router()), runs })
    }

    /// The API and the inspector, behind the server's checks. It can be nested under any path.
    pub fn router(&self) -> Router {
        self.router.clone()
    }

    /// Refuses new runs, and returns when no run executes. Runs with a waiting client get
    /// [`shutdown_grace`](crate::Limits::shutdown_grace) to end. The others stop after their current step, and go on
    /// at the next start.
    pub async fn shutdown(self) {
        self.runs.shut_down().await;
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").field("graphs", &self.runs.app.graphs.keys()).finish_non_exhaustive()
    }
}

/// A started server that has its address.
#[derive(Debug)]
#[must_use]
pub struct Listening {
    pub(crate) service: Service,
    pub(crate) listener: TcpListener,
    pub(crate) address: SocketAddr,
}

impl Listening {
    /// The address, with the port that was chosen.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until Ctrl-C or `SIGTERM`, then shuts down as [`Service::shutdown`] does.
    pub async fn serve(self) -> Result<(), Error> {
        self.serve_until(signalled()).await
    }

    /// Serves until `stop` is ready, then shuts down.
    pub async fn serve_until(self, stop: impl Future<Output = ()>) -> Result<(), Error> {
        let Listening { service, listener, address } = self;
        // Events are small, and would otherwise wait for one another's acknowledgements.
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let (close, closing) = tokio::sync::oneshot::channel::<()>();
        let serving = axum::serve(listener, service.router().into_make_service_with_connect_info::<SocketAddr>());
        let mut serving = serving.with_graceful_shutdown(async { drop(closing.await) }).into_future();
        let grace = service.runs.app.limits.shutdown_grace;
        // Clients can still connect while runs drain, to read their ends.
        tokio::select! {
            served = &mut serving => return served.map_err(|error| Error::Listen(address, error)),
            () = async { stop.await; service.shutdown().await } => drop(close),
        }
        timeout(grace, serving).await.unwrap_or(Ok(())).map_err(|error| Error::Listen(address, error))
    }
}

async fn signalled() {
    #[cfg(unix)]
    if let Ok(mut terminate) = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate()) {
        return tokio::select! { _ = terminate.recv() => {}, Ok(()) = tokio::signal::ctrl_c() => {} };
    }
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
