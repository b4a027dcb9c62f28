//! A step of one triggered task, of which nothing is recorded. It follows the rules of `apply` and `plan`, and leaves
//! out what only several tasks need: nothing can conflict or see a write early, so writes go straight to the state.

use std::any::Any;

use super::apply::{Outcome, panicked};
use super::layout::ChannelLinks;
use super::{Cause, Effect, Effects, Engine, Layout, Stage, Task};
use crate::channel::{Cell, Channels, Fold, cell_mut};
use crate::error::contain;
use crate::wiring::{ChannelId, NodeId, START};

/// How a channel takes a write in place.
#[derive(Clone, Copy)]
pub(crate) enum Taking {
    /// It does not, so the write is an effect.
    Later,
    /// The write replaces its value and triggers this node. Nothing triggers [`START`], so here and below that stands
    /// for no node.
    Replace(NodeId),
    /// Its reducer folds the write in, which triggers nothing.
    Reduce(Fold),
}

/// The state, lent to a task whose writes no other could see.
pub(crate) struct InPlace<'a> {
    pub(crate) state: &'a mut dyn Channels,
    channels: &'a [Taking],
    /// The first node that the step has triggered. Any others are among the effects.
    pub(crate) next: NodeId,
}

impl InPlace<'_> {
    #[inline(always)]
    pub(crate) fn taking(&self, channel: ChannelId) -> Taking {
        self.channels[channel]
    }

    #[inline(always)]
    pub(crate) fn set<S: Channels, T: 'static>(&mut self, channel: ChannelId, value: T) {
        let state = (self.state as &mut dyn Any).downcast_mut::<S>().expect("a function is bound to one graph");
        *cell_mut(state.cell_mut(channel)) = Some(value);
    }

    /// A refusal becomes an effect, so that it comes up where the write would have.
    #[inline]
    pub(crate) fn reduce(&mut self, channel: ChannelId, fold: Fold, write: &mut dyn Cell, effects: &mut Effects) {
        if let Err(source) = contain(|| fold(self.state.cell_mut(channel), write)).unwrap_or_else(panicked) {
            effects.list.push(Effect::Refused(channel, source));
        }
    }

    #[inline(always)]
    pub(crate) fn trigger(&mut self, node: NodeId, effects: &mut Effects) {
        if self.next == START {
            self.next = node;
        } else if self.next != node {
            effects.goto(node);
        }
    }
}

/// How each channel takes a write in place, in each setting.
pub(crate) struct Tables {
    alone: Vec<Taking>,
    /// In a subgraph that keeps its additions, to hand them back.
    keeping: Vec<Taking>,
    among_sends: Vec<Taking>,
    never: Vec<Taking>,
}

impl Tables {
    pub(super) fn new(layout: &Layout, links: &[ChannelLinks]) -> Self {
        let taking = |(channel, links): (ChannelId, &ChannelLinks)| match links.subscribers[..] {
            _ if links.lasts_one_step || !links.barriers.is_empty() => Taking::Later,
            [] if links.is_single_writer => Taking::Replace(START),
            [only] if links.is_single_writer => Taking::Replace(only),
            [] if layout.wiring.channels[channel].kind.accumulates() => Taking::Reduce(layout.channels[channel].fold),
            _ => Taking::Later,
        };
        let alone: Vec<_> = links.iter().enumerate().map(taking).collect();
        let only = |keep: fn(&Taking) -> bool| -> Vec<_> {
            alone.iter().map(|taking| Some(*taking).filter(keep).unwrap_or(Taking::Later)).collect()
        };
        let mut among_sends = only(|taking| matches!(taking, Taking::Reduce(_)));
        for read in layout.wiring.nodes.iter().filter(|node| node.body.takes_payload).flat_map(|node| node.body.reads) {
            among_sends[read.channel] = Taking::Later;
        }
        Tables {
            keeping: only(|taking| matches!(taking, Taking::Replace(_))),
            among_sends,
            never: only(|_| false),
            alone,
        }
    }
}

impl Engine {
    /// The step's only task, if an edge or a channel started it and no other effects are about.
    #[inline(always)]
    pub(crate) fn lone(&self) -> Option<(NodeId, Stage)> {
        let [task] = &self.tasks[..] else { return None };
        (task.payload.is_none() && task.effects.len() == self.effects.list.len()).then_some((task.node, task.stage))
    }

    /// The state and the effects for a lone task, and the step's number.
    ///
    /// A step is over once its functions have run, if they left no effects, no channel is [`fleeting`](Self::fleeting)
    /// and its node has an [`only_edge`](super::Layout::only_edge). The node in `next` can then take the state over.
    #[inline(always)]
    pub(crate) fn lend(&mut self) -> (InPlace<'_>, &mut Effects, &mut i64) {
        let (state, tables) = (self.layout.own(&mut self.state), &self.index.in_place);
        let channels = if self.added.is_some() { &tables.keeping } else { &tables.alone };
        (InPlace { state, channels, next: START }, &mut self.effects, &mut self.step)
    }

    /// The same for a step whose tasks run in their order and have no routers. Only if all are Sends can they fold in place.
    #[inline(always)]
    pub(crate) fn lend_to_leaves(&mut self) -> (InPlace<'_>, &mut Effects, &mut [Task]) {
        let (state, tables) = (self.layout.own(&mut self.state), &self.index.in_place);
        let channels =
            if self.added.is_none() && self.tasks[0].payload.is_some() { &tables.among_sends } else { &tables.never };
        (InPlace { state, channels, next: NodeId::MAX }, &mut self.effects, &mut self.tasks)
    }

    /// Folds the effects of the lone task's body.
    #[inline(always)]
    pub(crate) fn fold_lone(&mut self, node: NodeId, next: NodeId) -> Outcome {
        self.clock += 1;
        if next != START {
            self.trigger(next, Cause::Edge);
        }
        if self.index.has_waits {
            self.consume(node);
        }
        self.use_effects(node)?;
        if self.index.has_waits { self.check_barriers(0) } else { Ok(()) }
    }

    /// Takes all effects: those of a body, or the routes of its routers.
    #[inline(always)]
    pub(crate) fn use_effects(&mut self, node: NodeId) -> Outcome {
        if self.effects.list.len() > 1 {
            self.effects.list.reverse();
        }
        while let Some(effect) = self.effects.list.pop() {
            match effect {
                Effect::Write { channel, overwrite, value } => {
                    self.fold_write(node, channel, overwrite, value, false)?
                }
                Effect::Goto(target) => self.trigger(target, Cause::Edge),
                Effect::Send { node, payload } => self.send(node, payload),
                Effect::Refused(channel, source) => return Err(self.refused(channel, source)),
                other => drop(other),
            }
        }
        Ok(())
    }

    /// Ends the lone task's step, and plans the next.
    #[inline(always)]
    pub(crate) fn advance_lone(&mut self, node: NodeId) -> Outcome {
        self.expire();
        self.fresh.clear();
        self.follow_channels();
        self.follow_edges(node);
        self.release();
        // A triggered task owns nothing, so there is nothing to drop.
        match (&mut self.tasks[..], &self.next[..], self.sends.is_empty()) {
            ([task], [next], true) => {
                (task.node, task.cause, task.stage, task.effects) = (next.node, next.cause, Stage::Fresh, 0..0);
                std::mem::forget(self.next.pop());
            }
            (_, [], true) => std::mem::forget(self.tasks.pop()),
            _ => return self.close(),
        }
        self.since = self.clock;
        self.step += 1;
        Ok(())
    }
}
