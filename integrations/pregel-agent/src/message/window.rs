//! What a model sees of a conversation: its latest part, with every call and result paired.

use std::borrow::Cow;
use std::collections::HashMap;

use super::{Block, Message, Role};

/// Stands in for the result of a call whose run was cancelled, or left at a question.
const UNANSWERED: &str = "This call was interrupted before it gave a result. It may or may not have taken effect.";

/// About what providers charge for an image of one megapixel.
const IMAGE_TOKENS: usize = 1400;

/// How much of a conversation to send. The stored conversation stays whole.
///
/// It always keeps the system messages at the start, the user's last message and the last message with its call,
/// even past the limit. It never parts a call from its results, and what it keeps starts with a message of the user.
///
/// ```
/// # use pregel_agent::{Message, Window};
/// let all = [Message::user("a"), Message::assistant("b"), Message::user("c"), Message::assistant("d")];
/// let texts: Vec<_> = Window::messages(3).select(&all).iter().map(|kept| kept.text().into_owned()).collect();
/// assert_eq!(texts, ["c", "d"]);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Window(Option<(usize, Cost)>);

type Cost = fn(&Message) -> usize;

impl Window {
    /// The whole conversation.
    pub const ALL: Self = Window(None);

    /// At most this many messages.
    pub fn messages(limit: usize) -> Self {
        Self::by(limit, |_| 1)
    }

    /// At most about this many tokens, counted as one for four bytes.
    pub fn tokens(limit: usize) -> Self {
        Self::by(limit, estimate_tokens)
    }

    /// Messages whose costs add up to at most `limit`.
    pub fn by(limit: usize, cost: fn(&Message) -> usize) -> Self {
        Window(Some((limit, cost)))
    }

    /// The messages to send, in a form that providers accept: the results of a reply's calls follow it at once, a
    /// call without a result gets one that says so, and a result without a call and an empty reply are left out.
    pub fn select<'a>(&self, messages: &'a [Message]) -> Vec<Cow<'a, Message>> {
        let (opening, rest) = messages.split_at(messages.iter().take_while(|it| it.role == Role::System).count());
        let (question, latest) = match self.0 {
            Some((limit, cost)) => trim(rest, limit.saturating_sub(opening.iter().map(cost).sum()), cost),
            None => (None, rest),
        };
        let mut selected = Vec::with_capacity(opening.len() + latest.len() + 2);
        selected.extend(opening.iter().chain(question).map(Cow::Borrowed));
        latest.chunk_by(|_, next| next.role != Role::Assistant).for_each(|round| pair(round, &mut selected));
        selected
    }
}

/// The latest messages that fit, and the user's last one if it comes before them.
fn trim(messages: &[Message], limit: usize, cost: Cost) -> (Option<&Message>, &[Message]) {
    let question = messages.iter().rposition(|message| message.role == Role::User);
    let mut spent = question.map_or(0, |at| cost(&messages[at]));
    let mut start = None;
    for (at, message) in messages.iter().enumerate().rev() {
        let is_question = Some(at) == question;
        spent = spent.saturating_add(if is_question { 0 } else { cost(message) });
        if spent > limit && start.is_some() {
            break;
        }
        let follows_question = question.is_none_or(|question| at > question);
        if message.role == Role::User || message.role == Role::Assistant && follows_question {
            start = Some(at);
        }
    }
    let start = start.unwrap_or(0);
    (question.filter(|&at| at < start).map(|at| &messages[at]), &messages[start..])
}

/// Adds one reply and what follows it up to the next.
fn pair<'a>(round: &'a [Message], out: &mut Vec<Cow<'a, Message>>) {
    let (reply, mut rest) = match round {
        [reply, rest @ ..] if reply.role == Role::Assistant => (Some(reply), rest),
        _ => (None, round),
    };
    if let Some(reply) = reply.filter(|reply| !reply.tool_calls.is_empty() || !reply.text().trim().is_empty()) {
        out.push(Cow::Borrowed(reply));
        let mut calls = &*reply.tool_calls;
        // Results are nearly always in the order of their calls, and then need no index.
        while let ([call, later_calls @ ..], [result, later @ ..]) = (calls, rest)
            && result.call_id() == Some(&call.id)
        {
            out.push(Cow::Borrowed(result));
            (calls, rest) = (later_calls, later);
        }
        if !calls.is_empty() {
            let results: HashMap<_, _> = rest.iter().filter_map(|it| Some((it.call_id()?, it))).collect();
            out.extend(calls.iter().map(|call| match results.get(&*call.id) {
                Some(result) => Cow::Borrowed(*result),
                None => Cow::Owned(Message::tool_error(call, UNANSWERED)),
            }));
        }
    }
    out.extend(rest.iter().filter(|message| message.call_id().is_none()).map(Cow::Borrowed));
}

fn estimate_tokens(message: &Message) -> usize {
    let blocks = message.content.blocks.iter().map(|block| match block {
        Block::Image(_) => IMAGE_TOKENS * 4,
        Block::Text(text) | Block::Reasoning { text, .. } | Block::RedactedReasoning(text) => text.len(),
    });
    let calls = message.tool_calls.iter().map(|call| call.name.len() + call.args_text().len());
    // Each message has a few tokens of framing.
    blocks.chain(calls).sum::<usize>().div_ceil(4) + 3
}
