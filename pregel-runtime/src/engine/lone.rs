//! A step of one triggered task, of which nothing is recorded. It follows the rules of `apply` and `plan`, and leaves
//! out what only several tasks need: nothing can conflict or see a write early, so writes go straight to the state.

use std::any::Any;

use super::apply::Outcome;
use super::{Cause, Effect, Effects, Engine, Stage};
use crate::channel::{Channels, cell_mut};
use crate::wiring::{ChannelId, NodeId, START};

/// The state, lent to a lone task.
pub(crate) struct InPlace<'a> {
    pub(crate) state: &'a mut dyn Channels,
    /// For each channel that a write simply replaces, its only subscriber. Nothing triggers [`START`], so here and
    /// below that stands for no node.
    subscribers: &'a [Option<NodeId>],
    /// The first node that the step has triggered. Any others are among the effects.
    pub(crate) next: NodeId,
}

impl InPlace<'_> {
    #[inline(always)]
    pub(crate) fn takes(&self, channel: ChannelId) -> bool {
        self.subscribers[channel].is_some()
    }

    #[inline(always)]
    pub(crate) fn set<S: Channels, T: 'static>(&mut self, channel: ChannelId, value: T, effects: &mut Effects) {
        if let Some(subscriber) = self.subscribers[channel].filter(|&node| node != START) {
            self.trigger(subscriber, effects);
        }
        let state = (self.state as &mut dyn Any).downcast_mut::<S>().expect("a function is bound to one graph");
        *cell_mut(state.cell_mut(channel)) = Some(value);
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
        let state = self.layout.own(&mut self.state);
        (InPlace { state, subscribers: &self.index.only_subscribers, next: START }, &mut self.effects, &mut self.step)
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
