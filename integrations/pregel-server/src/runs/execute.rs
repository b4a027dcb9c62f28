//! The life of one run: waiting for its turn, executing, and recording how it ended.

use std::sync::Arc;
use std::time::Duration;

use pregel_runtime::checkpoint::{MemorySaver, ThreadStatus};
use pregel_runtime::{Command, Error, Graph, Savepoint, Untyped};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::events::Translator;
use super::run::CANCELLED;
use super::{Kind, Outcome, Run, Runs, Stop};
use crate::app::{App, GRAPH_ID, LAST_RUN};
use crate::error::{Refusal, Reply};
use crate::records::{EndedRun, Past, Strategy};

/// How long a run that was not asked to queue waits for a thread that another process owns. A dead owner's claim
/// lapses sooner.
const BUSY_WAIT: Duration = Duration::from_secs(6);

/// A run that was executing in this many processes when they died is taken to be the cause.
const MOST_CRASHES: u32 = 3;

/// A thread's [`LAST_RUN`] label. It is committed along with the run's first record, so it tells exactly whether the
/// run's input or command has been applied.
#[derive(Serialize, Deserialize)]
struct Mark {
    run: Uuid,
    before: Savepoint,
}

/// The thread's status and what to roll back to, if this run was the last to write to it.
fn mark_of(app: &App, run: &Run) -> Reply<Option<(ThreadStatus, Savepoint)>> {
    Ok(app.saver.thread(&run.thread)?.and_then(|thread| {
        let mark = Mark::deserialize(thread.metadata.get(LAST_RUN)?).ok().filter(|mark| mark.run == run.id)?;
        Some((thread.status, mark.before))
    }))
}

/// The runs to take up at a start.
pub(super) fn left_open(app: &App) -> Reply<Vec<Run>> {
    let mut left = Vec::new();
    for open in app.records.open_runs()? {
        match app.records.ended_run(&open.info.thread_id, open.info.run_id)? {
            Some(_) => app.records.delete_open_run(open.info.run_id)?,
            None => left.push(Run::recovered(app, open)?),
        }
    }
    Ok(left)
}

pub(super) async fn supervise(runs: Arc<Runs>, run: Arc<Run>) {
    if run.is_background && run.past.is_none() {
        let new = run.clone();
        let stored = runs.app.blocking(move |app| new.store_as_open(app, Past::default())).await;
        let _ = run.stored.set(stored.clone());
        if let Err(refusal) = stored {
            return runs.end(&run, run.conclude(refusal.into()), false);
        }
    }
    let how = match run.request.multitask_strategy {
        Some(Strategy::Interrupt) => Some(Stop::Interrupt),
        Some(Strategy::Rollback) => Some(Stop::Rollback),
        _ => None,
    };
    if let Some(how) = how {
        for earlier in runs.on(&run.thread).iter().take_while(|other| other.id != run.id) {
            earlier.stop(how, Some("a later run took the thread"));
        }
    }
    // A task of its own, so that a panic in a user's `Serialize` fails the run and does not strand its thread.
    let outcome = tokio::spawn(execute(runs.clone(), run.clone())).await;
    let outcome = run.conclude(outcome.unwrap_or_else(|panic| Refusal::internal(panic).into()));
    let (ended, how) = (run.clone(), outcome.clone());
    let recorded = match run.kind {
        Kind::Unstored => Ok(true),
        _ => runs.app.blocking(move |app| record(app, &ended, &how)).await,
    };
    match recorded {
        Ok(is_kept) => runs.end(&run, outcome, is_kept),
        Err(refusal) => runs.end(&run, run.conclude(refusal.into()), true),
    }
}

/// Stores how the run ended, and says whether it still exists.
fn record(app: &App, run: &Run, outcome: &Outcome) -> Reply<bool> {
    let (is_temporary, is_kept) = (run.kind == Kind::Temporary, run.stopped() != Some(Stop::Rollback));
    if matches!(outcome, Outcome::Suspended) {
        return run.store_as_open(app, Past { is_suspended: true, ..run.past.unwrap_or_default() }).map(|()| true);
    } else if is_kept {
        let output = is_temporary.then(|| String::from_utf8_lossy(&outcome.body()).into_owned());
        app.records.put_ended_run(&EndedRun { info: run.last_info(), output }, is_temporary)?;
    } else if let Some((_, before)) = mark_of(app, run)? {
        app.graph(&run.request.assistant_id)?.thread(&run.thread).roll_back(before)?;
    }
    if is_temporary {
        app.delete_checkpoints(&run.thread)?;
    }
    if run.is_background {
        app.records.delete_open_run(run.id)?;
    }
    Ok(is_kept)
}

