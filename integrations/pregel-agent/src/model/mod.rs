//! Models: the trait, a scripted one for tests, and those behind a provider's API.

mod error;
mod event;
#[cfg(feature = "providers")]
mod provider;
mod reply;
mod scripted;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use pregel_runtime::AsyncCtx;

pub use error::ModelError;
pub use event::{CallFragment, Chunk, MessageEvent, token};
#[cfg(feature = "providers")]
pub use provider::ChatModel;
pub use reply::Reply;
pub use scripted::Scripted;

use crate::message::{Message, Messages, Window};
use crate::tool::{Tool, Tools};

/// Something that continues a conversation.
///
/// ```
/// use pregel_agent::{Model, ModelError, Reply, Request};
///
/// struct Parrot;
///
/// impl Model for Parrot {
///     async fn write(&self, request: &Request<'_>, reply: &mut Reply<'_>) -> Result<(), ModelError> {
///         if let Some(last) = request.messages().last() {
///             reply.text(&last.text()).await;
///         }
///         Ok(())
///     }
/// }
/// ```
pub trait Model: Send + Sync + 'static {
    /// Writes the reply piece by piece. This is the method to implement.
    fn write(
        &self,
        request: &Request<'_>,
        reply: &mut Reply<'_>,
    ) -> impl Future<Output = Result<(), ModelError>> + Send;

    /// The whole reply. Its pieces go to the `MESSAGES` stream of the task as they come. This is the method to call.
    ///
    /// The request is a [`Request`], a conversation, or the text of one message of the user.
    fn reply<'a>(
        &self,
        request: impl Into<Request<'a>>,
        ctx: &AsyncCtx,
    ) -> impl Future<Output = Result<Message, ModelError>> + Send {
        let request = request.into();
        async move {
            if let Some(fault) = request.tools.and_then(Tools::fault) {
                return Err(ModelError::Config(fault.into()));
            }
            let mut reply = Reply::new(ctx);
            match self.write(&request, &mut reply).await {
                Ok(()) => Ok(reply.finish().await),
                Err(error) => {
                    reply.restart().await;
                    Err(error)
                }
            }
        }
    }
}

/// What a model is asked: a system prompt, a conversation in which calls and results are paired, and tools.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request<'a> {
    system: Option<&'a str>,
    messages: Vec<std::borrow::Cow<'a, Message>>,
    tools: Option<&'a Tools>,
}

impl<'a> Request<'a> {
    /// A request to continue this conversation.
    pub fn new(messages: &'a [Message]) -> Self {
        Self::windowed(messages, Window::ALL)
    }

    /// The same, with only the latest part of it.
    pub fn windowed(messages: &'a [Message], window: Window) -> Self {
        Request { system: None, messages: window.select(messages), tools: None }
    }

    /// Puts a system prompt before the conversation.
    pub fn with_system(self, prompt: &'a str) -> Self {
        Request { system: Some(prompt).filter(|prompt| !prompt.is_empty()), ..self }
    }

    /// Offers these tools.
    pub fn with_tools(self, tools: &'a Tools) -> Self {
        Request { tools: Some(tools), ..self }
    }

    pub(crate) fn push(&mut self, message: Message) {
        self.messages.push(std::borrow::Cow::Owned(message));
    }

    /// The system prompt.
    pub fn system(&self) -> Option<&str> {
        self.system
    }

    /// The conversation.
    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &Message> + ExactSizeIterator {
        self.messages.iter().map(AsRef::as_ref)
    }

    /// The tools that the model may call.
    pub fn tools(&self) -> &[Tool] {
        self.tools.map_or(&[], |tools| tools)
    }
}

impl<'a> From<&'a [Message]> for Request<'a> {
    fn from(messages: &'a [Message]) -> Self {
        Self::new(messages)
    }
}

impl<'a> From<&'a Messages> for Request<'a> {
    fn from(messages: &'a Messages) -> Self {
        Self::new(messages)
    }
}

impl From<String> for Request<'_> {
    fn from(text: String) -> Self {
        let mut request = Self::new(&[]);
        request.push(Message::user(text));
        request
    }
}

impl From<&str> for Request<'_> {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// A [`Model`] of any type.
#[derive(Clone)]
pub(crate) struct AnyModel(Arc<dyn Erased>);

trait Erased: Send + Sync {
    fn reply<'a>(&'a self, request: Request<'a>, ctx: &'a AsyncCtx) -> BoxFuture<'a, Result<Message, ModelError>>;
}

impl<M: Model> Erased for M {
    fn reply<'a>(&'a self, request: Request<'a>, ctx: &'a AsyncCtx) -> BoxFuture<'a, Result<Message, ModelError>> {
        Box::pin(Model::reply(self, request, ctx))
    }
}

impl AnyModel {
    pub(crate) fn new(model: impl Model) -> Self {
        AnyModel(Arc::new(model))
    }

    pub(crate) async fn reply(&self, request: Request<'_>, ctx: &AsyncCtx) -> Result<Message, ModelError> {
        self.0.reply(request, ctx).await
    }
}
