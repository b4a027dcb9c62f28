//! Starting runs, following them and stopping them.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::stream::unfold;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pregel_runtime::History;
use pregel_runtime::wiring::Presence;
use serde_json::{Value, json};
use tokio::time::timeout;
use uuid::Uuid;

use super::extract::{Body, Params};
use super::threads::Thread;
use super::{Shared, blocking};
use crate::app::App;
use crate::error::{Refusal, Reply};
use crate::records::{EndedRun, RunInfo, RunStatus};
use crate::runs::{Disconnect, IfNotExists, Modes, OneOrMany, Outcome, Reader, Run, RunRequest, Runs, Stop, expired};

/// The longest silence in a body, so that clients and proxies do not take it for dead.
const HEARTBEAT: Duration = Duration::from_secs(5);

/// How long a run has in which to end before the head of its `/wait` is sent. Proxies allow a minute.
const HEAD_WAIT: Duration = Duration::from_secs(30);

const EVENTS: [(HeaderName, &str); 3] = [
    (header::CONTENT_TYPE, "text/event-stream"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("x-accel-buffering"), "no"),
];

const JSON: [(HeaderName, &str); 1] = [(header::CONTENT_TYPE, "application/json")];

/// A client's hold on a run. It is dropped with the connection.
struct Following {
    run: Arc<Run>,
    cancels: bool,
}

impl Following {
    fn as_requested(run: &Arc<Run>) -> Self {
        Following { run: run.clone(), cancels: run.request.on_disconnect == Some(Disconnect::Cancel) }
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        if self.cancels {
            self.run.stop(Stop::Interrupt, Some("its client disconnected"));
        }
    }
}

/// The run's path. The clients put their base URL before it, so it has no prefix of the router's.
fn path_of(run: &Run) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    format!("/threads/{}/runs/{}", utf8_percent_encode(&run.thread, ESCAPED), run.id)
}

/// The thread that a new run is for, if the path names one.
async fn thread_for(runs: &Arc<Runs>, params: Params, request: &RunRequest) -> Reply<Option<String>> {
    match params.path("thread") {
        None => Ok(None),
        Some(_) if request.if_not_exists == Some(IfNotExists::Create) => params.thread().map(Some),
        Some(_) => blocking(runs, move |runs, _| Ok(Some(Thread::get(runs, &params.thread()?)?.id))).await,
    }
}

pub(super) async fn create(
    State(runs): Shared,
    params: Params,
    Body(request, size): Body<RunRequest>,
) -> Reply<Response> {
    let thread = thread_for(&runs, params, &request).await?;
    let (run, info) = runs.accept(thread, (request, size), true, |run| (run.clone(), run.info()))?;
    run.stored.wait().await.clone()?;
    Ok(([(header::CONTENT_LOCATION, path_of(&run))], Json(info)).into_response())
}

pub(super) async fn stream(
    State(runs): Shared,
    params: Params,
    Body(request, size): Body<RunRequest>,
) -> Reply<Response> {
    let thread = thread_for(&runs, params, &request).await?;
    runs.accept(thread, (request, size), false, |run| {
        events(Following::as_requested(run), Reader::new(run, None, None))
    })
}

pub(super) async fn wait(
    State(runs): Shared,
    params: Params,
    Body(mut request, size): Body<RunRequest>,
) -> Reply<Response> {
    request.stream_mode.get_or_insert(OneOrMany::Many(Vec::new()));
    let thread = thread_for(&runs, params, &request).await?;
    output(runs.accept(thread, (request, size), false, Following::as_requested)?, true).await
}

fn events(following: Following, reader: Reader) -> Response {
    let path = path_of(&following.run);
    let frames = unfold((following, reader), async |(following, mut reader)| {
        let frames = timeout(HEARTBEAT, reader.read()).await.unwrap_or(Some(Bytes::from_static(b": heartbeat\n\n")))?;
        Some((Ok::<_, Infallible>(frames), (following, reader)))
    });
    let places = [(header::LOCATION, format!("{path}/stream")), (header::CONTENT_LOCATION, path)];
    (EVENTS, places, axum::body::Body::from_stream(frames)).into_response()
}

/// A run that ends soon can still be refused with a status. A longer one sends blank lines before its JSON.
async fn output(following: Following, is_own_request: bool) -> Reply<Response> {
    let path = path_of(&following.run);
    let ended = timeout(HEAD_WAIT, following.run.ended()).await.ok().cloned();
    let places = [(header::LOCATION, format!("{path}/join")), (header::CONTENT_LOCATION, path)];
    match ended {
        Some(Outcome::Failed(failure, Some(status))) if is_own_request => Err(Refusal::new(status, failure.message)),
        Some(outcome) => Ok((JSON, places, outcome.body()).into_response()),
        None => {
            let lines = unfold(Some(following), async |following| {
                let following = following?;
                let body = timeout(HEARTBEAT, following.run.ended()).await.map(Outcome::body).ok();
                let rest = body.is_none().then_some(following);
                Some((Ok::<_, Infallible>(body.unwrap_or(Bytes::from_static(b"\n"))), rest))
            });
            Ok((JSON, places, axum::body::Body::from_stream(lines)).into_response())
        }
    }
}

enum Found {
    /// Open, or ended not long ago.
    Kept(Arc<Run>),
    Recorded(Box<EndedRun>),
}

