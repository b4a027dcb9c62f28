//! The `messages` projection: one item for each answer of a model, with its chunks inside.

use std::sync::Arc;

use super::outlet::Outlet;
use super::run::Nest;
use super::speech::{self, Listener, Speeches};
use super::{Async, Blocking, Projection, Transformer};
use crate::engine::view::{AnyValue, Shape};
use crate::error::Error;
use crate::event::{Emitted, Part, StreamMode};
use crate::sched::wait;
use crate::stream::token::Token;

/// One answer of a model, which may still be under way.
#[derive(Debug)]
#[non_exhaustive]
pub struct Message<M = Blocking> {
    /// Its id, unless the node sent plain strings.
    pub id: Option<Arc<str>>,
    /// The node that sends it.
    pub node: &'static str,
    /// The step.
    pub step: i64,
    /// The node's attempt, from 1.
    pub attempt: u32,
    /// Its chunks, as they come. If the attempt fails before the message ends, an error follows them.
    pub chunks: Projection<Chunk, M>,
}

/// A piece of a [`Message`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Chunk {
    /// The new text, which is empty if it has only part of a tool call.
    pub text: String,
    /// What the node sent.
    pub value: AnyValue,
}

impl<M> Message<M> {
    async fn join(mut self) -> Result<String, Error> {
        let mut text = String::new();
        while let Some(chunk) = self.chunks.item().await {
            text += &chunk?.text;
        }
        Ok(text)
    }
}

impl Message<Blocking> {
    /// Runs on to the message's end, and gives the text of the chunks that have not been read.
    pub fn text(self) -> Result<String, Error> {
        wait(self.join())
    }
}

impl Message<Async> {
    /// Runs on to the message's end, and gives the text of the chunks that have not been read.
    pub async fn text(self) -> Result<String, Error> {
        self.join().await
    }
}

pub(super) struct Messages<M> {
    nest: Nest<M>,
    speeches: Speeches<Arc<Outlet<Chunk>>>,
}

impl<M> Messages<M> {
    pub(super) fn new(nest: Nest<M>) -> Self {
        Messages { speeches: Speeches::new(nest.shared.graph), nest }
    }
}

impl<M> Listener for (&Nest<M>, &mut Vec<Message<M>>) {
    type Open = Arc<Outlet<Chunk>>;

    fn start(&mut self, &Emitted { node, step, attempt, .. }: &Emitted, token: &Token) -> Self::Open {
        let (outlet, chunks) = self.0.open();
        self.1.push(Message { id: token.id.clone(), node, step, attempt, chunks });
        outlet
    }

    fn token(&mut self, outlet: &mut Self::Open, emitted: &Emitted, token: Token) {
        outlet.put(std::iter::once(Chunk { text: token.text, value: emitted.value.clone() }), 1);
    }

    fn end(&mut self, outlet: Self::Open, error: Option<&Error>) {
        outlet.close(error);
    }
}

impl<G: Shape, M: 'static> Transformer<G> for Messages<M> {
    type Item = Message<M>;

    fn modes(&self) -> StreamMode {
        speech::modes()
    }

    fn process(&mut self, part: &Part<G>, out: &mut Vec<Message<M>>) {
        self.speeches.process(part, &mut (&self.nest, out));
    }

    fn finish(&mut self, error: Option<&Error>, out: &mut Vec<Message<M>>) {
        self.speeches.end_all(error, &mut (&self.nest, out));
    }

    fn has_other_readers(&self) -> bool {
        self.speeches.open().any(|outlet| outlet.is_open())
    }
}
