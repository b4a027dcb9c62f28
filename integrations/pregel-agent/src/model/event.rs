//! What the `MESSAGES` stream carries.

use pregel_runtime::{Part, Shape};
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::message::{Edit, Message, Usage};

/// One item of the `MESSAGES` stream. Its JSON is what LangGraph's clients merge into their list of messages.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "an event is boxed as a whole")]
pub enum MessageEvent {
    /// A piece of a reply.
    Chunk(Chunk),
    /// A whole message, such as a tool's result.
    Message(Message),
    /// The reply with this id broke off, and its chunks are void. A retry has a new id.
    Discard(String),
}

/// A piece of a model's reply.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Chunk {
    /// The id that the whole message will have.
    pub id: String,
    /// More text.
    pub text: String,
    /// More of the model's reasoning.
    pub reasoning: String,
    /// More of a tool call.
    pub call: Option<CallFragment>,
    /// Whether the reply is complete.
    pub is_last: bool,
    /// On the last chunk, what the reply cost.
    pub usage: Option<Usage>,
}

/// A piece of a tool call. Only the first has the id and the name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename = "tool_call_chunk")]
#[non_exhaustive]
pub struct CallFragment {
    /// Which call of the reply it belongs to, from 0.
    pub index: usize,
    /// The call's id.
    pub id: Option<String>,
    /// The tool.
    pub name: Option<String>,
    /// More of the arguments' JSON text.
    pub args: String,
}

impl MessageEvent {
    /// The event in a part of a stream, also from a subgraph.
    pub fn of<G: Shape>(part: &Part<G>) -> Option<&Self> {
        match part {
            Part::Message(emitted) => emitted.get(),
            Part::Subgraph { part, .. } => Self::of(part),
            _ => None,
        }
    }
}

/// The text that a model just wrote, if this part of a stream has some.
pub fn token<G: Shape>(part: &Part<G>) -> Option<&str> {
    match MessageEvent::of(part)? {
        MessageEvent::Chunk(chunk) if !chunk.text.is_empty() => Some(&chunk.text),
        _ => None,
    }
}

impl Serialize for MessageEvent {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Chunk(chunk) => chunk.serialize(out),
            Self::Message(message) => message.serialize(out),
            Self::Discard(id) => Edit::Remove(id.clone()).serialize(out),
        }
    }
}

impl Serialize for Chunk {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut chunk = json!({
            "type": "AIMessageChunk",
            "id": self.id,
            "content": self.text,
            "tool_call_chunks": self.call.as_slice(),
        });
        if !self.reasoning.is_empty() {
            chunk["additional_kwargs"] = json!({"reasoning_content": self.reasoning});
        }
        if self.is_last {
            chunk["chunk_position"] = json!("last");
        }
        if let Some(usage) = self.usage {
            chunk["usage_metadata"] = json!(usage);
        }
        chunk.serialize(out)
    }
}
