//! Ways to run a graph on both drivers, and to see from outside what its nodes do.

use std::collections::HashSet;
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, ThreadId};
use std::time::Duration;

/// Only a test that is about to fail waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Runs a future on an executor of one thread.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(2 * PATIENCE, future).await.expect("the future hangs") })
}

/// The finished output or the error, on which both drivers must agree.
macro_rules! run {
    ($graph:expr, $input:expr) => {{
        let (graph, input) = (&$graph, $input);
        let blocking = graph.invoke(input.clone()).and_then(|output| output.finished());
        let on_tokio = $crate::support::block_on(graph.invoke_async(input)).and_then(|output| output.finished());
        assert_eq!(format!("{blocking:?}"), format!("{on_tokio:?}"), "the drivers disagree");
        blocking
    }};
}

/// The transcript, on which both drivers must agree.
macro_rules! transcript {
    ($graph:expr, $input:expr, $modes:expr) => {{
        let (graph, input) = (&$graph, $input);
        let blocking = graph.stream(input.clone(), $modes).transcript();
        let on_tokio = $crate::support::block_on(graph.stream_async(input, $modes).transcript());
        assert_eq!(blocking, on_tokio, "the drivers disagree");
        blocking
    }};
}

pub fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(|&item| item.to_owned()).collect()
}

/// A run context through which a test and its nodes signal to each other.
#[derive(Clone, Default)]
pub struct Probe(Arc<(Mutex<Seen>, Condvar)>);

#[derive(Default)]
struct Seen {
    marks: Vec<&'static str>,
    threads: HashSet<ThreadId>,
    inside: usize,
    peak: usize,
}

/// Counts as a running body until it is dropped, and then marks `left`.
pub struct Inside(Probe);

impl Probe {
    fn with<T>(&self, look: impl FnOnce(&mut Seen) -> T) -> T {
        look(&mut self.0.0.lock().unwrap())
    }

    pub fn mark(&self, name: &'static str) {
        self.with(|seen| seen.marks.push(name));
        self.0.1.notify_all();
    }

    pub fn count(&self, name: &str) -> usize {
        self.with(|seen| seen.count(name))
    }

    pub fn wait_for(&self, name: &str, times: usize) {
        let seen = self.0.0.lock().unwrap();
        let timed_out = self.0.1.wait_timeout_while(seen, PATIENCE, |seen| seen.count(name) < times).unwrap().1;
        assert!(!timed_out.timed_out(), "`{name}` did not happen {times} time(s)");
    }

    pub async fn until(&self, name: &str, times: usize) {
        while self.count(name) < times {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    /// Returns only once this many callers have come.
    pub fn meet(&self, callers: usize) {
        self.mark("came");
        self.wait_for("came", callers);
        // The last to come has not waited, and its node must not be taken for a trivial one in later runs.
        thread::sleep(Duration::from_millis(1));
    }

    pub fn enter(&self) -> Inside {
        self.with(|seen| {
            seen.threads.insert(thread::current().id());
            seen.inside += 1;
            seen.peak = seen.peak.max(seen.inside);
        });
        self.mark("entered");
        Inside(self.clone())
    }

    /// The most bodies that were inside at once.
    pub fn peak(&self) -> usize {
        self.with(|seen| seen.peak)
    }

    /// The threads that entered, apart from this one.
    pub fn other_threads(&self) -> usize {
        self.with(|seen| seen.threads.iter().filter(|&&id| id != thread::current().id()).count())
    }

    /// Waits until no graph, run or task holds this probe, after which no node can run with it.
    pub async fn released(&self) {
        while Arc::strong_count(&self.0) > 1 {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
}

impl Seen {
    fn count(&self, name: &str) -> usize {
        self.marks.iter().filter(|&&mark| mark == name).count()
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        self.0.with(|seen| seen.inside -= 1);
        self.0.mark("left");
    }
}
