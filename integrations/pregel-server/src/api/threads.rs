//! Threads. One exists once it has a record, a checkpoint or an open run, and is shown as the sum of the three.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::SystemTime;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use pregel_runtime::checkpoint::{Metadata, ThreadFilter, ThreadInfo, ThreadStatus};
use pregel_runtime::store::Item;
use pregel_runtime::{Error, Graph, Snapshot, Untyped};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::extract::{Body, Params, thread_id};
use super::state::Superstep;
use super::{Select, Shared, blocking};
use crate::app::{App, GRAPH_ID, LAST_RUN};
use crate::error::{Refusal, Reply};
use crate::records::RESERVED;
use crate::runs::{Kind, Run, Runs, Stop};
use crate::timestamp;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Busy,
    Error,
    Idle,
    Interrupted,
}

pub(super) struct Thread {
    pub id: String,
    pub status: Status,
    metadata: Metadata,
    created_at: SystemTime,
    updated_at: SystemTime,
}

/// What is known of a thread in each place.
#[derive(Default)]
struct Sources {
    record: Option<Item<Metadata>>,
    stored: Option<ThreadInfo>,
    run: Option<Arc<Run>>,
}

impl Sources {
    fn merge(self, id: String) -> Option<Thread> {
        let Sources { record, stored, run } = self;
        let accepted = run.as_ref().and_then(|run| humantime::parse_rfc3339(&run.info().created_at).ok());
        let times = record.iter().map(|record| [record.created_at, record.updated_at]);
        let times = times.chain(stored.iter().map(|stored| [stored.created_at, stored.updated_at]));
        let times: Vec<_> = times.flatten().chain(accepted).collect();
        let status = match stored.as_ref().map(|stored| stored.status) {
            _ if run.is_some() => Status::Busy,
            Some(ThreadStatus::Running) => Status::Busy,
            Some(ThreadStatus::Paused) => Status::Interrupted,
            Some(ThreadStatus::Failed | ThreadStatus::Crashed) => Status::Error,
            Some(ThreadStatus::Done) | None => Status::Idle,
        };
        let mut metadata = stored.map(|stored| stored.metadata).unwrap_or_default();
        metadata.remove(LAST_RUN);
        // The graph that wrote the checkpoints is the one that can read them, whatever a client says.
        let graph = metadata.remove(GRAPH_ID).or_else(|| run.map(|run| run.request.assistant_id.clone().into()));
        metadata.extend(record.into_iter().flat_map(|record| record.value));
        metadata.extend(graph.map(|graph| (GRAPH_ID.into(), graph)));
        Some(Thread { id, status, metadata, created_at: *times.iter().min()?, updated_at: *times.iter().max()? })
    }
}

impl Thread {
    /// The open run is looked for first, so a thread is never missed between its run's end and its checkpoints.
    pub fn find(runs: &Runs, id: &str) -> Reply<Option<Self>> {
        let run = runs.on(id).into_iter().find(|run| run.kind != Kind::Unstored);
        Ok(Sources { run, record: runs.app.records.thread(id)?, stored: runs.app.saver.thread(id)? }.merge(id.into()))
    }

    pub fn get(runs: &Runs, id: &str) -> Reply<Self> {
        Self::find(runs, id)?.ok_or_else(|| Refusal::missing("thread", id))
    }

    fn all(runs: &Runs) -> Reply<Vec<Self>> {
        let mut all = BTreeMap::<String, Sources>::new();
        for run in runs.open().into_iter().filter(|run| run.kind != Kind::Unstored) {
            all.entry(run.thread.clone()).or_default().run.get_or_insert(run);
        }
        for record in runs.app.records.threads()? {
            all.entry(record.key.clone()).or_default().record.get_or_insert(record);
        }
        for stored in runs.app.saver.threads(&ThreadFilter::new())? {
            all.entry(stored.id.clone()).or_default().stored.get_or_insert(stored);
        }
        Ok(all.into_iter().filter_map(|(id, sources)| sources.merge(id)).collect())
    }

    /// It has none before its first run, unless a client named one.
    pub fn graph_name(&self) -> Option<&str> {
        self.metadata.get(GRAPH_ID)?.as_str()
    }

