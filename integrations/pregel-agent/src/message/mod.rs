//! Messages, and the channel that holds a conversation.

mod content;
mod json;
mod list;
mod window;

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use content::{Block, Content};
pub use list::{Edit, Edits, Messages};
pub use window::Window;

/// One message of a conversation. Its JSON is LangChain's, and OpenAI's is accepted too.
///
/// ```
/// # use pregel_agent::Message;
/// let message: Message = serde_json::from_str(r#"{"role": "user", "content": "Hello"}"#)?;
/// assert_eq!(message.text(), "Hello");
/// assert_eq!(serde_json::to_value(message)?["type"], "human");
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Message {
    /// Unique in its conversation. A message that is made or read without one gets a random one.
    pub id: String,
    /// Who speaks.
    pub role: Role,
    /// What they say.
    pub content: Content,
    /// The name of the speaker or the tool. It is not sent to the model.
    pub name: Option<String>,
    /// The tools that an assistant calls.
    pub tool_calls: Vec<ToolCall>,
    /// What the reply cost, if the model said.
    pub usage: Option<Usage>,
    /// Facts about a reply, such as its `finish_reason`. In JSON, `response_metadata`.
    pub metadata: Map<String, Value>,
    /// The application's own data. In JSON, `additional_kwargs`.
    pub extra: Map<String, Value>,
}

/// Who speaks in a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// The application, with instructions.
    System,
    /// The user.
    User,
    /// The model.
    Assistant,
    /// A tool, with its result.
    Tool {
        /// The call that it answers.
        call_id: String,
        /// Whether the content tells of a failure.
        is_error: bool,
    },
}

/// A model's request to run a tool.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ToolCall {
    /// Pairs the call with its result.
    pub id: String,
    /// The tool.
    pub name: String,
    /// A JSON object. If the model wrote anything else, a string with what it wrote.
    pub args: Value,
}

/// The tokens of one reply, or a sum of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// In the request.
    pub input_tokens: u64,
    /// In the reply.
    pub output_tokens: u64,
    /// In both.
    pub total_tokens: u64,
}

pub(crate) fn new_id() -> String {
    uuid::Uuid::new_v4().simple().encode_lower(&mut uuid::Uuid::encode_buffer()).to_owned()
}

impl Message {
    fn new(id: String, role: Role, content: Content) -> Self {
        let (metadata, extra) = Default::default();
        Message { id, role, content, name: None, tool_calls: Vec::new(), usage: None, metadata, extra }
    }

    /// Instructions for the model.
    pub fn system(content: impl Into<Content>) -> Self {
        Self::new(new_id(), Role::System, content.into())
    }

    /// What the user says.
    pub fn user(content: impl Into<Content>) -> Self {
        Self::new(new_id(), Role::User, content.into())
    }

    /// What the model says.
    pub fn assistant(content: impl Into<Content>) -> Self {
        Self::new(new_id(), Role::Assistant, content.into())
    }

    /// A reply of the model that only calls tools.
    pub fn calls(calls: impl IntoIterator<Item = ToolCall>) -> Self {
        Message { tool_calls: calls.into_iter().collect(), ..Self::assistant("") }
    }

    /// The result of a call.
    pub fn tool_result(call: &ToolCall, content: impl Into<Content>) -> Self {
        Self::tool(call, content.into(), false)
    }

    /// Why a call failed.
    pub fn tool_error(call: &ToolCall, content: impl Into<Content>) -> Self {
        Self::tool(call, content.into(), true)
    }

    fn tool(call: &ToolCall, content: Content, is_error: bool) -> Self {
        let role = Role::Tool { call_id: call.id.clone(), is_error };
        Message { name: Some(call.name.clone()), ..Self::new(new_id(), role, content) }
    }

    /// The same message under this id. Written to a channel, it replaces the message that has the id.
    #[must_use]
    pub fn with_id(self, id: impl Into<String>) -> Self {
        Message { id: id.into(), ..self }
    }

    /// Its text, without images and reasoning.
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        self.content.text()
    }

    /// For a tool's message, the id of the call that it answers.
    pub fn call_id(&self) -> Option<&str> {
        if let Role::Tool { call_id, .. } = &self.role { Some(call_id) } else { None }
    }

    /// Whether it tells of a failed call.
    pub fn is_error(&self) -> bool {
        matches!(self.role, Role::Tool { is_error: true, .. })
    }
}

/// The speaker, the text and any calls, as in `assistant: add({"a":3,"b":4})`.
impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.role {
            Role::System => "system",
            Role::User => "user",
            Role::Assistant => "assistant",
            Role::Tool { .. } => "tool",
        })?;
        self.name.iter().try_for_each(|name| write!(f, " {name}"))?;
        let text = self.text();
        write!(f, ":{}{text}", if text.is_empty() { "" } else { " " })?;
        self.tool_calls.iter().try_for_each(|call| write!(f, " {}({})", call.name, call.args_text()))
    }
}

impl ToolCall {
    /// A call with a random id.
    pub fn new(name: impl Into<String>, args: Value) -> Self {
        ToolCall { id: new_id(), name: name.into(), args }
    }

    /// A call whose arguments are the text that a model wrote. No text at all stands for no arguments.
    pub(crate) fn parse(id: String, name: String, text: String) -> Self {
        let args = if text.trim().is_empty() { Ok(Map::new()) } else { serde_json::from_str(&text) };
        ToolCall { id, name, args: args.map_or(Value::String(text), Value::Object) }
    }

    /// The arguments as JSON text, or as the model wrote them if they are malformed.
    pub(crate) fn args_text(&self) -> String {
        self.args.as_str().map_or_else(|| self.args.to_string(), str::to_owned)
    }

    /// What is wrong with the arguments, if they are no JSON object.
    pub(crate) fn malformed(&self) -> Option<String> {
        if self.args.is_object() {
            return None;
        }
        let cause = serde_json::from_str::<Map<String, Value>>(&self.args_text()).err();
        Some(format!("the arguments are not a JSON object{}", cause.map_or(String::new(), |it| format!(": {it}"))))
    }
}

impl Usage {
    /// The usage of one reply.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Usage { input_tokens, output_tokens, total_tokens: input_tokens.saturating_add(output_tokens) }
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, next| {
            Self::new(
                sum.input_tokens.saturating_add(next.input_tokens),
                sum.output_tokens.saturating_add(next.output_tokens),
            )
        })
    }
}
