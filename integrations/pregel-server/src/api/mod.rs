//! The protocol's routes.

mod assistants;
mod extract;
mod runs;
mod state;
mod store;
mod threads;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::http::{Method, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::app::App;
use crate::error::{Refusal, Reply};
use crate::runs::Runs;

type Shared = State<Arc<Runs>>;

pub(crate) fn router(shared: Arc<Runs>) -> Router {
    let not_allowed = async |method: Method| {
        Refusal::new(StatusCode::METHOD_NOT_ALLOWED, format_args!("this server does not support {method} here"))
    };
    Router::new()
        .route("/ok", get(async || Json(json!({"ok": true}))))
        .route("/assistants/search", post(assistants::search))
        .route("/assistants/count", post(assistants::count))
        .route("/assistants/{assistant}", get(assistants::get))
        .route("/assistants/{assistant}/graph", get(assistants::graph))
        .route("/assistants/{assistant}/schemas", get(assistants::schemas))
        .route("/assistants/{assistant}/subgraphs", get(assistants::subgraphs))
        .route("/assistants/{assistant}/subgraphs/{namespace}", get(assistants::subgraphs))
        .route("/threads", post(threads::create))
        .route("/threads/search", post(threads::search))
        .route("/threads/count", post(threads::count))
        .route("/threads/{thread}", get(threads::get).patch(threads::patch).delete(threads::delete))
        .route("/threads/{thread}/copy", post(threads::copy))
        .route("/threads/{thread}/state", get(state::get).post(state::update))
        .route("/threads/{thread}/state/checkpoint", post(state::get_addressed))
        .route("/threads/{thread}/state/{checkpoint}", get(state::get))
        .route("/threads/{thread}/history", post(state::history))
        .route("/threads/{thread}/runs", get(runs::list).post(runs::create))
        .route("/threads/{thread}/runs/stream", post(runs::stream))
        .route("/threads/{thread}/runs/wait", post(runs::wait))
        .route("/threads/{thread}/runs/{run}", get(runs::get).delete(runs::delete))
        .route("/threads/{thread}/runs/{run}/join", get(runs::join))
        .route("/threads/{thread}/runs/{run}/stream", get(runs::join_stream))
        .route("/threads/{thread}/runs/{run}/cancel", post(runs::cancel))
        .route("/runs", post(runs::create))
        .route("/runs/stream", post(runs::stream))
        .route("/runs/wait", post(runs::wait))
        .route("/runs/{run}/stream", get(runs::join_stream))
        .route("/store/items", get(store::get).put(store::put).delete(store::delete))
        .route("/store/items/search", post(store::search))
        .route("/store/namespaces", post(store::namespaces))
        .method_not_allowed_fallback(not_allowed)
        .layer(DefaultBodyLimit::max(shared.app.limits.body_bytes))
        .with_state(shared)
}

/// Does a request's work on the database.
async fn blocking<T: Send + 'static>(
    runs: &Arc<Runs>,
    work: impl FnOnce(&Runs, &App) -> Reply<T> + Send + 'static,
) -> Reply<T> {
    let shared = runs.clone();
    runs.app.blocking(move |app| work(&shared, app)).await
}

/// The fields of an object that a client asked for, or all of them.
#[derive(Default, serde::Deserialize)]
struct Select(Option<Vec<String>>);

impl Select {
    fn has(&self, field: &str) -> bool {
        self.0.as_ref().is_none_or(|fields| fields.is_empty() || fields.iter().any(|wanted| wanted == field))
    }

    fn apply(&self, mut object: Value) -> Reply<Value> {
        if let Some(unknown) = self.0.iter().flatten().find(|field| object.get(field).is_none()) {
            return Err(Refusal::field("select", format_args!("there is no field `{unknown}`")));
        }
        object.as_object_mut().into_iter().for_each(|fields| fields.retain(|field, _| self.has(field)));
        Ok(object)
    }
}
