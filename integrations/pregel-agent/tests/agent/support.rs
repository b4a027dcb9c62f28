//! What several tests use.

use std::sync::{Arc, Mutex};

use pregel_agent::prelude::*;
use pregel_agent::{ReactOutput, ReactState};
use pregel_runtime::Start;
use serde_json::Value;

/// The notes that the tool `note` has taken.
#[derive(Clone, Default)]
pub struct Notes(Arc<Mutex<Vec<String>>>);

impl Notes {
    pub fn tool(&self) -> Tool {
        note::tool(self.clone())
    }

    pub fn sorted(&self) -> Vec<String> {
        let mut notes = self.0.lock().unwrap().clone();
        notes.sort();
        notes
    }
}

/// Takes a note.
#[tool]
async fn note(text: &str, #[context] notes: &Notes) -> String {
    notes.0.lock().unwrap().push(text.into());
    format!("noted {text}")
}

/// A call whose id is `id`.
pub fn call(id: &str, name: &str, args: Value) -> ToolCall {
    let mut call = ToolCall::new(name, args);
    call.id = id.into();
    call
}

/// A call of `note` whose id is its text.
pub fn noting(text: &str) -> ToolCall {
    call(text, "note", json!({"text": text}))
}

pub fn texts<'a>(messages: impl IntoIterator<Item = &'a Message>) -> Vec<String> {
    messages.into_iter().map(|message| message.text().into_owned()).collect()
}

pub fn threaded(agent: &Agent) -> React {
    agent.graph().saver(MemorySaver::new()).thread("t")
}

pub async fn finish(graph: &React, start: impl Start<ReactState>) -> ReactOutput {
    graph.invoke_async(start).await.unwrap().finished().unwrap()
}

/// All parts of a run that succeeds.
pub async fn parts(graph: &React, start: impl Start<ReactState>, modes: StreamMode) -> Vec<Part<ReactState>> {
    let (mut stream, mut parts) = (graph.stream_async(start, modes), Vec::new());
    while let Some(part) = stream.next().await {
        parts.push(part.unwrap());
    }
    parts
}

pub fn stored(graph: &React) -> Messages {
    graph.get_state().unwrap().values.messages.clone().unwrap()
}
