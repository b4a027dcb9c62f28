//! A reply in the making: it gathers the pieces and streams each.

use std::collections::HashSet;

use pregel_runtime::{AsyncCtx, StreamMode};
use serde_json::Value;

use super::{CallFragment, Chunk, MessageEvent};
use crate::message::{Block, Message, ToolCall, Usage, new_id};

/// Where a [`Model`](super::Model) writes. Each piece reaches the `MESSAGES` stream at once.
#[derive(Debug)]
pub struct Reply<'a> {
    ctx: &'a AsyncCtx,
    /// Its tool calls are kept apart until their arguments are complete.
    message: Message,
    text: String,
    calls: Vec<Draft>,
    call_ids: HashSet<String>,
    has_streamed: bool,
}

#[derive(Debug)]
struct Draft {
    id: String,
    name: String,
    args: String,
}

impl<'a> Reply<'a> {
    pub(super) fn new(ctx: &'a AsyncCtx) -> Self {
        let (text, calls, call_ids) = Default::default();
        Reply { ctx, message: Message::assistant(""), text, calls, call_ids, has_streamed: false }
    }

    /// Adds text.
    pub async fn text(&mut self, text: &str) {
        if !text.is_empty() {
            self.text.push_str(text);
            self.stream(|chunk| chunk.text = text.into()).await;
        }
    }

    /// Streams a piece of the model's reasoning. To keep reasoning in the message, use [`block`](Self::block).
    pub async fn reasoning(&mut self, text: &str) {
        self.stream(|chunk| chunk.reasoning = text.into()).await;
    }

    /// Adds a block before the text, without streaming it.
    pub fn block(&mut self, block: Block) {
        self.message.content.blocks.push(block);
    }

    /// Starts a tool call, and gives its index. An id that is empty or was used in this reply is replaced.
    pub async fn call(&mut self, id: &str, name: &str) -> usize {
        let id = if !id.is_empty() && self.call_ids.insert(id.into()) { id.to_owned() } else { new_id() };
        let index = self.calls.len();
        let fragment = || CallFragment { index, id: Some(id.clone()), name: Some(name.into()), args: String::new() };
        self.stream(|chunk| chunk.call = Some(fragment())).await;
        self.calls.push(Draft { id, name: name.into(), args: String::new() });
        index
    }

    /// Adds to the JSON text of a call's arguments.
    ///
    /// # Panics
    /// If `index` does not come from [`call`](Self::call).
    pub async fn arguments(&mut self, index: usize, text: &str) {
        if !text.is_empty() {
            self.calls[index].args.push_str(text);
            self.stream(|chunk| chunk.call = Some(CallFragment { index, id: None, name: None, args: text.into() }))
                .await;
        }
    }

    /// Says what the reply cost.
    pub fn usage(&mut self, usage: Usage) {
        self.message.usage = Some(usage);
    }

    /// Notes a fact in the message's `metadata`.
    pub fn metadata(&mut self, key: &str, value: impl Into<Value>) {
        self.message.metadata.insert(key.into(), value.into());
    }

    /// Shows progress to the node's idle timeout.
    pub fn heartbeat(&self) {
        self.ctx.heartbeat();
    }

    /// Forgets all that was written, and tells the stream so, before another try.
    pub async fn restart(&mut self) {
        let old = std::mem::replace(self, Self::new(self.ctx));
        if old.has_streamed {
            self.ctx.emit_message(MessageEvent::Discard(old.message.id)).await;
        }
    }

    pub(super) async fn finish(mut self) -> Message {
        let usage = self.message.usage;
        self.stream(|chunk| (chunk.is_last, chunk.usage) = (true, usage)).await;
        let mut message = self.message;
        if !self.text.is_empty() {
            message.content.blocks.push(Block::Text(self.text));
        }
        message.tool_calls =
            self.calls.into_iter().map(|call| ToolCall::parse(call.id, call.name, call.args)).collect();
        message
    }

    async fn stream(&mut self, fill: impl FnOnce(&mut Chunk)) {
        if !self.ctx.is_streaming(StreamMode::MESSAGES) {
            return self.heartbeat();
        }
        let mut chunk = Chunk { id: self.message.id.clone(), ..Chunk::default() };
        fill(&mut chunk);
        self.has_streamed = true;
        self.ctx.emit_message(MessageEvent::Chunk(chunk)).await;
    }
}