async fn execute(runs: Arc<Runs>, run: Arc<Run>) -> Outcome {
    let metadata = json!({"run_id": run.id, "thread_id": run.thread, "attempt": 1 + u32::from(run.past.is_some())});
    run.log.push("metadata", metadata, &run.control).await;
    let mut wait = run.request.delay(&run.info().created_at);
    let mut first_refusal = None;
    loop {
        let ready = async {
            if !wait.is_zero() {
                sleep(wait).await;
            }
            if first_refusal.is_none() {
                run.turn.notified().await;
            }
            runs.slots.acquire().await
        };
        let _slot = tokio::select! {
            biased;
            () = run.control.cancelled() => return Outcome::Suspended,
            () = runs.closing.cancelled() => return Outcome::Suspended,
            slot = ready => slot,
        };
        let is_patient = run.past.is_some() || run.request.multitask_strategy.unwrap_or_default() == Strategy::Enqueue;
        match attempt(&runs.app, &run).await {
            Ok(outcome) | Err(Halt::Over(outcome)) => return outcome,
            Err(Halt::Runtime(Error::Cancelled | Error::Drained)) => return Outcome::Suspended,
            Err(Halt::Runtime(Error::ThreadBusy { .. }))
                if first_refusal.get_or_insert_with(Instant::now).elapsed() < BUSY_WAIT || is_patient =>
            {
                wait = Duration::from_millis(100);
            }
            Err(Halt::Runtime(error)) => return error.into(),
        }
    }
}

/// Why an attempt gave no output.
enum Halt {
    Runtime(Error),
    Over(Outcome),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Runtime(error)
    }
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Self {
        Self::Over(refusal.into())
    }
}

/// What to roll back to if the run starts from its request, or nothing if it goes on where an earlier process left it.
fn open(app: &App, run: &Run, graph: &Graph<Untyped>) -> Result<Option<Savepoint>, Halt> {
    let before = graph.savepoint()?;
    let Some(past) = run.past else { return Ok(Some(before)) };
    let status = mark_of(app, run)?.map(|(status, _)| status);
    let crashes = past.crashes + u32::from(status == Some(ThreadStatus::Crashed));
    run.store_as_open(app, Past { is_suspended: false, crashes })?;
    let may_be_at_breakpoint = !past.is_suspended && (run.request.has_breakpoints() || has_breakpoints(graph));
    match status {
        None => Ok(Some(before)),
        _ if crashes >= MOST_CRASHES => {
            Err(Halt::Over(Outcome::failed("Crashed", format_args!("{crashes} processes died during this run"))))
        }
        // Only a client may go past a breakpoint.
        Some(ThreadStatus::Paused) if may_be_at_breakpoint => {
            Err(Halt::Over(Outcome::failed(CANCELLED, "the server stopped without a shutdown; the thread is paused")))
        }
        Some(_) => Ok(None),
    }
}

fn has_breakpoints(graph: &Graph<Untyped>) -> bool {
    graph.wiring().nodes.iter().any(|node| {
        node.interrupt_before || node.interrupt_after || graph.subgraph(node.name).is_some_and(|g| has_breakpoints(&g))
    })
}

async fn prepare(app: &Arc<App>, run: &Arc<Run>) -> Result<(Graph<Untyped>, Command<Untyped>), Halt> {
    let request = &run.request;
    let graph = request.configure(app)?.thread(&run.thread).control(&run.control).metadata("run_id", json!(run.id));
    if run.kind == Kind::Unstored {
        return Ok((graph.saver(MemorySaver::new()), request.start(&graph)?));
    }
    let (opened, handle) = (run.clone(), graph.clone());
    let Some(before) = app.blocking(move |app| Ok(open(app, &opened, &handle))).await?? else {
        return Ok((graph, Command::proceed()));
    };
    let graph = request.checkpoint()?.map_or_else(|| graph.clone(), |checkpoint| graph.at(checkpoint));
    let start = request.start(&graph)?;
    let graph = graph.thread_metadata(GRAPH_ID, &*request.assistant_id);
    Ok((graph.thread_metadata(LAST_RUN, json!(Mark { run: run.id, before })), start))
}

async fn attempt(app: &Arc<App>, run: &Arc<Run>) -> Result<Outcome, Halt> {
    let (modes, (graph, start)) = (run.request.modes()?, prepare(app, run).await?);
    run.begin();
    let mut translator = Translator::new(modes);
    let mut stream = graph.stream_async(start, modes.of_runtime());
    while let Some(Ok(part)) = stream.next().await {
        for (name, data) in translator.translate(&part).map_err(Refusal::from)? {
            run.log.push(&name, data, &run.control).await;
        }
        // Steps that never wait would keep this worker from every other task.
        tokio::task::consume_budget().await;
    }
    let output = stream.output().await?;
    Ok(Outcome::output(serde_json::to_value(&output.value).map_err(Refusal::from)?, &output.interrupts))
}