async fn find(runs: &Arc<Runs>, params: &Params) -> Reply<Found> {
    let text = params.path("run").unwrap_or_default();
    let missing = || Refusal::missing("run", text);
    let id: Uuid = text.parse().map_err(|_| missing())?;
    if let Some(run) = runs.get(id).filter(|run| params.path("thread").is_none_or(|thread| thread == run.thread)) {
        return Ok(Found::Kept(run));
    }
    let thread = params.path("thread").ok_or_else(missing).and_then(|_| params.thread())?;
    let record = runs.app.blocking(move |app| Ok(app.records.ended_run(&thread, id)?)).await?;
    record.map(|record| Found::Recorded(Box::new(record))).ok_or_else(missing)
}

impl Found {
    fn info(&self) -> RunInfo {
        match self {
            Self::Kept(run) => run.info(),
            Self::Recorded(record) => record.info.clone(),
        }
    }
}

pub(super) async fn get(State(runs): Shared, params: Params) -> Reply<Json<RunInfo>> {
    Ok(Json(find(&runs, &params).await?.info()))
}

pub(super) async fn list(State(runs): Shared, params: Params) -> Reply<Json<Vec<Value>>> {
    let (offset, limit) = (params.number("offset")?.unwrap_or(0), runs.app.page(params.number("limit")?, 10)?);
    let (status, select) = (params.choice::<RunStatus>("status")?, params.select());
    blocking(&runs, move |runs, app| {
        let thread = Thread::get(runs, &params.thread()?)?.id;
        // The open runs are read first, so one that ends meanwhile is found among the records.
        let open: Vec<_> = runs.on(&thread).iter().map(|run| run.info()).collect();
        let by_age: BTreeMap<_, _> =
            app.records.ended_runs(&thread)?.into_iter().chain(open).map(|run| (run.run_id, run)).collect();
        let matches = by_age.into_values().rev().filter(|run| status.is_none_or(|status| status == run.status));
        matches.skip(offset).take(limit).map(|run| select.apply(json!(run))).collect::<Reply<_>>().map(Json)
    })
    .await
}

/// The output of a run that is no longer in memory, from the last checkpoint that it made.
fn recorded_output(app: &App, EndedRun { info, output }: EndedRun) -> Reply<Outcome> {
    if let Some(output) = output {
        return Ok(Outcome::Output(output.into()));
    } else if let Some(failure) = info.error {
        return Ok(Outcome::Failed(failure, None));
    }
    let graph = app.graph(&info.assistant_id)?.thread(&info.thread_id);
    let last = graph.get_state_history(History::all().metadata("run_id", json!(info.run_id)).limit(1)).next();
    let state = last.unwrap_or_else(|| graph.get_state())?;
    let mut values = serde_json::to_value(&state.values)?;
    for channel in graph.wiring().channels.iter().filter(|channel| channel.output == Presence::No) {
        values.as_object_mut().map(|values| values.remove(channel.name));
    }
    Ok(Outcome::output(values, &state.interrupts))
}

pub(super) async fn join(State(runs): Shared, params: Params) -> Reply<Response> {
    let cancels = params.flag("cancel_on_disconnect")?;
    match find(&runs, &params).await? {
        Found::Kept(run) => output(Following { run, cancels }, false).await,
        Found::Recorded(record) => {
            Ok((JSON, runs.app.blocking(|app| recorded_output(app, *record)).await?.body()).into_response())
        }
    }
}

pub(super) async fn join_stream(State(runs): Shared, params: Params, headers: HeaderMap) -> Reply<Response> {
    let (cancels, names) = (params.flag("cancel_on_disconnect")?, params.all("stream_mode"));
    let modes = (!names.is_empty()).then(|| Modes::parse(names, false)).transpose()?;
    let last_id = headers.get("last-event-id").map(|id| id.to_str().unwrap_or("?"));
    Ok(match find(&runs, &params).await? {
        Found::Kept(run) => {
            let reader = Reader::new(&run, last_id, modes);
            events(Following { run, cancels }, reader)
        }
        Found::Recorded(record) => {
            let outcome = record.info.error.map_or(Outcome::Output(Bytes::new()), |error| Outcome::Failed(error, None));
            (EVENTS, expired(&outcome)).into_response()
        }
    })
}

pub(super) async fn cancel(State(runs): Shared, params: Params) -> Reply<StatusCode> {
    let (how, waits) = (params.choice("action")?.unwrap_or(Stop::Interrupt), params.flag("wait")?);
    match find(&runs, &params).await? {
        Found::Kept(run) if run.stop(how, params.text("reason").as_deref()) => {
            if waits {
                run.ended().await;
            }
            Ok(if waits { StatusCode::NO_CONTENT } else { StatusCode::ACCEPTED })
        }
        // It has stopped, as was asked.
        _ if how == Stop::Interrupt => Ok(StatusCode::NO_CONTENT),
        _ => Err(Refusal::conflict("the run has ended, so it cannot be rolled back")),
    }
}

pub(super) async fn delete(State(runs): Shared, params: Params) -> Reply<StatusCode> {
    let info = find(&runs, &params).await?.info();
    if matches!(info.status, RunStatus::Pending | RunStatus::Running) {
        return Err(Refusal::conflict("the run has not ended; cancel it first"));
    }
    runs.forget(info.run_id);
    runs.app.blocking(move |app| Ok(app.records.delete_ended_run(&info.thread_id, info.run_id)?)).await?;
    Ok(StatusCode::NO_CONTENT)
}
