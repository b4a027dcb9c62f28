//! A thread's state and history, and edits of them.

use axum::Json;
use axum::extract::State;
use pregel_runtime::checkpoint::Metadata;
use pregel_runtime::{AnyUpdate, CheckpointId, Error, Graph, History, Namespace, Snapshot, StateUpdate, Untyped};
use serde::Deserialize;
use serde_json::{Value, json};

use super::extract::{Body, Params};
use super::threads::{Status, Thread};
use super::{Select, Shared, blocking};
use crate::app::{Address, App, GRAPH_ID};
use crate::error::{Refusal, Reply};
use crate::timestamp;

fn address(thread: &str, namespace: &str, id: Option<CheckpointId>) -> Value {
    json!({"thread_id": thread, "checkpoint_ns": namespace, "checkpoint_id": id, "checkpoint_map": {}})
}

/// The thread's graph or subgraph at this address.
fn locate(app: &App, thread: &Thread, at: &Address) -> Reply<Option<Graph<Untyped>>> {
    let Some(graph) = thread.graph(app)? else { return Ok(None) };
    let unusable = |reason: &dyn std::fmt::Display| Refusal::field("checkpoint.checkpoint_ns", reason);
    let namespace: Namespace = at.checkpoint_ns.as_deref().unwrap_or_default().parse().map_err(|e| unusable(&e))?;
    let graph = graph.inside(&namespace).map_err(|error| unusable(&error))?;
    Ok(Some(at.checkpoint_id.map_or_else(|| graph.clone(), |id| graph.at(id))))
}

/// Every key is always there, because `RemoteGraph` indexes them.
fn show(state: &Snapshot<Untyped>, select: &Select) -> Reply<Value> {
    let at = |id| address(&state.thread, &state.namespace.to_string(), Some(id));
    let mut tasks = Vec::new();
    for task in &state.tasks {
        tasks.push(json!({
            "id": task.id,
            "name": task.node.to_string(),
            "error": task.error,
            "interrupts": task.interrupts,
            "checkpoint": task.namespace.as_ref().map(|inner| address(&state.thread, &inner.to_string(), None)),
            "state": task.state.as_deref().map(|inner| show(inner, &Select::default())).transpose()?,
            "result": serde_json::to_value(&task.result)?,
        }));
    }
    let mut metadata = state.metadata.clone();
    metadata.extend([("source".into(), json!(state.source)), ("step".into(), json!(state.step))]);
    let mut shown = json!({
        "next": state.next.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "checkpoint": at(state.id),
        "parent_checkpoint": state.parent.map(at),
        "metadata": metadata,
        "created_at": timestamp(state.created_at),
        "interrupts": state.interrupts,
    });
    shown["tasks"] = tasks.into();
    shown["values"] = serde_json::to_value(select.has("values").then_some(&state.values))?;
    select.apply(shown)
}

#[derive(Deserialize)]
pub(super) struct Read {
    checkpoint: Option<Address>,
    subgraphs: Option<bool>,
    #[serde(default)]
    select: Select,
}

pub(super) async fn get(shared: Shared, params: Params) -> Reply<Json<Value>> {
    let id = params.path("checkpoint").map(str::parse).transpose().map_err(|e| Refusal::field("checkpoint_id", e))?;
    let checkpoint = Some(Address { checkpoint_id: id, ..Address::default() });
    let read = Read { checkpoint, subgraphs: Some(params.flag("subgraphs")?), select: params.select() };
    get_addressed(shared, params, Body(read, 0)).await
}

