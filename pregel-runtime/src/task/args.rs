//! What a generated function takes its arguments from, and gives its results to.

use std::any::Any;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::{AsyncCtx, Ctx, TaskContext};
use crate::channel::{Cell, Channels, Value, cell_ref};
use crate::engine::{Effects, InPlace, Taking};
use crate::error::{At, BoxError, Error};
use crate::wiring::{ChannelId, NodeId, START, Wiring};

/// Why a function did not give its effects.
pub enum Fault {
    Failed(BoxError),
    Empty(ChannelId),
}

impl Fault {
    /// Names the graph, step and node in a fault, or in the message of a panic.
    #[cold]
    pub(crate) fn blame(
        fault: Result<Fault, String>,
        wiring: &Wiring<'static>,
        step: i64,
        node: &'static str,
    ) -> Error {
        let at = At { graph: wiring.name, step };
        match fault {
            Ok(Fault::Failed(source)) => Error::NodeFailed { at, node, source: source.into() },
            Ok(Fault::Empty(channel)) => Error::EmptyRead { at, node, channel: wiring.channels[channel].name },
            Err(message) => Error::NodePanicked { at, node, message },
        }
    }
}

pub struct Args<'a> {
    pub(crate) state: Access<'a>,
    pub(crate) payload: Option<&'a dyn Cell>,
    pub(crate) task: Option<&'a Arc<TaskContext>>,
    pub(crate) context: &'a (dyn Any + Send + Sync),
    pub(crate) error: Option<&'a Error>,
}

pub(crate) enum Access<'a> {
    /// The state, and for a router the channels as its node's writes leave them.
    Shared(&'a dyn Channels, &'a [(ChannelId, Value)]),
    Alone(InPlace<'a>),
}

impl Access<'_> {
    /// Puts another node in place of the one that a lone task has triggered so far.
    #[inline(always)]
    pub(crate) fn swap_next(&mut self, node: NodeId) -> NodeId {
        if let Self::Alone(lent) = self { std::mem::replace(&mut lent.next, node) } else { node }
    }
}

impl<'a> Args<'a> {
    #[inline(always)]
    pub(crate) fn new(state: Access<'a>, context: &'a (dyn Any + Send + Sync)) -> Self {
        Args { state, payload: None, task: None, context, error: None }
    }

    /// `S` is the graph's state struct, so that the field is found at compile time.
    #[inline(always)]
    pub fn read<S: Channels, T: 'static>(&self, channel: ChannelId) -> Option<&T> {
        let state: &dyn Any = match &self.state {
            Access::Alone(lent) => &*lent.state,
            Access::Shared(state, []) => *state,
            Access::Shared(state, overlay) => return cell_ref(overlaid(*state, overlay, channel)).as_ref(),
        };
        cell_ref(state.downcast_ref::<S>()?.cell(channel)).as_ref()
    }

    #[inline]
    pub fn payload<P: 'static>(&self) -> Result<&'a P, Fault> {
        let payload = self.payload.and_then(|cell| (cell as &dyn Any).downcast_ref::<Option<P>>()?.as_ref());
        payload.ok_or_else(|| lacks("a payload, and no Send of that type started it"))
    }

    #[inline]
    pub fn context<C: 'static>(&self) -> Result<&'a C, Fault> {
        self.context.downcast_ref().ok_or_else(|| lacks("a run context that this run does not have"))
    }

    pub fn error(&self) -> Result<&'a Error, Fault> {
        self.error.ok_or_else(|| lacks("an `#[error]`, and does not run as an error handler"))
    }

    pub fn ctx(&self) -> Ctx {
        Ctx(self.task.expect("a function that takes a context is given one").clone())
    }

    pub fn async_ctx(&self) -> AsyncCtx {
        AsyncCtx(self.ctx().0)
    }
}

fn overlaid<'a>(state: &'a dyn Channels, overlay: &'a [(ChannelId, Value)], channel: ChannelId) -> &'a dyn Cell {
    overlay.iter().find(|(written, _)| *written == channel).map_or_else(|| state.cell(channel), |(_, cell)| &**cell)
}

#[cold]
fn lacks(what: &str) -> Fault {
    Fault::Failed(format!("it takes {what}").into())
}

/// Takes what a function returned: in place if it has the state to itself, and otherwise as effects.
pub struct Out<'o, 'a> {
    state: &'o mut Access<'a>,
    effects: &'o mut Effects,
}

impl<'o, 'a> Out<'o, 'a> {
    #[inline(always)]
    pub fn new(args: &'o mut Args<'a>, effects: &'o mut Effects) -> Self {
        Out { state: &mut args.state, effects }
    }

    #[inline(always)]
    pub fn put<S: Channels, W: Send + Sync + 'static>(&mut self, channel: ChannelId, write: W) {
        if let Access::Alone(lent) = self.state
            && let Taking::Replace(subscriber) = lent.taking(channel)
        {
            if subscriber != START {
                lent.trigger(subscriber, self.effects);
            }
            return lent.set::<S, W>(channel, write);
        }
        self.add(channel, write);
    }

    /// A debug build makes it once for each type, where `put` is made for each graph too.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn add<W: Send + Sync + 'static>(&mut self, channel: ChannelId, write: W) {
        if let Access::Alone(lent) = self.state
            && let Taking::Reduce(fold) = lent.taking(channel)
        {
            return lent.reduce(channel, fold, &mut Some(write), self.effects);
        }
        self.effects.write(channel, write);
    }

    #[inline(always)]
    pub fn goto(&mut self, node: NodeId) {
        match self.state {
            Access::Alone(lent) => lent.trigger(node, self.effects),
            Access::Shared(..) => self.effects.goto(node),
        }
    }
}

impl Deref for Out<'_, '_> {
    type Target = Effects;

    #[inline(always)]
    fn deref(&self) -> &Effects {
        self.effects
    }
}

impl DerefMut for Out<'_, '_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Effects {
        self.effects
    }
}
