//! The ReAct loop: the model replies, its calls run side by side, and the model replies again.

use std::borrow::Cow;
use std::fmt;

use pregel_runtime::prelude::*;
use serde::de::{DeserializeOwned, Error as _};
use serde_json::Value;

use super::{Agent, OUTPUT_TOOL};
use crate::message::{Edits, Message, Messages, Role, ToolCall};
use crate::model::ModelError;

graph! {
    /// The graph of an [`Agent`], which [`Agent::graph`] makes. It can be a node of another graph.
    pub React {
        context: Agent,
        channels {
            /// The conversation.
            #[input] #[output] #[reduce] messages: Messages,
            /// The value that [`Agent::output`] asks for.
            #[output(optional)] #[reset] structured_response: Value,
            /// How often the model has replied since the last input.
            #[reset] steps: u32 = 0,
        }
        nodes { model = take_step, tools = call_tool }
        edges {
            START -> model -> route(route_step);
            tools -> model;
        }
    }
}

/// A node that adds one reply of the context's model to `messages`.
#[node(write = "messages")]
pub async fn call_model(messages: &[Message], #[context] agent: &Agent, ctx: &AsyncCtx) -> Result<Message, ModelError> {
    agent.reply(messages, ctx).await
}

/// A node that serves the call that it is sent with the context's tools, and adds the result to `messages`.
#[node(write = "messages")]
pub async fn call_tool(
    #[payload] call: &ToolCall,
    #[context] agent: &Agent,
    ctx: &AsyncCtx,
) -> Result<Message, BoxError> {
    agent.toolbox().run(call, ctx).await
}

/// A router that sends each call of the last message to the node `tools`, and ends if there is none.
#[router(send = "tools: ToolCall", goto = "END")]
pub fn route_calls(messages: &[Message]) -> Vec<Goto> {
    match last_calls(messages) {
        [] => vec![Goto::END],
        calls => calls.iter().cloned().map(Goto::tools).collect(),
    }
}

fn last_calls(messages: &[Message]) -> &[ToolCall] {
    messages.last().map_or(&[], |last| &last.tool_calls)
}

/// `call_model`, with the step budget and the structured output.
#[node(write = "messages, steps, structured_response")]
async fn take_step(
    messages: &[Message],
    steps: u32,
    #[context] agent: &Agent,
    ctx: &AsyncCtx,
) -> Result<(Option<Message>, Option<u32>, Option<Value>), BoxError> {
    if agent.0.has_output
        && let Some(answer) = accepted_answer(messages)
    {
        return Ok((None, None, Some(answer.clone())));
    }
    if steps >= agent.0.max_steps {
        return Err(OutOfSteps { steps }.into());
    }
    Ok((Some(call_model(messages, agent, ctx).await?), Some(steps + 1), None))
}

/// `route_calls`, except that mere text does not end a run that owes a structured output.
#[router(send = "tools: ToolCall", goto = "model, END")]
fn route_step(messages: &[Message], #[context] agent: &Agent) -> Vec<Goto> {
    match last_calls(messages) {
        [] if agent.0.has_output && messages.last().is_some_and(|it| it.role == Role::Assistant) => vec![Goto::model],
        [] => vec![Goto::END],
        calls => calls.iter().cloned().map(Goto::tools).collect(),
    }
}

/// The value that the output tool accepted, if the conversation ends with its result.
fn accepted_answer(messages: &[Message]) -> Option<&Value> {
    let (earlier, results) = messages.split_at(messages.iter().rposition(|it| it.call_id().is_none())? + 1);
    let is_accepted = |call: &ToolCall| results.iter().any(|it| it.call_id() == Some(&call.id) && !it.is_error());
    let call = last_calls(earlier).iter().find(|call| call.name == OUTPUT_TOOL && is_accepted(call))?;
    Some(&call.args["answer"])
}

impl ReactInput {
    /// The input that adds these messages. Text stands for a message of the user.
    pub fn new(messages: impl Into<Edits>) -> Self {
        ReactInput { messages: messages.into() }
    }
}

impl ReactOutput {
    /// The text of the last message.
    pub fn text(&self) -> Cow<'_, str> {
        self.messages.last().map(Message::text).unwrap_or_default()
    }

    /// The structured output.
    ///
    /// # Errors
    /// If the agent was not made with [`Agent::output`] of this type.
    pub fn structured<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        let missing = || serde_json::Error::custom("there is no structured output; ask for one with `Agent::output`");
        T::deserialize(self.structured_response.as_ref().ok_or_else(missing)?)
    }
}

/// The model still called tools after [`Agent::max_steps`] replies. Every call has its result, so the thread can take
/// a new input, or go on under a larger budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OutOfSteps {
    /// The replies so far.
    pub steps: u32,
}

impl fmt::Display for OutOfSteps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the model has not finished after {} replies; `Agent::max_steps` can allow more", self.steps)
    }
}

impl std::error::Error for OutOfSteps {}