pub(super) async fn get_addressed(
    State(runs): Shared,
    params: Params,
    Body(read, _): Body<Read>,
) -> Reply<Json<Value>> {
    blocking(&runs, move |runs, app| {
        let (thread, at) = (Thread::get(runs, &params.thread()?)?, read.checkpoint.unwrap_or_default());
        let get = if read.subgraphs == Some(true) { Graph::get_state_with_subgraphs } else { Graph::get_state };
        let shown = match (locate(app, &thread, &at)?.as_ref().map(get), at.checkpoint_id) {
            (None, Some(id)) => Err(Refusal::missing("checkpoint", id)),
            (None | Some(Err(Error::UnknownThread { .. })), _) => read.select.apply(json!({
                "values": {},
                "next": [],
                "tasks": [],
                "checkpoint": address(&thread.id, &at.checkpoint_ns.unwrap_or_default(), None),
                "parent_checkpoint": null,
                "metadata": {},
                "created_at": null,
                "interrupts": [],
            })),
            (Some(state), _) => show(&state?, &read.select),
        };
        shown.map(Json)
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct List {
    limit: Option<usize>,
    before: Option<Before>,
    metadata: Option<Metadata>,
    checkpoint: Option<Address>,
    #[serde(default)]
    select: Select,
}

/// Each client names the end of the previous page in its own way.
#[derive(Deserialize)]
#[serde(untagged, expecting = "it is not a checkpoint's id, or an object with a `checkpoint_id`")]
enum Before {
    Id(CheckpointId),
    Address { checkpoint_id: CheckpointId },
    Config { configurable: Box<Before> },
}

impl Before {
    fn id(&self) -> CheckpointId {
        match self {
            Self::Id(id) | Self::Address { checkpoint_id: id } => *id,
            Self::Config { configurable } => configurable.id(),
        }
    }
}

pub(super) async fn history(State(runs): Shared, params: Params, Body(list, _): Body<List>) -> Reply<Json<Vec<Value>>> {
    let mut query = History::all().limit(runs.app.page(list.limit, 10)?);
    query = list.before.iter().fold(query, |query, before| query.before(before.id()));
    query = list.metadata.into_iter().flatten().fold(query, |query, (key, value)| query.metadata(key, value));
    blocking(&runs, move |runs, app| {
        let graph = locate(app, &Thread::get(runs, &params.thread()?)?, &list.checkpoint.unwrap_or_default())?;
        let states = graph.map(|graph| graph.get_state_history(query)).into_iter().flatten();
        states.map(|state| show(&state?, &list.select)).collect::<Reply<_>>().map(Json)
    })
    .await
}

#[derive(Deserialize)]
pub(super) struct Update {
    values: Option<Value>,
    as_node: Option<String>,
    checkpoint: Option<Address>,
    checkpoint_id: Option<CheckpointId>,
}

impl Update {
    fn writes(&self, graph: &Graph<Untyped>) -> Reply<AnyUpdate> {
        graph.parse_update(self.values.as_ref().unwrap_or(&json!({}))).map_err(|error| Refusal::field("values", error))
    }

    fn lower(&self, graph: &Graph<Untyped>) -> Reply<StateUpdate<Untyped>> {
        match (self.as_node.as_deref(), &self.values) {
            (None, _) => self.writes(graph).map(StateUpdate::values),
            (Some("__end__"), None) => Ok(StateUpdate::end()),
            (Some("__copy__"), None) => Ok(StateUpdate::copy()),
            (Some("__input__"), Some(input)) => {
                graph.parse_input(input).map(StateUpdate::input).map_err(|error| Refusal::field("values", error))
            }
            (Some(_), _) => Superstep::as_nodes(std::slice::from_ref(self), graph),
        }
    }
}

/// Updates that make one checkpoint of a new thread.
#[derive(Deserialize)]
pub(super) struct Superstep {
    updates: Vec<Update>,
}

impl Superstep {
    pub fn lower(&self, graph: &Graph<Untyped>) -> Reply<StateUpdate<Untyped>> {
        match &self.updates[..] {
            [update] => update.lower(graph),
            updates => Self::as_nodes(updates, graph),
        }
    }

    fn as_nodes(updates: &[Update], graph: &Graph<Untyped>) -> Reply<StateUpdate<Untyped>> {
        let lower = |update: &Update| {
            let node = graph.node(update.as_node.as_deref().unwrap_or_default());
            Ok((node.map_err(|error| Refusal::field("as_node", error))?, update.writes(graph)?))
        };
        updates.iter().map(lower).collect::<Reply<Vec<_>>>().map(StateUpdate::as_nodes)
    }
}

pub(super) async fn update(State(runs): Shared, params: Params, Body(body, _): Body<Update>) -> Reply<Json<Value>> {
    let thread = blocking(&runs, move |runs, _| Thread::get(runs, &params.thread()?)).await?;
    if thread.status == Status::Busy {
        return Err(Refusal::conflict("the thread has a run that has not ended"));
    }
    let mut at = body.checkpoint.clone().unwrap_or_default();
    at.checkpoint_id = at.checkpoint_id.or(body.checkpoint_id);
    let (Some(graph), Some(name)) = (locate(&runs.app, &thread, &at)?, thread.graph_name()) else {
        return Err(Refusal::conflict("the thread has no graph yet; run one, or give the thread a `graph_id`"));
    };
    let id = graph.thread_metadata(GRAPH_ID, name).update_state_async(body.lower(&graph)?).await?;
    let made = address(&thread.id, &at.checkpoint_ns.unwrap_or_default(), Some(id));
    Ok(Json(json!({"checkpoint": made, "configurable": made, "checkpoint_id": id})))
}
