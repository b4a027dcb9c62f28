//! The protocol's stream modes, and the events that each makes of the runtime's parts.

use std::collections::HashMap;

use pregel_runtime::{Part, StreamMode, Untyped};
use serde_json::{Value, json};

use crate::error::{Refusal, Reply};

/// The protocol has two modes for the runtime's `MESSAGES`: `messages-tuple` sends each chunk, and `messages` the
/// whole message so far.
#[derive(Clone, Copy, Default)]
pub(crate) struct Modes {
    direct: StreamMode,
    growing_messages: bool,
}

impl Modes {
    pub fn parse(names: impl IntoIterator<Item = impl AsRef<str>>, subgraphs: bool) -> Reply<Self> {
        let mut modes =
            Modes { direct: if subgraphs { StreamMode::SUBGRAPHS } else { StreamMode::NONE }, ..Self::default() };
        for name in names {
            match name.as_ref() {
                "messages" => modes.growing_messages = true,
                "messages-tuple" => modes.direct |= StreamMode::MESSAGES,
                name => {
                    let known = "values, updates, messages, messages-tuple, custom, tools, tasks, checkpoints, debug, \
                                 lifecycle";
                    let unknown = || Refusal::field("stream_mode", format_args!("`{name}` is not one of {known}"));
                    modes.direct |= StreamMode::named(name).filter(|_| name != "subgraphs").ok_or_else(unknown)?;
                }
            }
        }
        Ok(modes)
    }

    pub(super) fn of_runtime(self) -> StreamMode {
        if self.growing_messages { self.direct | StreamMode::MESSAGES } else { self.direct }
    }

    /// Whether an event whose name starts with this word is wanted. Those of no mode, such as `end`, always are.
    pub(super) fn shows(self, word: &str) -> bool {
        StreamMode::named(word).is_none_or(|mode| self.of_runtime().contains(mode))
    }
}

pub(super) struct Translator {
    modes: Modes,
    /// The messages that are arriving in chunks, by id and attempt.
    growing: HashMap<(String, u32), Value>,
}

impl Translator {
    pub fn new(modes: Modes) -> Self {
        Translator { modes, growing: HashMap::new() }
    }

    /// The name and JSON of each event for this part.
    pub fn translate(&mut self, part: &Part<Untyped>) -> serde_json::Result<Vec<(String, String)>> {
        let namespace = part.namespace();
        let name = |mode: &str| if namespace.is_root() { mode.to_owned() } else { format!("{mode}|{namespace}") };
        let mut events = Vec::new();
        if self.modes.direct.contains(part.mode()) {
            events.push((name(part.mode_name()), serde_json::to_string(&part.v1(part.mode()))?));
        }
        let inner = if let Part::Subgraph { part, .. } = part { part } else { part };
        if let Part::Message(emitted) = inner
            && self.modes.growing_messages
        {
            let [message, metadata]: [Value; 2] = serde_json::from_value(serde_json::to_value(part.data())?)?;
            let id = message["id"].as_str().map_or_else(|| emitted.task.to_string(), str::to_owned);
            let key = (id, emitted.attempt);
            let known = self.growing.remove(&key);
            if known.is_none() {
                events.push((name("messages/metadata"), json!({&key.0: {"metadata": metadata}}).to_string()));
            }
            if message["type"].as_str().is_some_and(|kind| kind.ends_with("Chunk")) {
                let whole = grow(known, message);
                events.push((name("messages/partial"), json!([whole]).to_string()));
                self.growing.insert(key, whole);
            } else {
                events.push((name("messages/complete"), json!([message]).to_string()));
            }
        }
        Ok(events)
    }
}

/// Adds a chunk to the message so far: text is joined, and so are the pieces of each tool call.
fn grow(whole: Option<Value>, chunk: Value) -> Value {
    let (Some(mut whole @ Value::Object(_)), Value::Object(fields)) = (whole, &chunk) else { return chunk };
    for (key, more) in fields {
        match (key.as_str(), &mut whole[key], more) {
            ("content" | "args" | "reasoning_content", Value::String(text), Value::String(more)) => text.push_str(more),
            (_, Value::Array(items), Value::Array(more)) => {
                for item in more {
                    match items.iter_mut().find(|old| !item["index"].is_null() && old["index"] == item["index"]) {
                        Some(old) => *old = grow(Some(old.take()), item.clone()),
                        None => items.push(item.clone()),
                    }
                }
            }
            ("additional_kwargs", old, more) => *old = grow(Some(old.take()), more.clone()),
            (_, _, Value::Null) => {}
            (_, old, more) => *old = more.clone(),
        }
    }
    whole
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_join_their_text_and_the_pieces_of_each_tool_call() {
        let chunks = [
            json!({"content": "Let ", "tool_call_chunks": [{"index": 0, "name": "add", "args": "{\"a\""}]}),
            json!({"content": "me", "tool_call_chunks": [{"index": 0, "name": null, "args": ":1}"}, {"index": 1}]}),
        ];
        let whole = chunks.into_iter().fold(None, |whole, chunk| Some(grow(whole, chunk)));
        let calls = json!([{"index": 0, "name": "add", "args": "{\"a\":1}"}, {"index": 1}]);
        assert_eq!(whole, Some(json!({"content": "Let me", "tool_call_chunks": calls})));
    }
}
