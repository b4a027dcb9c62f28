//! A research agent behind an axum handler. Each topic of a question gets a subgraph with an agent inside, and the
//! client hears their tokens and results as server-sent events. The models are scripted, so it needs no key.
//!
//! ```text
//! cargo run -p pregel-examples --features agent --example research -- 8080
//! curl -N 'http://127.0.0.1:8080/research?question=tea+and+coffee'
//! ```

use axum::extract::{Query, State};
use axum::response::IntoResponse;
use axum::response::sse::{Event, Sse};
use axum::routing::get;
use futures_util::StreamExt;
use pregel_agent::prelude::*;

/// Searches the library.
#[tool]
async fn search(query: &str) -> String {
    format!("{query} grows on hills")
}

#[node(write = "messages")]
fn brief(topic: &str) -> Message {
    Message::user(topic)
}

#[node(write = "notes")]
fn take_note(messages: &[Message]) -> Vec<String> {
    messages.last().map(|answer| answer.text().into()).into_iter().collect()
}

graph! {
    /// Studies one topic, in a conversation of its own.
    Study {
        context: Agent,
        channels { #[input] topic: String, #[reduce] messages: Messages, #[output] notes: Vec<String> }
        nodes { brief, agent: React, take_note }
        edges { START -> brief -> agent -> take_note; }
    }
}

struct Team {
    researcher: Agent,
    writer: Scripted,
}

#[node(write = "topics")]
fn plan(question: &str) -> Vec<String> {
    question.split(" and ").map(String::from).collect()
}

#[node(write = "report")]
async fn write(notes: &[String], #[context] team: &Team, ctx: &AsyncCtx) -> Result<String, BoxError> {
    Ok(team.writer.reply(notes.join(" "), ctx).await?.text().into())
}

graph! {
    Research {
        context: Team,
        channels {
            #[input] question: String,
            topics: Vec<String>,
            #[reduce(append)] notes: Vec<String>,
            #[output] report: String,
        }
        nodes { plan, #[context(researcher)] study: Study, write }
        edges { START -> plan -> each(study in topics) -> write; }
    }
}

/// When the client goes away, axum drops the stream, and that cancels the run.
async fn research(State(graph): State<Research>, Query(input): Query<ResearchInput>) -> impl IntoResponse {
    let parts = graph.stream_async(input, StreamMode::MESSAGES | StreamMode::UPDATES | StreamMode::SUBGRAPHS);
    Sse::new(parts.map(|part| match part {
        Ok(part) => Event::default().event(part.mode_name()).json_data(part),
        Err(error) => Event::default().event("error").json_data(error.to_string()),
    }))
}

/// Stands in for `ChatModel::from_env()?`: it searches once, and then says what it found.
fn look_up(request: &Request<'_>) -> Message {
    match request.messages().last() {
        Some(topic) if topic.role == Role::User => {
            Message::calls([ToolCall::new("search", json!({"query": topic.text()}))])
        }
        found => Message::assistant(format!("I read that {}.", found.map(Message::text).unwrap_or_default())),
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let researcher = Agent::new(Scripted::from_fn(look_up)).system("Research the topic.").tool(search::tool());
    let writer = Scripted::from_fn(|notes| {
        Message::assistant(format!("Report: {}", notes.messages().map(Message::text).collect::<String>()))
    });
    let graph = Research::with_context(Team { researcher, writer });

    let port: u16 = std::env::args().nth(1).map_or(Ok(8080), |port| port.parse())?;
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    println!("listening on {}", listener.local_addr()?);
    Ok(axum::serve(listener, axum::Router::new().route("/research", get(research)).with_state(graph)).await?)
}
