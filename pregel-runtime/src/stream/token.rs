//! What views need to know of a `messages` part, whichever type a node sent.

use std::sync::Arc;

use serde_json::Value;

use crate::event::{Emitted, MessageChunk};

/// A piece of a model's answer.
pub(super) struct Token {
    pub(super) id: Option<Arc<str>>,
    pub(super) text: String,
    pub(super) is_last: bool,
    /// Tool calls, or chunks of them.
    pub(super) calls: Vec<Value>,
    pub(super) usage: Value,
}

impl Token {
    /// Reads a [`MessageChunk`], a string, or anything that serializes as LangChain's AI messages and chunks do.
    /// A message of a person or a tool is no token.
    pub(super) fn of(emitted: &Emitted) -> Option<Self> {
        let plain = |id, text, is_last| Some(Token { id, text, is_last, calls: Vec::new(), usage: Value::Null });
        if let Some(MessageChunk { id, text, is_last }) = emitted.get::<MessageChunk>().cloned() {
            return plain(Some(id), text, is_last);
        }
        let message = match serde_json::to_value(&emitted.value).ok()? {
            Value::String(text) => return plain(None, text, false),
            message => message,
        };
        let is_last = match message["type"].as_str()? {
            "AIMessageChunk" => message["chunk_position"] == "last",
            "ai" => true,
            _ => return None,
        };
        let text = match &message["content"] {
            Value::Array(blocks) => {
                blocks.iter().filter_map(|block| block.as_str().or(block["text"].as_str())).collect()
            }
            content => content.as_str().unwrap_or_default().to_owned(),
        };
        let mut lists = ["tool_call_chunks", "tool_calls"].into_iter().filter_map(|key| message[key].as_array());
        let calls = lists.find(|calls| !calls.is_empty()).cloned().unwrap_or_default();
        Some(Token {
            id: message["id"].as_str().map(Arc::from),
            text,
            is_last,
            calls,
            usage: message["usage_metadata"].clone(),
        })
    }
}
