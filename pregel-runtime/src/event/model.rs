//! What a node reports of a model's output and of tool calls.

use std::fmt::Display;
use std::sync::Arc;

use serde::Serialize;

use crate::checkpoint::Metadata;
use crate::engine::view::{AnyNode, AnyValue};

/// A piece of a model's answer, for `ctx.emit_message`. It serializes as LangChain's `AIMessageChunk`.
///
/// ```
/// # use pregel_runtime::prelude::*;
/// #[node(subscribe = "name", write = "greeting")]
/// fn greet(name: &str, ctx: &Ctx) -> String {
///     let id = ctx.id().to_string();
///     ctx.emit_message(MessageChunk::new(&*id, "Hello, "));
///     ctx.emit_message(MessageChunk::new(&*id, name).last());
///     format!("Hello, {name}")
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MessageChunk {
    /// The message that it belongs to. A client joins the chunks that have the same id.
    pub id: Arc<str>,
    /// The new text.
    pub text: String,
    /// Whether it ends its message. A message also ends with its task.
    pub is_last: bool,
}

impl MessageChunk {
    /// More text for the message with this id.
    pub fn new(id: impl Into<Arc<str>>, text: impl Into<String>) -> Self {
        MessageChunk { id: id.into(), text: text.into(), is_last: false }
    }

    /// Marks it as the end of its message.
    #[must_use]
    pub fn last(self) -> Self {
        MessageChunk { is_last: true, ..self }
    }
}

/// The progress of one tool call, for `ctx.emit_tool`. It serializes as LangGraph's `tools` events do.
///
/// ```
/// # use pregel_runtime::prelude::*;
/// #[node(subscribe = "city", write = "degrees")]
/// fn weather(city: &str, ctx: &Ctx) -> i32 {
///     ctx.emit_tool(ToolEvent::started("call-1", "weather", serde_json::json!({"city": city})));
///     ctx.emit_tool(ToolEvent::finished("call-1", 21));
///     21
/// }
/// ```
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event")]
#[non_exhaustive]
pub enum ToolEvent {
    /// The call began.
    #[serde(rename = "tool-started")]
    Started {
        /// The call.
        tool_call_id: String,
        /// The tool.
        tool_name: String,
        /// Its arguments.
        input: AnyValue,
    },
    /// The call has part of its output.
    #[serde(rename = "tool-output-delta")]
    OutputDelta {
        /// The call.
        tool_call_id: String,
        /// The new part.
        delta: AnyValue,
    },
    /// The call returned.
    #[serde(rename = "tool-finished")]
    Finished {
        /// The call.
        tool_call_id: String,
        /// Its result.
        output: AnyValue,
    },
    /// The call failed.
    #[serde(rename = "tool-error")]
    Error {
        /// The call.
        tool_call_id: String,
        /// What went wrong.
        message: String,
    },
}

impl ToolEvent {
    /// A call of the tool `name` began with these arguments.
    pub fn started(
        call: impl Into<String>,
        name: impl Into<String>,
        input: impl Serialize + Send + Sync + 'static,
    ) -> Self {
        Self::Started { tool_call_id: call.into(), tool_name: name.into(), input: AnyValue::new(input) }
    }

    /// The call has this much more output.
    pub fn output_delta(call: impl Into<String>, delta: impl Serialize + Send + Sync + 'static) -> Self {
        Self::OutputDelta { tool_call_id: call.into(), delta: AnyValue::new(delta) }
    }

    /// The call returned this.
    pub fn finished(call: impl Into<String>, output: impl Serialize + Send + Sync + 'static) -> Self {
        Self::Finished { tool_call_id: call.into(), output: AnyValue::new(output) }
    }

    /// The call failed with this error.
    pub fn error(call: impl Into<String>, error: impl Display) -> Self {
        Self::Error { tool_call_id: call.into(), message: error.to_string() }
    }

    /// The call that it is about.
    pub fn tool_call_id(&self) -> &str {
        let (Self::Started { tool_call_id, .. }
        | Self::OutputDelta { tool_call_id, .. }
        | Self::Finished { tool_call_id, .. }
        | Self::Error { tool_call_id, .. }) = self;
        tool_call_id
    }
}

/// What all messages of one attempt have beside them.
#[derive(Debug)]
pub(crate) struct Speaker {
    pub(crate) thread: Option<Arc<str>>,
    pub(crate) labels: Metadata,
    /// The task's node, and its place among the step's Sends.
    pub(crate) planned: Option<(AnyNode, Option<u32>)>,
}
