//! The raw events of a run, in the shape of LangGraph's v3 protocol.

use std::collections::HashMap;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::Transformer;
use super::speech::{self, Listener, Speeches};
use crate::engine::Namespace;
use crate::engine::view::{Interrupt, Shape};
use crate::error::Error;
use crate::event::{Emitted, Part, StreamMode, SubgraphStatus};
use crate::stream::json::{Data, Object, Origin};
use crate::stream::token::Token;

/// One raw event. It serializes as `{type: "event", method, params: {namespace, timestamp, data}, seq}`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// Its place in the projection, from 1.
    pub seq: u64,
    /// `values`, `messages` or `lifecycle`, or the name of a mode that another projection needs.
    pub method: &'static str,
    /// The graph that it comes from. A `lifecycle` event has its subgraph in its data.
    pub namespace: Namespace,
    /// When it was read from the run.
    pub time: SystemTime,
    /// As in v2, except that a message is a series of events: its start, its content blocks and its finish.
    pub data: Value,
    /// The questions beside a `values` event.
    pub interrupts: Vec<Interrupt>,
}

impl Serialize for Event {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let timestamp = self.time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as u64);
        let params: [(&str, &dyn erased_serde::Serialize); 4] = [
            ("namespace", &self.namespace),
            ("timestamp", &timestamp),
            ("data", &self.data),
            ("interrupts", &self.interrupts),
        ];
        let params = Object(&params[..3 + usize::from(self.method == "values")]);
        Object(&[("type", &"event"), ("method", &self.method), ("params", &params), ("seq", &self.seq)]).serialize(out)
    }
}

pub(super) struct Events {
    graph: &'static str,
    namespace: Namespace,
    seq: u64,
    /// The messages under way in each graph, by the identity of its namespace.
    levels: HashMap<usize, (Namespace, Speeches<Draft>)>,
}

/// Where the events of one part go.
struct Out<'a> {
    namespace: &'a Namespace,
    seq: &'a mut u64,
    events: &'a mut Vec<Event>,
}

/// A message so far. Its last events repeat each block whole.
struct Draft {
    metadata: Value,
    blocks: Vec<Block>,
    usage: Value,
}

/// The text, or one tool call and its arguments.
struct Block {
    /// The first chunk of a tool call.
    call: Option<Value>,
    text: String,
}

impl Events {
    pub(super) fn new(graph: &'static str, namespace: Namespace) -> Self {
        Events { graph, namespace, seq: 0, levels: HashMap::new() }
    }

    fn at<G: Shape>(&mut self, namespace: &Namespace, part: &Part<G>, events: &mut Vec<Event>) {
        let mut out = Out { namespace, seq: &mut self.seq, events };
        match part {
            Part::Lifecycle(child) => {
                if let Some((namespace, mut speeches)) = self.levels.remove(&child.namespace.identity()) {
                    let error = if let SubgraphStatus::Failed(error) = &child.status { Some(error) } else { None };
                    speeches.end_all(error, &mut Out { namespace: &namespace, seq: out.seq, events: out.events });
                }
                Out { namespace: &self.namespace, ..out }.push("lifecycle", json(&Data(part, namespace)), &[]);
            }
            Part::Values { state, interrupts } => out.push("values", json(state), interrupts),
            part if speech::modes().contains(part.mode()) => {
                let level = self.levels.entry(namespace.identity());
                level.or_insert_with(|| (namespace.clone(), Speeches::new(self.graph))).1.process(part, &mut out);
            }
            part => out.push(part.mode_name(), json(&Data(part, namespace)), &[]),
        }
    }
}

fn json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_else(|error| json!({"__error__": error.to_string()}))
}

impl<G: Shape> Transformer<G> for Events {
    type Item = Event;

    fn modes(&self) -> StreamMode {
        speech::modes() | StreamMode::VALUES | StreamMode::LIFECYCLE
    }

    fn process(&mut self, part: &Part<G>, out: &mut Vec<Event>) {
        match part {
            Part::Subgraph { namespace, part } => self.at(namespace, part, out),
            part => self.at(&self.namespace.clone(), part, out),
        }
    }

