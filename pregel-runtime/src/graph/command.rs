//! What a call can start from: an input, or a command to a stored thread.

use std::fmt;

use serde::Serialize;

use super::Graph;
use crate::channel::pack;
use crate::driver::{Request, Resume};
use crate::engine::view::{AnyUpdate, Shape, Untyped};
use crate::engine::{Effect, InterruptId, Layout, Pooled};
use crate::error::Error;
use crate::wiring::{NodeId, START};

/// What `invoke` and `stream` take: the graph's input struct, or a [`Command`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot start the graph with state `{G}`",
    note = "pass the graph's input struct, or a `Command`"
)]
pub trait Start<G: Shape> {
    #[doc(hidden)]
    fn into_start(self) -> Result<G::Input, Command<G>>;
}

impl<G: Shape> Start<G> for Command<G> {
    fn into_start(self) -> Result<G::Input, Command<G>> {
        Err(self)
    }
}

impl Start<Untyped> for AnyUpdate {
    fn into_start(self) -> Result<AnyUpdate, Command<Untyped>> {
        Ok(self)
    }
}

/// Goes on with a thread: with answers, an update and more nodes to run, or with none of them.
///
/// ```
/// # use pregel_runtime::prelude::*;
/// #[node(subscribe = "amount", write = "approved")]
/// fn review(amount: u32, ctx: &Ctx) -> Result<bool, Interrupted> {
///     ctx.interrupt(format!("Refund {amount}?"))
/// }
/// graph! { Refund { channels { #[input] amount: u32, #[output] approved: bool } nodes { review } } }
///
/// let refund = Refund::new().saver(MemorySaver::new()).thread("order 7");
/// assert!(refund.invoke(RefundInput { amount: 120 })?.is_paused());
/// assert!(refund.invoke(Command::resume(true))?.finished()?.approved);
/// # Ok::<(), pregel_runtime::Error>(())
/// ```
#[must_use]
pub struct Command<G: Shape>(Box<Parts<G>>);

type Json = Result<serde_json::Value, String>;

struct Parts<G: Shape> {
    input: Option<G::Input>,
    answers: Vec<(Option<InterruptId>, Json)>,
    updates: Vec<G::Update>,
    routes: Vec<(G::Node, Option<Json>)>,
}

impl<G: Shape> Command<G> {
    /// Goes on from the checkpoint: past a breakpoint, or after a failure, a crash or an update.
    pub fn proceed() -> Self {
        Self(Box::new(Parts { input: None, answers: Vec::new(), updates: Vec::new(), routes: Vec::new() }))
    }

    /// Starts a new run, so that an [`update`](Self::update) or a [`goto`](Self::goto) can join its input.
    pub fn input(input: G::Input) -> Self {
        let mut command = Self::proceed();
        command.0.input = Some(input);
        command
    }

    /// Answers the one question that is pending.
    pub fn resume(answer: impl Serialize) -> Self {
        let mut command = Self::proceed();
        command.0.answers.push((None, pack::json(&answer)));
        command
    }

    /// Answers the question with this id. The tasks of unanswered questions ask them again.
    pub fn answer(id: InterruptId, answer: impl Serialize) -> Self {
        Self::proceed().and_answer(id, answer)
    }

    /// Answers one more question.
    pub fn and_answer(mut self, id: InterruptId, answer: impl Serialize) -> Self {
        self.0.answers.push((Some(id), pack::json(&answer)));
        self
    }

    /// Writes these channels before the paused step runs, or along with the input.
    pub fn update(mut self, update: G::Update) -> Self {
        self.0.updates.push(update);
        self
    }

    /// Adds this node to the paused step, or to the first.
    pub fn goto(mut self, node: G::Node) -> Self {
        self.0.routes.push((node, None));
        self
    }

    /// Adds a task with this payload. Its type is checked when the call is made.
    pub fn send(mut self, node: G::Node, payload: impl Serialize) -> Self {
        self.0.routes.push((node, Some(pack::json(&payload))));
        self
    }
}

impl<G: Shape> fmt::Debug for Command<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Command")
            .field("answers", &self.0.answers)
            .field("updates", &self.0.updates)
            .finish_non_exhaustive()
    }
}

impl<G: Shape> Graph<G> {
    /// Refuses an untyped value that was made for another graph.
    #[inline]
    pub(super) fn own(&self, layout: &Layout) -> Result<(), Error> {
        if std::ptr::eq(layout, &self.program.layout) {
            return Ok(());
        }
        Err(self.invalid(format_args!("it was given a value that belongs to graph `{}`", layout.wiring.name)))
    }

    pub(super) fn node_id(&self, node: G::Node) -> Result<NodeId, Error> {
        let node = G::lower_node(node);
        self.own(node.layout).map(|()| node.id)
    }

    #[inline]
    pub(super) fn request(&self, start: impl Start<G>) -> Result<Request, Error> {
        let mut request =
            Request { engine: Pooled::new(&self.program.layout), is_input: true, resume: None, is_begun: false };
        match start.into_start() {
            Ok(input) => self.own(G::lower_input(input, &mut request.engine.effects))?,
            Err(command) => self.lower(*command.0, &mut request)?,
        }
        Ok(request)
    }

    fn lower(&self, parts: Parts<G>, request: &mut Request) -> Result<(), Error> {
        let out = &mut request.engine.effects;
        request.is_input = parts.input.is_some();
        parts.input.into_iter().try_for_each(|input| self.own(G::lower_input(input, out)))?;
        parts.updates.into_iter().try_for_each(|update| self.own(G::lower_update(update, out)))?;
        for (node, payload) in parts.routes {
            out.list.push(self.cast::<Untyped>().route(self.node_id(node)?, payload)?);
        }
        request.resume = self.cast::<Untyped>().answers(parts.answers)?.map(Box::new);
        Ok(())
    }
}

impl Graph<Untyped> {
    fn route(&self, node: NodeId, payload: Option<Json>) -> Result<Effect, Error> {
        let (declared, codec) = (&self.wiring().nodes[node], self.program.layout.payloads[node].codec);
        let refuse = |reason: &str| self.invalid(format_args!("a command cannot start `{}`: {reason}", declared.name));
        match (payload, codec) {
            _ if node == START => Err(refuse("give it an input")),
            (None, _) if declared.body.takes_payload => Err(refuse("it takes a payload, so use `send`")),
            (None, _) => Ok(Effect::Goto(node)),
            (Some(_), None) => Err(refuse("it takes no payload, so use `goto`")),
            (Some(json), Some(codec)) => {
                let payload = json.and_then(|json| codec.parse(json).map_err(|error| error.to_string()));
                Ok(Effect::Send { node, payload: payload.map_err(|reason| refuse(&reason))? })
            }
        }
    }

    fn answers(&self, answers: Vec<(Option<InterruptId>, Json)>) -> Result<Option<Resume>, Error> {
        let count = answers.len();
        let mut by_id = Vec::new();
        for (id, answer) in answers {
            let answer = answer.map_err(|reason| self.invalid(format_args!("an answer is not usable: {reason}")))?;
            pack::bytes(&answer, self.options.limits.value_bytes)
                .map_err(|reason| self.invalid(format_args!("an answer: {reason}")))?;
            match id {
                Some(id) => by_id.push((id, answer)),
                None if count == 1 => return Ok(Some(Resume::One(answer))),
                None => {
                    return Err(self
                        .invalid("with several answers, each needs its question's id; start with `Command::answer`"));
                }
            }
        }
        Ok((count > 0).then_some(Resume::ById(by_id)))
    }
}
