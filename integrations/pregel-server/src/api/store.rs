//! The store, without the server's own records.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use pregel_runtime::store::{Filter, Item, Namespaces, Put, Search};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Shared;
use super::extract::{Body, Params};
use crate::error::{Refusal, Reply};
use crate::records::RESERVED;
use crate::timestamp;

/// Labels that `GET` can name, which joins them with periods. The server's own label has one.
#[derive(Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
struct Labels(Vec<String>);

impl TryFrom<Vec<String>> for Labels {
    type Error = &'static str;

    fn try_from(labels: Vec<String>) -> Result<Self, Self::Error> {
        let is_usable = labels.iter().all(|label| !label.is_empty() && !label.contains('.'));
        is_usable.then_some(Labels(labels)).ok_or("a label cannot be empty or contain a period")
    }
}

fn is_public(namespace: &[String]) -> bool {
    namespace.first().is_some_and(|label| label != RESERVED)
}

fn show(item: Item) -> Value {
    json!({
        "namespace": item.namespace,
        "key": item.key,
        "value": item.value,
        "created_at": timestamp(item.created_at),
        "updated_at": timestamp(item.updated_at),
        "score": item.score,
    })
}

#[derive(Deserialize)]
pub(super) struct Write {
    namespace: Labels,
    key: String,
    value: Value,
    index: Option<Index>,
    /// In minutes.
    ttl: Option<f64>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "it is neither a boolean nor a list of fields")]
enum Index {
    Switch(bool),
    Fields(Vec<String>),
}

pub(super) async fn put(State(runs): Shared, Body(body, _): Body<Write>) -> Reply<StatusCode> {
    let mut options = match body.index {
        None | Some(Index::Switch(true)) => Put::new(),
        Some(Index::Switch(false)) => Put::new().without_embedding(),
        Some(Index::Fields(fields)) => Put::new().embed(fields),
    };
    if let Some(minutes) = body.ttl {
        options = options.ttl(Duration::try_from_secs_f64(minutes * 60.0).map_err(|e| Refusal::field("ttl", e))?);
    }
    runs.app.store.to_async().put_with(body.namespace.0, &body.key, &body.value, options).await?;
    Ok(StatusCode::NO_CONTENT)
}

fn reading(runs: &crate::runs::Runs, refresh: Option<bool>) -> pregel_runtime::store::AsyncStore {
    refresh.into_iter().fold(runs.app.store.clone(), |store, refresh| store.refresh_on_read(refresh)).to_async()
}

/// A missing item is `null`, which is how both clients report one.
pub(super) async fn get(State(runs): Shared, params: Params) -> Reply<Json<Option<Value>>> {
    let namespace = params.text("namespace").ok_or_else(|| Refusal::field("namespace", "it is missing"))?;
    let refresh = params.text("refresh_ttl").map(|_| params.flag("refresh_ttl")).transpose()?;
    let labels: Vec<&str> = namespace.split('.').collect();
    Ok(Json(reading(&runs, refresh).item(labels, &params.text("key").unwrap_or_default()).await?.map(show)))
}

#[derive(Deserialize)]
pub(super) struct Key {
    namespace: Labels,
    key: String,
}

pub(super) async fn delete(State(runs): Shared, Body(body, _): Body<Key>) -> Reply<StatusCode> {
    runs.app.store.to_async().delete(body.namespace.0, &body.key).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
pub(super) struct Find {
    namespace_prefix: Option<Labels>,
    filter: Option<Value>,
    query: Option<String>,
    limit: Option<usize>,
    offset: Option<usize>,
    refresh_ttl: Option<bool>,
}

pub(super) async fn search(State(runs): Shared, Body(body, _): Body<Find>) -> Reply<Json<Value>> {
    let filter = body.filter.as_ref().map(Filter::from_json).transpose().map_err(|e| Refusal::field("filter", e))?;
    let search = Search::under(body.namespace_prefix.unwrap_or_default().0)
        .filter(filter.unwrap_or_default())
        .query(body.query.unwrap_or_default())
        .offset(body.offset.unwrap_or(0))
        .limit(runs.app.page(body.limit, 10)?);
    let items: Vec<Item> = reading(&runs, body.refresh_ttl).search(search).await?;
    Ok(Json(json!({"items": items.into_iter().filter(|item| is_public(&item.namespace)).map(show).collect::<Value>()})))
}

#[derive(Deserialize)]
pub(super) struct List {
    prefix: Option<Labels>,
    suffix: Option<Labels>,
    max_depth: Option<usize>,
    limit: Option<usize>,
    offset: Option<usize>,
}

pub(super) async fn namespaces(State(runs): Shared, Body(body, _): Body<List>) -> Reply<Json<Value>> {
    let query = Namespaces::under(body.prefix.unwrap_or_default().0)
        .suffix(body.suffix.unwrap_or_default().0)
        .max_depth(body.max_depth.unwrap_or(usize::MAX))
        .offset(body.offset.unwrap_or(0))
        .limit(runs.app.page(body.limit, 100)?);
    let mut namespaces = runs.app.store.to_async().list_namespaces(query).await?;
    namespaces.retain(|namespace| is_public(namespace));
    Ok(Json(json!({"namespaces": namespaces})))
}
