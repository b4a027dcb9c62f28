//! Finds where each message starts and ends among the chunks of one graph's tasks.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::engine::TaskId;
use crate::engine::view::Shape;
use crate::error::Error;
use crate::event::{Emitted, Part, StreamMode, TaskEnd};
use crate::stream::token::Token;

/// The modes that it reads.
pub(super) fn modes() -> StreamMode {
    StreamMode::MESSAGES | StreamMode::TASKS
}

pub(super) trait Listener {
    /// What it keeps for a message that is under way.
    type Open;

    fn start(&mut self, emitted: &Emitted, token: &Token) -> Self::Open;
    fn token(&mut self, open: &mut Self::Open, emitted: &Emitted, token: Token);
    fn end(&mut self, open: Self::Open, error: Option<&Error>);
}

struct Speech<T> {
    id: Option<Arc<str>>,
    attempt: u32,
    open: T,
}

/// The messages that are under way, by task.
pub(super) struct Speeches<T> {
    graph: &'static str,
    tasks: BTreeMap<TaskId, Vec<Speech<T>>>,
}

impl<T> Speeches<T> {
    pub(super) fn new(graph: &'static str) -> Self {
        Speeches { graph, tasks: BTreeMap::new() }
    }

    pub(super) fn open(&self) -> impl Iterator<Item = &T> {
        self.tasks.values().flatten().map(|speech| &speech.open)
    }

    pub(super) fn process<G: Shape>(&mut self, part: &Part<G>, listener: &mut impl Listener<Open = T>) {
        let (task, error) = match part {
            Part::Message(emitted) => return self.chunk(emitted, listener),
            // A new step has begun. This ends the messages of routers and error handlers, which are no tasks.
            Part::TaskStarted(_) => return self.end_all(None, listener),
            Part::TaskFinished(task) => {
                (task.id, if let TaskEnd::Failed(error) = &task.end { Some(error) } else { None })
            }
            Part::CallFinished(call) => (call.id, call.result.as_ref().err()),
            _ => return,
        };
        for speech in self.tasks.remove(&task).into_iter().flatten() {
            listener.end(speech.open, error);
        }
    }

    fn chunk(&mut self, emitted: &Emitted, listener: &mut impl Listener<Open = T>) {
        let Some(token) = Token::of(emitted) else { return };
        let speeches = self.tasks.entry(emitted.task).or_default();
        for speech in speeches.extract_if(.., |speech| speech.attempt < emitted.attempt) {
            let reason =
                format!("attempt {} of node `{}` failed before its message ended", speech.attempt, emitted.node);
            listener.end(speech.open, Some(&Error::Invalid { graph: self.graph, reason }));
        }
        let place = speeches.iter().rposition(|speech| speech.id == token.id).unwrap_or_else(|| {
            let open = listener.start(emitted, &token);
            speeches.push(Speech { id: token.id.clone(), attempt: emitted.attempt, open });
            speeches.len() - 1
        });
        let is_last = token.is_last;
        listener.token(&mut speeches[place].open, emitted, token);
        if is_last {
            listener.end(speeches.remove(place).open, None);
        }
    }

    pub(super) fn end_all(&mut self, error: Option<&Error>, listener: &mut impl Listener<Open = T>) {
        for speech in std::mem::take(&mut self.tasks).into_values().flatten() {
            listener.end(speech.open, error);
        }
    }
}
