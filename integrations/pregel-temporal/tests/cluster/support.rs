//! A cluster for one test: a task queue, worker processes, and a folder through which its nodes are watched and held.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;
use std::{env, process, thread};

use pregel_runtime::prelude::{BoxError, Ctx, MemorySaver, PostgresSaver, ThreadStatus};
use pregel_runtime::{Graph, Shape};
use pregel_temporal::temporalio_client::{Client, ClientOptions, NamespacedClient, WorkflowExecutionInfo};
use pregel_temporal::{Error, Run, Temporal};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use temporalio_common::protos::temporal::api::history::v1::HistoryEvent;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;

use crate::graphs;

pub type Outcome = Result<(), BoxError>;

/// Bounds every test, so that a fault is a failure and not a hang.
const PATIENCE: Duration = Duration::from_secs(400);
const LOOK: Duration = Duration::from_millis(25);

/// Declares tests, each of which gets a cluster with no workers yet.
macro_rules! cluster_tests {
    ($($(#[$attribute:meta])* async fn $name:ident($cluster:ident) $body:block)*) => {$(
        $(#[$attribute])*
        #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
        #[ignore = "needs Temporal and PostgreSQL: run .ci/temporal"]
        async fn $name() -> $crate::support::Outcome {
            let $cluster = &mut $crate::support::Cluster::new().await?;
            $crate::support::patiently(async { $body; Ok(()) }).await
        }
    )*};
}
pub(crate) use cluster_tests;

pub async fn patiently(test: impl Future<Output = Outcome>) -> Outcome {
    tokio::time::timeout(PATIENCE, test).await.expect("the test did not end")
}

pub async fn until(mut happened: impl AsyncFnMut() -> bool) {
    while !happened().await {
        tokio::time::sleep(LOOK).await;
    }
}

/// The run context of every graph here: a journal that all processes add to, and gates that the test opens.
#[derive(Clone, Serialize, Deserialize)]
pub struct Probe(PathBuf);

impl Probe {
    /// Records an event of this process, and gives how often it has now happened in any.
    pub fn note(&self, event: &str) -> usize {
        let mut journal = File::options().create(true).append(true).open(self.0.join(event)).unwrap();
        journal.write_all(&process::id().to_le_bytes()).unwrap();
        self.count(event)
    }

    /// The process of each occurrence, in order.
    pub fn pids(&self, event: &str) -> Vec<u32> {
        let journal = fs::read(self.0.join(event)).unwrap_or_default();
        journal.as_chunks().0.iter().map(|pid| u32::from_le_bytes(*pid)).collect()
    }

    pub fn count(&self, event: &str) -> usize {
        self.pids(event).len()
    }

    pub async fn seen(&self, event: &str, times: usize) {
        until(async || self.count(event) >= times).await;
    }

    /// Blocks a node until the event has happened, or the node is cancelled.
    pub fn hold(&self, event: &str, ctx: &Ctx) -> Result<(), BoxError> {
        while self.count(event) == 0 {
            if ctx.is_cancelled() {
                self.note("saw cancellation");
                return Err("cancelled".into());
            }
            thread::sleep(LOOK);
        }
        Ok(())
    }
}

/// Which graphs a worker process has.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Program {
    Current,
    /// Its `Tally` has lost a channel, and it has no other graph.
    Changed,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Spec {
    pub program: Program,
    pub queues: Vec<String>,
    pub slots: usize,
    pub grace: Duration,
    pub probe: Probe,
}

pub struct Cluster {
    pub temporal: Temporal,
    pub probe: Probe,
    pub queue: String,
    pub saver: PostgresSaver,
    workers: Vec<Child>,
    _folder: TempDir,
}

async fn connect() -> Result<(Temporal, PostgresSaver), BoxError> {
    let temporal = Temporal::connect(&env::var("PREGEL_TEMPORAL_URL")?).await?;
    Ok((temporal, PostgresSaver::connect(env::var("PREGEL_POSTGRES_URL")?.as_str())?))
}

impl Cluster {
    pub async fn new() -> Result<Self, BoxError> {
        let folder = tempfile::Builder::new().prefix("cluster-").rand_bytes(12).tempdir()?;
        let queue = folder.path().file_name().unwrap().to_string_lossy().into_owned();
        let (temporal, saver) = connect().await?;
        let (temporal, probe) = (temporal.queue(&queue), Probe(folder.path().into()));
        Ok(Cluster { temporal, probe, queue, saver, workers: Vec::new(), _folder: folder })
    }

    /// A handle on the same server, for a namespace that it does not have.
    pub fn astray(&self) -> Temporal {
        let connection = self.temporal.client().connection().clone();
        Temporal::new(Client::new(connection, ClientOptions::new("absent").build()).unwrap())
    }

    /// The graph on a thread of this cluster's own.
    pub fn thread<G>(&self, graph: fn(Probe) -> Graph<G>) -> Graph<G> {
        graph(self.probe.clone()).saver(self.saver.clone()).thread(&self.queue)
    }

    /// The graph for the local driver to run, with a journal of its own and its gate open.
    pub fn local<G>(&self, graph: fn(Probe) -> Graph<G>) -> Graph<G> {
        let probe = Probe(self.probe.0.join("local"));
        fs::create_dir_all(&probe.0).unwrap();
        probe.note("open");
        graph(probe).saver(MemorySaver::new()).thread("local")
    }

    pub fn spec(&self) -> Spec {
        let (queues, probe) = (vec![self.queue.clone()], self.probe.clone());
        Spec { program: Program::Current, queues, slots: 50, grace: PATIENCE, probe }
    }

    pub async fn two_workers(&mut self) -> [u32; 2] {
        self.workers(self.spec()).await
    }

    /// Starts worker processes and gives their ids.
    pub async fn workers<const N: usize>(&mut self, spec: Spec) -> [u32; N] {
        let pids = [(); N].map(|()| {
            let mut command = Command::new(env::current_exe().unwrap());
            command.args(["--exact", "support::worker_process", "--ignored", "--nocapture"]);
            command.env("PREGEL_WORKER", serde_json::to_string(&spec).unwrap());
            self.workers.push(command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap());
            self.workers.last().unwrap().id()
        });
        until(async || pids.iter().all(|pid| self.probe.pids("ready").contains(pid))).await;
        pids
    }

    fn worker(&mut self, pid: u32) -> &mut Child {
        self.workers.iter_mut().find(|worker| worker.id() == pid).expect("not a worker of this cluster")
    }

    pub fn signal(&mut self, pid: u32, signal: &str) {
        let kill = format!("kill -{signal} {}", self.worker(pid).id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub async fn exited(&mut self, pid: u32) -> ExitStatus {
        until(async || self.worker(pid).try_wait().unwrap().is_some()).await;
        self.worker(pid).wait().unwrap()
    }

    pub async fn kill(&mut self, pid: u32) {
        self.signal(pid, "9");
        self.exited(pid).await;
    }

    /// The history of the run's workflow and of each continuation, oldest first.
    pub async fn histories<G: Shape>(&self, run: &Run<G>) -> Vec<Vec<HistoryEvent>> {
        let (client, mut histories, mut run_id) = (self.temporal.client(), Vec::new(), None);
        loop {
            let info = WorkflowExecutionInfo::builder().namespace(client.namespace()).workflow_id(run.workflow_id());
            let handle = info.maybe_run_id(run_id).build().bind_untyped(client.clone());
            let events = handle.fetch_history(Default::default()).into_events().await.unwrap();
            let Some(Attributes::WorkflowExecutionStartedEventAttributes(started)) = &events[0].attributes else {
                panic!("a history starts with {:?}", events[0])
            };
            run_id = Some(started.continued_execution_run_id.clone()).filter(|id| !id.is_empty());
            histories.insert(0, events);
            if run_id.is_none() {
                return histories;
            }
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for worker in &mut self.workers {
            drop((worker.kill(), worker.wait()));
        }
    }
}

pub async fn status<G: Shape>(thread: &Graph<G>) -> ThreadStatus {
    thread.thread_info_async().await.unwrap().expect("the thread exists").status
}

/// The node and message of a failed run.
#[track_caller]
pub fn failure<T: std::fmt::Debug>(result: Result<T, Error>) -> (Option<String>, String) {
    match result {
        Err(Error::Failed { node, message, .. }) => (node, message),
        other => panic!("expected a failed run, and got {other:?}"),
    }
}

pub fn distinct(pids: impl IntoIterator<Item = u32>) -> BTreeSet<u32> {
    pids.into_iter().collect()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "not a test: the others start this program again to run it"]
async fn worker_process() -> Outcome {
    let spec: Spec = serde_json::from_str(&env::var("PREGEL_WORKER")?)?;
    // The pipe closes when the test's process ends, however it does.
    thread::spawn(|| {
        drop(std::io::copy(&mut std::io::stdin(), &mut std::io::sink()));
        process::exit(1)
    });
    let (temporal, saver) = connect().await?;
    let worker = temporal.worker().queues(spec.queues).slots(spec.slots).grace(spec.grace);
    let worker = graphs::register(worker, spec.program, &spec.probe, &saver)?;
    // The first poll of `run` sets its signal handlers.
    let (outcome, _) = tokio::join!(biased; worker.run(), async { spec.probe.note("ready") });
    Ok(outcome?)
}
