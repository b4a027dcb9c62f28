//! A model for tests.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::{Model, ModelError, Reply, Request};
use crate::message::{Block, Message};

/// A model that says what it was told to. It streams its text word by word, and its clones share one script.
///
/// ```
/// use pregel_agent::prelude::*;
///
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// let model = Scripted::new([Message::assistant("Hello to you.")]);
/// let output = Agent::new(model.clone()).graph().invoke_async(ReactInput::new("Hello")).await?.finished()?;
/// assert_eq!(output.text(), "Hello to you.");
/// assert_eq!(model.requests()[0][0].text(), "Hello");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Scripted {
    next: Arc<Next>,
    requests: Arc<Mutex<Vec<Vec<Message>>>>,
}

type Next = dyn Fn(&Request<'_>) -> Result<Message, ModelError> + Send + Sync;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Scripted {
    /// Gives these replies in order, and then fails. It keeps each request.
    pub fn new(replies: impl IntoIterator<Item = Message>) -> Self {
        let replies: Vec<_> = replies.into_iter().collect();
        let requests = Arc::<Mutex<Vec<Vec<Message>>>>::default();
        let seen = requests.clone();
        let next = move |request: &Request<'_>| {
            let mut seen = lock(&seen);
            seen.push(request.system().map(Message::system).into_iter().chain(request.messages().cloned()).collect());
            let spent = || ModelError::Other(format!("the script has no reply for request {}", seen.len()));
            replies.get(seen.len() - 1).cloned().ok_or_else(spent)
        };
        Scripted { next: Arc::new(next), requests }
    }

    /// Gives whatever the function makes of each request. It keeps nothing, so it can serve many threads.
    pub fn from_fn(reply: impl Fn(&Request<'_>) -> Message + Send + Sync + 'static) -> Self {
        Scripted { next: Arc::new(move |request| Ok(reply(request))), requests: Arc::default() }
    }

    /// The messages of each request to a model made with [`new`](Self::new), the system prompt first.
    pub fn requests(&self) -> Vec<Vec<Message>> {
        lock(&self.requests).clone()
    }
}

impl Model for Scripted {
    async fn write(&self, request: &Request<'_>, reply: &mut Reply<'_>) -> Result<(), ModelError> {
        let message = (self.next)(request)?;
        for word in message.text().split_inclusive(' ') {
            reply.text(word).await;
        }
        for call in &message.tool_calls {
            let index = reply.call(&call.id, &call.name).await;
            reply.arguments(index, &call.args_text()).await;
        }
        message.content.blocks.into_iter().filter(|it| !matches!(it, Block::Text(_))).for_each(|it| reply.block(it));
        message.metadata.into_iter().for_each(|(key, value)| reply.metadata(&key, value));
        message.usage.into_iter().for_each(|usage| reply.usage(usage));
        Ok(())
    }
}

impl fmt::Debug for Scripted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scripted").finish_non_exhaustive()
    }
}
