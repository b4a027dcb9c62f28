//! Runs, from their acceptance to their end: who may start, in which order, and what a shutdown does to them.

mod events;
mod execute;
mod log;
mod name;
mod request;
mod run;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use pregel_runtime::RunControl;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use uuid::Uuid;

pub(crate) use events::Modes;
pub(crate) use log::{Reader, expired};
pub(crate) use request::{Disconnect, IfNotExists, OneOrMany, RunRequest};
pub(crate) use run::{Kind, Outcome, Run, Stop};

use crate::app::App;
use crate::error::{Error, Refusal, Reply};
use crate::lock;
use crate::records::Strategy;
use name::NameClaim;

/// What an ended run is counted to take, besides its request, events and output.
const RUN_BYTES: usize = 1024;

pub(crate) struct Runs {
    pub app: Arc<App>,
    name: NameClaim,
    table: Mutex<Table>,
    slots: Semaphore,
    /// Cancelled when a shutdown begins.
    closing: RunControl,
}

#[derive(Default)]
struct Table {
    /// The open runs, and the ended ones that are still kept.
    by_id: HashMap<Uuid, Arc<Run>>,
    /// Each thread's open runs in order. Only the first may execute, and no lane is empty.
    lanes: HashMap<String, VecDeque<Arc<Run>>>,
    open: usize,
    open_bytes: usize,
    /// Oldest first, with their sizes.
    ended: VecDeque<(Uuid, usize)>,
    ended_bytes: usize,
}

impl Table {
    fn enter(&mut self, run: &Arc<Run>) {
        let lane = self.lanes.entry(run.thread.clone()).or_default();
        if lane.is_empty() {
            run.turn.notify_one();
        }
        lane.push_back(run.clone());
        self.by_id.insert(run.id, run.clone());
        self.open += 1;
        self.open_bytes += run.bytes;
    }
}

impl Runs {
    /// Takes up the runs that the last server of this name left open.
    pub async fn start(app: Arc<App>, name: String) -> Result<Arc<Self>, Error> {
        let name = NameClaim::take(app.clone(), name).await?;
        let slots = Semaphore::new(app.limits.running_runs.min(Semaphore::MAX_PERMITS));
        let runs = Arc::new(Runs { app, name, table: Mutex::default(), slots, closing: RunControl::new() });
        let left = runs.app.blocking(execute::left_open).await.map_err(|refusal| Error::storage(refusal.message))?;
        for run in left.into_iter().map(Arc::new) {
            lock(&runs.table).enter(&run);
            tokio::spawn(execute::supervise(runs.clone(), run));
        }
        Ok(runs)
    }

    /// Gives a run its place and starts it. `attach` sees the run before its first event.
    pub fn accept<T>(
        self: &Arc<Self>,
        thread: Option<String>,
        (request, bytes): (RunRequest, usize),
        is_background: bool,
        attach: impl FnOnce(&Arc<Run>) -> T,
    ) -> Reply<T> {
        request.check(&self.app, thread.is_some())?;
        let (limits, mut table) = (&self.app.limits, lock(&self.table));
        let earlier = thread.as_ref().and_then(|thread| table.lanes.get(thread)).map_or(0, VecDeque::len);
        let passed = [
            ("open_runs", limits.open_runs, table.open + 1),
            ("open_runs_per_thread", limits.open_runs_per_thread, earlier + 1),
            ("open_run_bytes", limits.open_run_bytes, table.open_bytes + bytes),
        ];
        if self.closing.is_cancelled() {
            return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the server is shutting down"));
        } else if earlier > 0 && request.multitask_strategy == Some(Strategy::Reject) {
            return Err(Refusal::conflict("the thread has a run that has not ended"));
        } else if let Some((limit, most, _)) = passed.into_iter().find(|(_, most, needed)| needed > most) {
            let reason = format_args!("the limit `{limit}` of {most} is reached; try again when runs have ended");
            return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, reason));
        }
        // The id is drawn under the lock, so a restart finds a thread's runs in this order.
        let run = Arc::new(Run::new(&self.app, thread, (request, bytes), is_background));
        table.enter(&run);
        drop(table);
        let attached = attach(&run);
        tokio::spawn(execute::supervise(self.clone(), run));
        Ok(attached)
    }

    /// Takes a run out of its lane and tells all who wait for it.
    fn end(&self, run: &Arc<Run>, outcome: Outcome, is_kept: bool) {
        let bytes = RUN_BYTES + run.bytes + run.log.bytes() + outcome.bytes();
        let mut table = lock(&self.table);
        if let Some(lane) = table.lanes.get_mut(&run.thread) {
            lane.retain(|other| other.id != run.id);
            match lane.front() {
                Some(next) => next.turn.notify_one(),
                None => drop(table.lanes.remove(&run.thread)),
            }
        }
        table.open -= 1;
        table.open_bytes -= run.bytes;
        if is_kept {
            table.ended.push_back((run.id, bytes));
            table.ended_bytes += bytes;
        } else {
            table.by_id.remove(&run.id);
        }
        while table.ended_bytes > self.app.limits.ended_run_bytes
            && let Some((oldest, bytes)) = table.ended.pop_front()
        {
            table.by_id.remove(&oldest);
            table.ended_bytes -= bytes;
        }
        run.end(outcome);
    }

    /// A run that is open, or that ended not long ago.
    pub fn get(&self, id: Uuid) -> Option<Arc<Run>> {
        lock(&self.table).by_id.get(&id).cloned()
    }

    /// Forgets the events and output of a run that has ended.
    pub fn forget(&self, id: Uuid) {
        lock(&self.table).by_id.remove(&id);
    }

    /// A thread's open runs, in order.
    pub fn on(&self, thread: &str) -> Vec<Arc<Run>> {
        lock(&self.table).lanes.get(thread).into_iter().flatten().cloned().collect()
    }

    pub fn open(&self) -> Vec<Arc<Run>> {
        lock(&self.table).lanes.values().flatten().cloned().collect()
    }

    pub async fn shut_down(&self) {
        self.closing.cancel();
        let (open, grace) = (self.open(), self.app.limits.shutdown_grace);
        let all_ended = async || {
            for run in &open {
                run.ended().await;
            }
        };
        open.iter().filter(|run| run.is_background).for_each(|run| run.control.drain());
        for harder in [RunControl::drain, RunControl::cancel] {
            if timeout(grace, all_ended()).await.is_err() {
                open.iter().for_each(|run| harder(&run.control));
            }
        }
        all_ended().await;
        self.name.release().await;
    }
}
