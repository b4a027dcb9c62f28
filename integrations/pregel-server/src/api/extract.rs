//! Reads a request's path, query and body, and names the field that is wrong.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Select;
use crate::error::{Refusal, Reply};
use crate::limits::{JSON_DEPTH, THREAD_ID_BYTES};
use crate::records::RESERVED;
use crate::runs::Runs;

/// A JSON body, with its size. An empty body counts as `{}`.
///
/// Clients send options that they know and this server does not. Such a key is refused if it asks for anything, and
/// let through if it is null, false or empty.
pub(super) struct Body<T>(pub T, pub usize);

impl<T: DeserializeOwned> FromRequest<Arc<Runs>> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, runs: &Arc<Runs>) -> Reply<Self> {
        let bytes = Bytes::from_request(request, runs).await.map_err(|rejection| match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                let most = runs.app.limits.body_bytes;
                Refusal::new(status, format_args!("the body is over the limit `body_bytes` of {most}"))
            }
            status => Refusal::new(status, rejection.body_text()),
        })?;
        let malformed = |reason: String| Refusal::new(StatusCode::BAD_REQUEST, reason);
        let json: Value = serde_json::from_slice(if bytes.is_empty() { b"{}" } else { &bytes })
            .map_err(|error| malformed(format!("the body is not usable JSON: {error}")))?;
        if !json.is_object() {
            return Err(malformed("the body is not a JSON object".into()));
        } else if depth(&json) > JSON_DEPTH {
            return Err(malformed(format!("the body is nested more than {JSON_DEPTH} deep")));
        }
        Ok(Body(parse(&json)?, bytes.len()))
    }
}

/// The parser has already bounded the recursion.
fn depth(json: &Value) -> usize {
    match json {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn parse<T: DeserializeOwned>(json: &Value) -> Reply<T> {
    let mut unknown = None;
    let mut note = |path: serde_ignored::Path<'_>| {
        if unknown.is_none() && !at(json, &path).is_some_and(is_unset) {
            unknown = Some(path.to_string().replace("?.", ""));
        }
    };
    let parsed = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(json, &mut note));
    if let Some(field) = unknown {
        return Err(Refusal::field(field, "this server does not know or support the field"));
    }
    parsed.map_err(|error| match error.path().iter().next() {
        Some(_) => Refusal::field(error.path(), error.inner()),
        None => Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, error.inner()),
    })
}

fn at<'a>(json: &'a Value, path: &serde_ignored::Path<'_>) -> Option<&'a Value> {
    use serde_ignored::Path;
    match path {
        Path::Root => Some(json),
        Path::Seq { parent, index } => at(json, parent)?.get(index),
        Path::Map { parent, key } => at(json, parent)?.get(key),
        Path::Some { parent } | Path::NewtypeStruct { parent } | Path::NewtypeVariant { parent } => at(json, parent),
    }
}

fn is_unset(json: &Value) -> bool {
    match json {
        Value::Null | Value::Bool(false) => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        _ => false,
    }
}

/// The named parts of the path, and the query.
pub(super) struct Params {
    path: HashMap<String, String>,
    query: Vec<(String, String)>,
}

impl<S: Send + Sync> FromRequestParts<S> for Params {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, state: &S) -> Reply<Self> {
        let malformed = |reason: String| Refusal::new(StatusCode::BAD_REQUEST, reason);
        let Path(path) = Path::from_request_parts(head, state).await.map_err(|error| malformed(error.body_text()))?;
        let Query(query) = Query::try_from_uri(&head.uri).map_err(|error| malformed(error.body_text()))?;
        Ok(Params { path, query })
    }
}

pub(super) fn thread_id(id: &str) -> Reply<String> {
    if matches!(id, "" | "." | ".." | "search" | "count") || id.starts_with(RESERVED) {
        return Err(Refusal::field("thread_id", format_args!("{id:?} cannot name a thread in a URL")));
    } else if id.len() > THREAD_ID_BYTES {
        return Err(Refusal::field("thread_id", format_args!("it is longer than {THREAD_ID_BYTES} bytes")));
    }
    Ok(id.to_owned())
}

impl Params {
    pub fn path(&self, name: &str) -> Option<&str> {
        self.path.get(name).map(String::as_str)
    }

    pub fn thread(&self) -> Reply<String> {
        thread_id(self.path("thread").unwrap_or_default())
    }

    /// Each value of a query key. The Python client sends an empty one for an option that was not given.
    pub fn all(&self, key: &str) -> Vec<String> {
        self.query.iter().filter(|(k, value)| k == key && !value.is_empty()).map(|(_, value)| value.clone()).collect()
    }

    pub fn text(&self, key: &str) -> Option<String> {
        self.all(key).pop()
    }

    /// A query value that is one of an enum's names.
    pub fn choice<T: DeserializeOwned>(&self, key: &str) -> Reply<Option<T>> {
        self.text(key).map(|text| T::deserialize(Value::from(text)).map_err(|e| Refusal::field(key, e))).transpose()
    }

    pub fn number(&self, key: &str) -> Reply<Option<usize>> {
        self.text(key).map(|text| text.parse().map_err(|error| Refusal::field(key, error))).transpose()
    }

    pub fn flag(&self, key: &str) -> Reply<bool> {
        match self.text(key).map(|text| text.to_ascii_lowercase()).as_deref() {
            None | Some("0" | "false") => Ok(false),
            Some("1" | "true") => Ok(true),
            Some(_) => Err(Refusal::field(key, "it is neither true nor false")),
        }
    }

    pub fn select(&self) -> Select {
        Select(Some(self.all("select")))
    }
}
