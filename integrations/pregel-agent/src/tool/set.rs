//! A model's tools, and how one call is served.

use std::error::Error as StdError;
use std::ops::Deref;

use pregel_runtime::{AsyncCtx, BoxError, Error, Fatal, Interrupted, StreamMode, ToolEvent};

use super::{Approval, Decision, Invocation, Prepared, Tool};
use crate::message::{Block, Message, ToolCall};
use crate::model::MessageEvent;

/// The tools that a model may call. It derefs to a slice.
///
/// ```
/// use pregel_agent::prelude::*;
///
/// /// Doubles a number.
/// #[tool]
/// fn double(n: i32) -> i64 {
///     i64::from(n) * 2
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let tools = Tools::from_iter([double::tool()]);
/// let result = tools.run(&ToolCall::new("double", json!({"n": 21})), &AsyncCtx::detached()).await?;
/// assert_eq!(result.text(), "42");
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Tools {
    list: Vec<Tool>,
    /// Why no provider would take them. A request that offers them fails with it.
    fault: Option<String>,
}

/// A call that is ready to run.
struct Admitted {
    prepared: Prepared,
    /// The arguments that a reviewer gave it.
    edited: Option<serde_json::Value>,
}

/// Whether providers allow this in a tool's name.
pub(super) fn is_name_char(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')
}

impl Tools {
    /// The tool with this name.
    pub fn named(&self, name: &str) -> Option<&Tool> {
        self.list.iter().find(|tool| tool.name == name)
    }

    pub(crate) fn fault(&self) -> Option<&str> {
        self.fault.as_deref()
    }

    fn add(&mut self, tool: Tool) {
        let name = &tool.name;
        if self.named(name).is_some() {
            self.fault = Some(format!("two tools have the name `{name}`; rename one with `named`"));
        } else if !(1..=64).contains(&name.len()) || !name.chars().all(is_name_char) {
            self.fault = Some(format!("the tool name {name:?} is not 1 to 64 of A-Z, a-z, 0-9, `_` and `-`"));
        } else if tool.schema["type"] != "object" {
            self.fault =
                Some(format!("the arguments of tool `{name}` must be a struct, with a schema of type `object`"));
        }
        self.list.push(tool);
    }

    /// Serves one call, and gives the message for the model. An unknown tool, bad arguments, a rejection and the
    /// tool's own error are such messages too. It reports on the `TOOLS` and `MESSAGES` streams.
    ///
    /// Give each call a task of its own, with a Send, so that it is checkpointed and approved by itself.
    ///
    /// # Errors
    /// If the task must stop: at a question, or because the tool's error is [`Fatal`]. Pass it on with `?`.
    pub async fn run(&self, call: &ToolCall, ctx: &AsyncCtx) -> Result<Message, BoxError> {
        let admitted = self.admit(call, ctx)?;
        let edited = admitted.as_ref().ok().and_then(|admitted| admitted.edited.clone());
        report(ctx, || ToolEvent::started(&call.id, &call.name, edited.as_ref().unwrap_or(&call.args).clone())).await;
        let outcome = match admitted {
            Ok(Admitted { prepared, .. }) => prepared(Invocation { call_id: call.id.clone(), ctx: ctx.clone() }).await,
            Err(refusal) => Err(refusal.into()),
        };
        let mut message = match outcome {
            Ok(content) => Message::tool_result(call, content),
            Err(error) if has_cause(&*error, is_halt) => return Err(error),
            Err(error) => {
                report(ctx, || ToolEvent::error(&call.id, &error)).await;
                if has_cause(&*error, |cause| cause.is::<Fatal>()) {
                    return Err(error);
                }
                Message::tool_error(call, format!("Error: {error}"))
            }
        };
        if let Some(args) = edited {
            message.content.blocks.insert(0, Block::Text(format!("A reviewer changed the arguments to {args}.")));
        }
        if !message.is_error() {
            report(ctx, || ToolEvent::finished(&call.id, message.clone())).await;
        }
        if ctx.is_streaming(StreamMode::MESSAGES) {
            ctx.emit_message(MessageEvent::Message(message.clone())).await;
        }
        Ok(message)
    }

    /// Finds the tool, reads the arguments and asks for approval. The inner error is for the model.
    fn admit(&self, call: &ToolCall, ctx: &AsyncCtx) -> Result<Result<Admitted, String>, Interrupted> {
        let Some(tool) = self.named(&call.name) else {
            let names: Vec<_> = self.iter().map(Tool::name).collect();
            return Ok(Err(format!("there is no tool {:?}; the tools are {names:?}", call.name)));
        };
        let prepared = call.malformed().map_or_else(|| (tool.prepare)(&call.args), Err);
        let decision = match &tool.asks {
            Some(asks) if prepared.is_ok() && asks(&call.args) => {
                ctx.interrupt(Approval { tool_call: call.clone() })?
            }
            _ => Decision::Approve,
        };
        Ok(match decision {
            Decision::Approve => prepared.map(|prepared| Admitted { prepared, edited: None }),
            Decision::Edit { args } => match (tool.prepare)(&args) {
                Ok(prepared) => Ok(Admitted { prepared, edited: Some(args) }),
                Err(reason) => {
                    Err(format!("a reviewer changed the arguments to {args}, and the call did not run: {reason}"))
                }
            },
            Decision::Reject { message } => {
                Err(format!("a reviewer rejected this call, so it did not run. {message}").trim_end().to_owned())
            }
        })
    }
}

async fn report(ctx: &AsyncCtx, event: impl FnOnce() -> ToolEvent) {
    if ctx.is_streaming(StreamMode::TOOLS) {
        ctx.emit_tool(event()).await;
    }
}

fn has_cause(error: &(dyn StdError + 'static), test: fn(&(dyn StdError + 'static)) -> bool) -> bool {
    std::iter::successors(Some(error), |error| (*error).source()).any(test)
}

/// Whether the error only says that the task is stopping, at its own question or with a graph that it runs.
fn is_halt(error: &(dyn StdError + 'static)) -> bool {
    error.is::<Interrupted>()
        || matches!(
            error.downcast_ref(),
            Some(Error::Paused { .. } | Error::Cancelled | Error::Drained | Error::WrongAnswer { .. })
        )
}

impl Deref for Tools {
    type Target = [Tool];

    fn deref(&self) -> &[Tool] {
        &self.list
    }
}

impl Extend<Tool> for Tools {
    fn extend<I: IntoIterator<Item = Tool>>(&mut self, tools: I) {
        tools.into_iter().for_each(|tool| self.add(tool));
    }
}

impl FromIterator<Tool> for Tools {
    fn from_iter<I: IntoIterator<Item = Tool>>(all: I) -> Self {
        let mut tools = Self::default();
        tools.extend(all);
        tools
    }
}
