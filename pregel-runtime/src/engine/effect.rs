//! What a task asks for. Nothing takes effect until its step is applied.

use crate::channel::{Codec, Value, cell_mut};
use crate::error::{BoxError, Error};
use crate::wiring::{ChannelId, NodeId};

/// One request of a task.
pub enum Effect {
    Write {
        channel: ChannelId,
        overwrite: bool,
        value: Value,
    },
    Goto(NodeId),
    Send {
        node: NodeId,
        payload: Value,
    },
    /// An error handler stood in for the node, so its edges do not fire.
    Handled,
    /// Ends this graph, and asks something of the enclosing one.
    Parent(Box<Ask>),
    /// A write that was folded in place, and that its reducer refused.
    Refused(ChannelId, BoxError),
    /// The task has run and failed, which its level has yet to learn.
    Failed(Box<Error>),
    /// What is left once an effect has been moved out.
    Spent,
}

/// One part of a parent command. The names are the parent's.
pub enum Ask {
    Nothing,
    Write(&'static str, Value),
    Goto(&'static str),
    Send(&'static str, Value),
}

/// The most emptied cells that are kept for one channel or node.
const SPARES: usize = 4096;

/// Emptied cells, by the channel or node that they are for.
#[derive(Default)]
pub(crate) struct Spares(Vec<Vec<Value>>);

impl Spares {
    #[inline(always)]
    fn fill<T: Send + Sync + 'static>(&mut self, index: usize, value: T) -> Value {
        match self.0.get_mut(index).and_then(Vec::pop) {
            Some(mut cell) => {
                *cell_mut(&mut *cell) = Some(value);
                cell
            }
            None => Box::new(Some(value)),
        }
    }

    /// An empty cell of `codec`'s type.
    pub(crate) fn empty(&mut self, index: usize, codec: &Codec) -> Value {
        self.0.get_mut(index).and_then(Vec::pop).unwrap_or_else(|| codec.empty())
    }

    /// Keeps a cell that is already empty.
    #[inline(always)]
    pub(crate) fn keep(&mut self, index: usize, cell: Value) {
        match self.0.get_mut(index) {
            Some(spares) if spares.len() < spares.capacity() => spares.push(cell),
            _ => self.grow(index, cell),
        }
    }

    #[cold]
    fn grow(&mut self, index: usize, cell: Value) {
        if index >= self.0.len() {
            self.0.resize_with(index + 1, Vec::new);
        }
        if self.0[index].len() < SPARES {
            self.0[index].push(cell);
        }
    }
}

/// Where tasks put their effects.
#[derive(Default)]
pub struct Effects {
    pub(crate) list: Vec<Effect>,
    pub(crate) spare_writes: Spares,
    pub(crate) spare_payloads: Spares,
}

impl Effects {
    #[inline]
    pub fn write<W: Send + Sync + 'static>(&mut self, channel: ChannelId, write: W) {
        let value = self.spare_writes.fill(channel, write);
        self.list.push(Effect::Write { channel, overwrite: false, value });
    }

    pub fn overwrite<T: Send + Sync + 'static>(&mut self, channel: ChannelId, value: T) {
        self.list.push(Effect::Write { channel, overwrite: true, value: Box::new(Some(value)) });
    }

    #[inline]
    pub fn goto(&mut self, node: NodeId) {
        self.list.push(Effect::Goto(node));
    }

    #[inline]
    pub fn send<P: Send + Sync + 'static>(&mut self, node: NodeId, payload: P) {
        let payload = self.spare_payloads.fill(node, payload);
        self.list.push(Effect::Send { node, payload });
    }

    pub fn parent(&mut self, ask: Ask) {
        self.list.push(Effect::Parent(Box::new(ask)));
    }
}

impl Effects {
    /// Effects for a task that runs apart from these, with their spare cells until it gives them back.
    #[inline]
    pub(crate) fn lend(&mut self) -> Effects {
        Effects { spare_writes: std::mem::take(&mut self.spare_writes), ..Effects::default() }
    }

    /// Takes back what was lent.
    #[inline]
    pub(crate) fn take_back(&mut self, lent: Effects) {
        if self.spare_writes.0.is_empty() {
            self.spare_writes = lent.spare_writes;
        }
    }
}

impl From<Vec<Effect>> for Effects {
    fn from(list: Vec<Effect>) -> Self {
        Effects { list, ..Self::default() }
    }
}

impl Effect {
    #[inline]
    pub(crate) fn take(&mut self) -> Effect {
        std::mem::replace(self, Effect::Spent)
    }
}
