//! The sizes and times that bound a server.

use std::time::Duration;

/// What a server accepts and keeps. A request past a limit is refused with an error that names it.
///
/// ```
/// let mut limits = pregel_server::Limits::default();
/// limits.body_bytes = 16 << 20;
/// let server = pregel_server::Server::new().limits(limits);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// A request's body: 4 MiB.
    pub body_bytes: usize,
    /// The items of one page of threads, runs, checkpoints or the store: 1,000.
    pub page_items: usize,
    /// The greatest `recursion_limit` that a request may ask for: 100,000.
    pub recursion_limit: usize,
    /// Runs that execute at once: 256. The others wait.
    pub running_runs: usize,
    /// Runs that have been accepted and have not ended: 4,096.
    pub open_runs: usize,
    /// The same, on one thread: 64.
    pub open_runs_per_thread: usize,
    /// The bodies of those runs together: 256 MiB.
    pub open_run_bytes: usize,
    /// One run's latest events, kept for clients that reconnect: 4 MiB.
    pub replay_bytes: usize,
    /// The events and outputs of all ended runs, of which the oldest go first: 64 MiB.
    pub ended_run_bytes: usize,
    /// How long a run with a full replay buffer waits for a connected client that reads nothing: 30 s.
    pub slow_client: Duration,
    /// The length of each of a shutdown's two waits, for runs and then for their current steps: 10 s.
    pub shutdown_grace: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            body_bytes: 4 << 20,
            page_items: 1000,
            recursion_limit: 100_000,
            running_runs: 256,
            open_runs: 4096,
            open_runs_per_thread: 64,
            open_run_bytes: 256 << 20,
            replay_bytes: 4 << 20,
            ended_run_bytes: 64 << 20,
            slow_client: Duration::from_secs(30),
            shutdown_grace: Duration::from_secs(10),
        }
    }
}

/// Arrays and objects inside one another in a body. It leaves room below the store's own limit.
pub(crate) const JSON_DEPTH: usize = 64;

/// A thread's id, which is part of the keys of its records.
pub(crate) const THREAD_ID_BYTES: usize = 256;