    /// Its graph, on this thread.
    pub fn graph(&self, app: &App) -> Reply<Option<Graph<Untyped>>> {
        self.graph_name().map(|name| Ok(app.graph(name)?.thread(&self.id))).transpose()
    }

    /// A thread that no graph of this server can read is still listed, without values.
    fn state(&self, app: &App) -> Reply<Option<Snapshot<Untyped>>> {
        match self.graph(app).ok().flatten().map(|graph| graph.get_state()) {
            None | Some(Err(Error::UnknownThread { .. } | Error::Mismatch { .. })) => Ok(None),
            Some(state) => Ok(Some(state?)),
        }
    }

    fn show(&self, app: &App, select: &Select) -> Reply<Value> {
        let state = if select.has("values") || select.has("interrupts") { self.state(app)? } else { None };
        let asking = state.iter().flat_map(|state| &state.tasks).filter(|task| !task.interrupts.is_empty());
        select.apply(json!({
            "thread_id": self.id,
            "created_at": timestamp(self.created_at),
            "updated_at": timestamp(self.updated_at),
            "state_updated_at": timestamp(self.updated_at),
            "metadata": self.metadata,
            "status": self.status,
            "config": {},
            "context": {},
            "values": serde_json::to_value(state.as_ref().map(|state| &state.values))?,
            "interrupts": asking.map(|task| (task.id.to_string(), &task.interrupts)).collect::<BTreeMap<_, _>>(),
        }))
    }
}

fn shown(runs: &Runs, id: &str) -> Reply<Json<Value>> {
    Thread::get(runs, id)?.show(&runs.app, &Select::default()).map(Json)
}

