//! A server on a free port, and a plain client for it.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::{HeaderMap, Request};
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use pregel_runtime::prelude::*;
use pregel_server::{Limits, Server};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::graphs::{Chatter, Doubler, Gate, Gated, Order, Payment};

/// Fails a test that would otherwise hang.
pub async fn soon<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(120), work).await.expect("it did not happen")
}

/// The test graphs, in memory.
pub fn server(gate: &Gate) -> Server {
    Server::new()
        .graph("doubler", Doubler::new())
        .graph("payment", Payment::new())
        .graph("order", Order::new())
        .graph("gated", Gated::with_context(gate.clone()))
        .graph("chatter", Chatter::new())
        .storage(MemorySaver::new(), Store::memory())
        .port(0)
}

pub struct Served {
    pub client: Client,
    pub gate: Gate,
    stop: oneshot::Sender<()>,
    serving: JoinHandle<Result<(), pregel_server::Error>>,
}

impl std::ops::Deref for Served {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Served {
    pub async fn new() -> Self {
        Self::with(|server| server).await
    }

    pub async fn on(path: &Path) -> Self {
        Self::with(|server| server.sqlite(path)).await
    }

    pub async fn limited(change: impl FnOnce(&mut Limits)) -> Self {
        let mut limits = Limits::default();
        change(&mut limits);
        Self::with(|server| server.limits(limits)).await
    }

    pub async fn with(options: impl FnOnce(Server) -> Server) -> Self {
        let (gate, (stop, stopped)) = (Gate::new(), oneshot::channel());
        let listening = options(server(&gate)).bind().await.unwrap();
        let client = Client::of(listening.address());
        Served { client, gate, stop, serving: tokio::spawn(listening.serve_until(async { drop(stopped.await) })) }
    }

    /// Begins the shutdown now, and gives its end to wait for.
    pub fn shut_down(self) -> impl Future<Output = ()> {
        self.stop.send(()).unwrap();
        async { soon(self.serving).await.unwrap().unwrap() }
    }
}

#[derive(Clone)]
pub struct Client {
    pub base: String,
    http: hyper_util::client::legacy::Client<HttpConnector, Full<Bytes>>,
}

pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    body: axum::body::Body,
    unread: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub name: String,
    pub data: Value,
    pub id: Option<String>,
}

impl Client {
    pub fn of(address: SocketAddr) -> Self {
        let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build_http();
        Client { base: format!("http://{address}"), http }
    }

    /// `call` is a method and a path.
    pub async fn send(&self, call: &str, headers: &[(&str, &str)], body: impl ToString) -> Response {
        let (method, path) = call.split_once(' ').unwrap();
        let request = Request::builder().method(method).uri(format!("{}{path}", self.base));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let response = soon(self.http.request(request.body(body.to_string().into()).unwrap())).await.unwrap();
        response.map(axum::body::Body::new).into()
    }

    /// The JSON of a call that must succeed.
    pub async fn ok(&self, call: &str, body: impl ToString) -> Value {
        let response = self.send(call, &[], body).await;
        let (status, json) = (response.status, response.json().await);
        assert!(status < 300, "{call}: {status} {json}");
        json
    }

    pub async fn get(&self, path: &str) -> Value {
        self.ok(&format!("GET {path}"), "").await
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        self.ok(&format!("POST {path}"), body).await
    }

    /// The status and reason of a call that must fail.
    pub async fn refused(&self, call: &str, body: impl ToString) -> (u16, String) {
        let response = self.send(call, &[], body).await;
        let (status, json) = (response.status, response.json().await);
        (status, json["detail"].as_str().unwrap_or_else(|| panic!("{call} gave {status} {json}")).to_owned())
    }

    /// Starts a background run, and gives its path.
    pub async fn start(&self, thread: &str, body: Value) -> String {
        let run = self.post(&format!("/threads/{thread}/runs"), body).await;
        format!("/threads/{thread}/runs/{}", run["run_id"].as_str().unwrap())
    }

    pub async fn join(&self, run: &str) -> Value {
        self.get(&format!("{run}/join")).await
    }
}

/// A run's body that makes its thread if need be.
pub fn run(graph: &str, mut fields: Value) -> Value {
    (fields["assistant_id"], fields["if_not_exists"]) = (graph.into(), "create".into());
    fields
}

pub fn gated(name: &str, strategy: &str) -> Value {
    run("gated", json!({"input": {"name": name}, "multitask_strategy": strategy}))
}

impl From<axum::response::Response> for Response {
    fn from(response: axum::response::Response) -> Self {
        let (head, body) = response.into_parts();
        Response { status: head.status.as_u16(), headers: head.headers, body, unread: String::new() }
    }
}

impl Response {
    pub fn header(&self, name: &str) -> String {
        self.headers[name].to_str().unwrap().to_owned()
    }

    pub async fn text(self) -> String {
        String::from_utf8(soon(self.body.collect()).await.unwrap().to_bytes().into()).unwrap()
    }

    pub async fn json(self) -> Value {
        let text = self.text().await;
        if text.is_empty() { Value::Null } else { serde_json::from_str(&text).unwrap() }
    }

    pub async fn event(&mut self) -> Option<Event> {
        loop {
            let Some(end) = self.unread.find("\n\n") else {
                let frame = soon(self.body.frame()).await?.unwrap();
                self.unread.push_str(str::from_utf8(frame.data_ref().unwrap()).unwrap());
                continue;
            };
            let frame: String = self.unread.drain(..end + 2).collect();
            let field = |name| frame.lines().find_map(|line| line.strip_prefix(name)).map(str::to_owned);
            if let Some(name) = field("event: ") {
                return Some(Event { name, data: field("data: ").unwrap().parse().unwrap(), id: field("id: ") });
            }
        }
    }

    pub async fn events(mut self) -> Vec<Event> {
        let mut events = Vec::new();
        while let Some(event) = self.event().await {
            events.push(event);
        }
        events
    }
}

pub fn names(events: &[Event]) -> Vec<&str> {
    events.iter().map(|event| event.name.as_str()).collect()
}

/// One field of each item of a list.
pub fn each(list: &Value, pointer: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item.pointer(pointer).unwrap().clone()).collect()
}
