//! Assistants. Each is one served graph, under its name.

use axum::Json;
use axum::extract::State;
use pregel_runtime::checkpoint::Metadata;
use pregel_runtime::{Graph, Untyped};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::extract::{Body, Params};
use super::threads::Order;
use super::{Select, Shared};
use crate::app::App;
use crate::error::{Refusal, Reply};
use crate::timestamp;

fn named<'a>(app: &'a App, params: &'a Params) -> Reply<(&'a str, &'a Graph<Untyped>)> {
    let name = params.path("assistant").unwrap_or_default();
    Ok((name, app.graph(name)?))
}

fn show(app: &App, name: &str, graph: &Graph<Untyped>) -> Value {
    json!({
        "assistant_id": name,
        "graph_id": name,
        "name": name,
        "description": graph.schemas().input["description"],
        "config": {},
        "context": {},
        "metadata": {"created_by": "system"},
        "version": 1,
        "created_at": timestamp(app.started_at),
        "updated_at": timestamp(app.started_at),
    })
}

#[derive(Deserialize)]
pub(super) struct Search {
    graph_id: Option<String>,
    name: Option<String>,
    metadata: Option<Metadata>,
    limit: Option<usize>,
    offset: Option<usize>,
    /// Every field sorts as the name does: the ids are the name, and the times are all the same.
    #[serde(rename = "sort_by")]
    _sort_by: Option<String>,
    sort_order: Option<Order>,
    #[serde(default)]
    select: Select,
}

impl Search {
    fn matches(&self, app: &App) -> Vec<Value> {
        let is_named = |name: &str| {
            self.graph_id.as_ref().is_none_or(|id| id == name)
                && self.name.as_ref().is_none_or(|part| name.to_lowercase().contains(&part.to_lowercase()))
        };
        let shown = app.graphs.iter().filter(|(name, _)| is_named(name)).map(|(name, graph)| show(app, name, graph));
        shown.filter(|it| self.metadata.iter().flatten().all(|(key, value)| it["metadata"][key] == *value)).collect()
    }
}

pub(super) async fn search(State(runs): Shared, Body(body, _): Body<Search>) -> Reply<Json<Vec<Value>>> {
    let mut matches = body.matches(&runs.app);
    if body.sort_order == Some(Order::Desc) {
        matches.reverse();
    }
    let page = matches.into_iter().skip(body.offset.unwrap_or(0)).take(runs.app.page(body.limit, 10)?);
    page.map(|assistant| body.select.apply(assistant)).collect::<Reply<_>>().map(Json)
}

pub(super) async fn count(State(runs): Shared, Body(body, _): Body<Search>) -> Json<usize> {
    Json(body.matches(&runs.app).len())
}

pub(super) async fn get(State(runs): Shared, params: Params) -> Reply<Json<Value>> {
    named(&runs.app, &params).map(|(name, graph)| Json(show(&runs.app, name, graph)))
}

pub(super) async fn graph(State(runs): Shared, params: Params) -> Reply<Json<Value>> {
    let diagram = named(&runs.app, &params)?.1.diagram();
    Ok(Json(match params.number("xray") {
        Ok(depth) => diagram.expanded_to(depth.unwrap_or(0)).json(),
        Err(_) if params.flag("xray")? => diagram.expanded().json(),
        Err(_) => diagram.json(),
    }))
}

fn schemas_of(name: &str, graph: &Graph<Untyped>) -> Value {
    let schemas = graph.schemas();
    json!({
        "graph_id": name,
        "input_schema": schemas.input,
        "output_schema": schemas.output,
        "state_schema": schemas.state,
        "update_schema": schemas.update,
        "config_schema": null,
        "context_schema": null,
    })
}

pub(super) async fn schemas(State(runs): Shared, params: Params) -> Reply<Json<Value>> {
    named(&runs.app, &params).map(|(name, graph)| Json(schemas_of(name, graph)))
}

/// The subgraphs by their paths, as `outer|inner`.
fn collect(graph: &Graph<Untyped>, prefix: &str, recurse: bool, found: &mut Map<String, Value>) {
    for (node, child) in graph.wiring().nodes.iter().filter_map(|node| Some((node.name, graph.subgraph(node.name)?))) {
        found.insert(format!("{prefix}{node}"), schemas_of(child.wiring().name, &child));
        if recurse {
            collect(&child, &format!("{prefix}{node}|"), true, found);
        }
    }
}

pub(super) async fn subgraphs(State(runs): Shared, params: Params) -> Reply<Json<Map<String, Value>>> {
    let (mut found, recurse, wanted) = (Map::new(), params.flag("recurse")?, params.path("namespace"));
    collect(named(&runs.app, &params)?.1, "", recurse || wanted.is_some(), &mut found);
    if let Some(wanted) = wanted {
        found.retain(|path, _| path == wanted || recurse && path.starts_with(&format!("{wanted}|")));
        if found.is_empty() {
            return Err(Refusal::missing("subgraph", wanted));
        }
    }
    Ok(Json(found))
}