    fn finish(&mut self, error: Option<&Error>, events: &mut Vec<Event>) {
        for (_, (namespace, mut speeches)) in self.levels.drain() {
            speeches.end_all(error, &mut Out { namespace: &namespace, seq: &mut self.seq, events });
        }
    }
}

impl Out<'_> {
    fn push(&mut self, method: &'static str, data: Value, interrupts: &[Interrupt]) {
        *self.seq += 1;
        let (namespace, time, interrupts) = (self.namespace.clone(), SystemTime::now(), interrupts.to_vec());
        self.events.push(Event { seq: *self.seq, method, namespace, time, data, interrupts });
    }

    fn message(&mut self, metadata: &Value, event: Value) {
        self.push("messages", Value::Array(vec![event, metadata.clone()]), &[]);
    }

    /// Adds to the text, or to the tool call that has the index of `call`.
    fn delta(&mut self, draft: &mut Draft, call: Option<&Value>, text: &str) {
        let is_same = |block: &Block| match (&block.call, call) {
            (Some(first), Some(call)) => first["index"] == call["index"] && !call["index"].is_null(),
            (first, call) => first.is_none() && call.is_none(),
        };
        let index = draft.blocks.iter().position(is_same).unwrap_or_else(|| {
            let content = call.map_or_else(
                || json!({"type": "text", "text": ""}),
                |call| json!({"type": "tool_call_chunk", "id": call["id"], "name": call["name"], "args": "", "index": call["index"]}),
            );
            let index = draft.blocks.len();
            self.message(&draft.metadata, json!({"event": "content-block-start", "index": index, "content": content}));
            draft.blocks.push(Block { call: call.cloned(), text: String::new() });
            index
        });
        if !text.is_empty() {
            draft.blocks[index].text += text;
            let delta = match call {
                Some(_) => json!({"type": "tool-call-delta", "args": text}),
                None => json!({"type": "text-delta", "text": text}),
            };
            self.message(&draft.metadata, json!({"event": "content-block-delta", "index": index, "delta": delta}));
        }
    }
}

impl Block {
    fn whole(self) -> Value {
        let Some(call) = self.call else { return json!({"type": "text", "text": self.text}) };
        let (id, name) = (&call["id"], &call["name"]);
        match serde_json::from_str::<Value>(if self.text.is_empty() { "{}" } else { &self.text }) {
            Ok(args) => json!({"type": "tool_call", "id": id, "name": name, "args": args}),
            Err(error) => {
                json!({"type": "invalid_tool_call", "id": id, "name": name, "args": self.text, "error": error.to_string()})
            }
        }
    }
}

impl Listener for Out<'_> {
    type Open = Draft;

    fn start(&mut self, emitted: &Emitted, token: &Token) -> Draft {
        // A client tells parallel messages apart by `run_id`.
        let id = token.id.as_ref().map_or_else(|| emitted.task.to_string(), ToString::to_string);
        let mut metadata = json(&Origin(emitted, self.namespace));
        metadata["run_id"] = emitted.task.derive(id.as_bytes(), emitted.attempt.into()).to_string().into();
        self.message(&metadata, json!({"event": "message-start", "role": "ai", "id": id}));
        Draft { metadata, blocks: Vec::new(), usage: Value::Null }
    }

    fn token(&mut self, draft: &mut Draft, _: &Emitted, token: Token) {
        if !token.text.is_empty() {
            self.delta(draft, None, &token.text);
        }
        for call in &token.calls {
            let args = call["args"].as_str().map_or_else(|| call["args"].to_string(), str::to_owned);
            self.delta(draft, Some(call), if call["args"].is_null() { "" } else { &args });
        }
        if !token.usage.is_null() {
            draft.usage = token.usage;
        }
    }

    fn end(&mut self, Draft { metadata, blocks, usage }: Draft, error: Option<&Error>) {
        if let Some(error) = error {
            return self.message(&metadata, json!({"event": "error", "message": error.to_string()}));
        }
        for (index, block) in blocks.into_iter().enumerate() {
            self.message(&metadata, json!({"event": "content-block-finish", "index": index, "content": block.whole()}));
        }
        let mut finish = json!({"event": "message-finish"});
        if !usage.is_null() {
            finish["usage"] = usage;
        }
        self.message(&metadata, finish);
    }
}