#[derive(Deserialize)]
pub(super) struct Create {
    thread_id: Option<String>,
    metadata: Option<Metadata>,
    if_exists: Option<IfExists>,
    supersteps: Option<Vec<Superstep>>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum IfExists {
    Raise,
    DoNothing,
}

pub(super) async fn create(State(runs): Shared, Body(body, _): Body<Create>) -> Reply<Json<Value>> {
    let (given, metadata) = (body.thread_id.as_deref().map(thread_id).transpose()?, body.metadata.unwrap_or_default());
    let id = given.clone().unwrap_or_else(|| Uuid::now_v7().to_string());
    let graph = metadata.get(GRAPH_ID).and_then(Value::as_str).map(|name| runs.app.graph(name)).transpose()?;
    let first = match (body.supersteps.filter(|steps| !steps.is_empty()), graph) {
        (None, _) => None,
        (Some(_), None) => return Err(Refusal::field("supersteps", "they need `metadata.graph_id`")),
        (Some(steps), Some(graph)) => {
            let updates = steps.iter().map(|step| step.lower(graph)).collect::<Reply<Vec<_>>>()?;
            Some((graph.thread(&id).thread_metadata(GRAPH_ID, metadata[GRAPH_ID].clone()), updates))
        }
    };
    let (executor, may_exist) = (tokio::runtime::Handle::current(), body.if_exists == Some(IfExists::DoNothing));
    blocking(&runs, move |runs, app| {
        let _held = given.as_ref().map(|id| app.lock_thread(id));
        if given.is_none() || Thread::find(runs, &id)?.is_none() {
            if let Some((graph, updates)) = first {
                executor.block_on(graph.bulk_update_state_async(updates))?;
            }
            app.records.put_thread(&id, &metadata)?;
        } else if !may_exist {
            return Err(Refusal::conflict(format_args!("thread `{id}` already exists")));
        }
        shown(runs, &id)
    })
    .await
}

pub(super) async fn get(State(runs): Shared, params: Params) -> Reply<Json<Value>> {
    blocking(&runs, move |runs, _| shown(runs, &params.thread()?)).await
}

#[derive(Deserialize)]
pub(super) struct Patch {
    metadata: Option<Metadata>,
}

pub(super) async fn patch(State(runs): Shared, params: Params, Body(body, _): Body<Patch>) -> Reply<Json<Value>> {
    let id = params.thread()?;
    blocking(&runs, move |runs, app| {
        let _held = app.lock_thread(&id);
        let mut metadata = Thread::get(runs, &id)?.metadata;
        metadata.extend(body.metadata.unwrap_or_default());
        app.records.put_thread(&id, &metadata)?;
        shown(runs, &id)
    })
    .await
}

pub(super) async fn copy(State(runs): Shared, params: Params) -> Reply<Json<Value>> {
    blocking(&runs, move |runs, app| {
        let (source, id) = (Thread::get(runs, &params.thread()?)?, Uuid::now_v7().to_string());
        match source.graph(app)?.map(|graph| graph.copy_thread(&id)) {
            None | Some(Err(Error::UnknownThread { .. })) => {}
            Some(copied) => copied?,
        }
        app.records.put_thread(&id, &source.metadata)?;
        shown(runs, &id)
    })
    .await
}

pub(super) async fn delete(State(runs): Shared, params: Params) -> Reply<StatusCode> {
    let id = params.thread()?;
    let open = runs.on(&id);
    for run in &open {
        run.stop(Stop::Interrupt, Some("its thread was deleted"));
    }
    for run in &open {
        run.ended().await;
    }
    blocking(&runs, move |runs, app| {
        let _held = app.lock_thread(&id);
        if open.is_empty() {
            Thread::get(runs, &id)?;
        }
        app.delete_checkpoints(&id)?;
        app.records.ended_runs(&id)?.iter().for_each(|run| runs.forget(run.run_id));
        app.records.delete_thread(&id)?;
        Ok(StatusCode::NO_CONTENT)
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct Search {
    ids: Option<BTreeSet<String>>,
    status: Option<Status>,
    metadata: Option<Metadata>,
    values: Option<Metadata>,
    limit: Option<usize>,
    offset: Option<usize>,
    sort_by: Option<SortBy>,
    sort_order: Option<Order>,
    #[serde(default)]
    select: Select,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum SortBy {
    ThreadId,
    Status,
    CreatedAt,
    #[serde(alias = "state_updated_at")]
    UpdatedAt,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Order {
    Asc,
    Desc,
}

impl Search {
    /// The first `most` matches, in order. A thread's state is loaded only to compare `values`.
    fn matches(&self, runs: &Runs, most: usize) -> Reply<Vec<Thread>> {
        let mut threads = match &self.ids {
            Some(ids) => ids.iter().filter_map(|id| Thread::find(runs, id).transpose()).collect::<Reply<_>>()?,
            None => Thread::all(runs)?,
        };
        threads.retain(|thread| {
            !thread.id.starts_with(RESERVED)
                && self.status.is_none_or(|status| status == thread.status)
                && self.metadata.iter().flatten().all(|(key, value)| thread.metadata.get(key) == Some(value))
        });
        match self.sort_by.unwrap_or(SortBy::CreatedAt) {
            SortBy::ThreadId => {}
            SortBy::Status => threads.sort_by_key(|thread| thread.status),
            SortBy::CreatedAt => threads.sort_by_key(|thread| thread.created_at),
            SortBy::UpdatedAt => threads.sort_by_key(|thread| thread.updated_at),
        }
        if self.sort_order != Some(Order::Asc) {
            threads.reverse();
        }
        let has_values = |thread: &Thread| {
            let Some(wanted) = self.values.as_ref().filter(|wanted| !wanted.is_empty()) else { return Ok(true) };
            let values = serde_json::to_value(thread.state(&runs.app)?.map(|state| state.values))?;
            Ok(wanted.iter().all(|(key, value)| values.get(key) == Some(value)))
        };
        let kept = |thread| has_values(&thread).map(|has| has.then_some(thread)).transpose();
        threads.into_iter().filter_map(kept).take(most).collect()
    }
}

pub(super) async fn search(State(runs): Shared, Body(body, _): Body<Search>) -> Reply<Json<Vec<Value>>> {
    let (offset, limit) = (body.offset.unwrap_or(0), runs.app.page(body.limit, 10)?);
    blocking(&runs, move |runs, app| {
        let matches = body.matches(runs, offset.saturating_add(limit))?;
        matches.iter().skip(offset).map(|thread| thread.show(app, &body.select)).collect::<Reply<_>>().map(Json)
    })
    .await
}

pub(super) async fn count(State(runs): Shared, Body(body, _): Body<Search>) -> Reply<Json<usize>> {
    blocking(&runs, move |runs, _| Ok(Json(body.matches(runs, usize::MAX)?.len()))).await
}
