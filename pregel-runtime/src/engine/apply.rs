//! Folds writes into channels, in task order. After an error the engine is only fit to be dropped.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Effect, Engine, Layout, Stage};
use crate::channel::{Cell, Channels, Value, cell_ref};
use crate::error::{At, BoxError, Error, contain};
use crate::wiring::{ChannelId, Kind, Names, NodeId, Presence, Read, START};

pub(super) type Outcome<T = ()> = Result<T, Box<Error>>;

impl Engine {
    /// Consumes the triggers of the tasks that have run, and folds their writes as one batch.
    #[inline]
    pub(crate) fn fold(&mut self) -> Outcome {
        self.clock += 1;
        let before = self.updated.len();
        if self.index.has_waits {
            for task in 0..self.tasks.len() {
                if self.tasks[task].stage != Stage::Fresh && self.tasks[task].send().is_none() {
                    self.consume(self.tasks[task].node);
                }
            }
        }
        for task in 0..if self.effects.list.is_empty() { 0 } else { self.tasks.len() } {
            let task = &self.tasks[task];
            if task.stage != Stage::Fresh && !task.effects.is_empty() {
                self.fold_writes(task.node, task.effects.clone())?;
            }
        }
        if self.index.has_waits { self.check_barriers(before) } else { Ok(()) }
    }

    /// Folds the writes in one part of the effects as a batch of their own.
    pub(crate) fn fold_batch(&mut self, batch: impl IntoIterator<Item = (NodeId, Range<usize>)>) -> Outcome {
        self.clock += 1;
        batch.into_iter().try_for_each(|(node, range)| self.fold_writes(node, range))?;
        self.check_barriers(0)
    }

    pub(super) fn note_started(&mut self, node: NodeId) {
        if self.index.eager.contains(&node) && !self.started.contains(&node) {
            self.started.push(node);
        }
    }

    /// Empties the complete joins and barriers that trigger `node`.
    pub(super) fn consume(&mut self, node: NodeId) {
        self.note_started(node);
        let links = &self.index.nodes[node];
        for &join in &links.joins {
            if self.is_met(join) {
                self.reset_join(join);
            }
        }
        for &barrier in &links.barriers {
            if self.is_available(barrier) {
                self.layout.own(&mut self.state).cell_mut(barrier).clear();
                self.mark_unsaved(barrier);
            }
        }
    }

    #[inline]
    fn fold_writes(&mut self, node: NodeId, range: Range<usize>) -> Outcome {
        for index in range {
            let effect = &mut self.effects.list[index];
            match matches!(effect, Effect::Write { .. } | Effect::Refused(..)).then(|| effect.take()) {
                Some(Effect::Write { channel, overwrite, value }) => {
                    self.fold_write(node, channel, overwrite, value, true)?;
                }
                Some(Effect::Refused(channel, source)) => return Err(self.refused(channel, source)),
                _ => {}
            }
        }
        Ok(())
    }

    /// Unless the step is `watched`, a change that can trigger nothing and never expires is not kept track of.
    #[inline(always)]
    pub(super) fn fold_write(
        &mut self,
        node: NodeId,
        channel: ChannelId,
        overwrite: bool,
        mut value: Value,
        watched: bool,
    ) -> Outcome {
        let (links, clock) = (&self.index.channels[channel], self.clock);
        let (stamp, earlier) = std::mem::replace(&mut self.versions[channel].written, (clock, node));
        let first = stamp != clock;
        if !first && links.is_single_writer {
            return Err(self.conflict(channel, earlier, node));
        }
        let changed = if links.is_single_writer {
            self.layout.own(&mut self.state).cell_mut(channel).take_from(&mut *value);
            true
        } else {
            self.fold_into(node, channel, overwrite, &mut *value, first)?
        };
        if !overwrite {
            self.effects.spare_writes.keep(channel, value);
        }
        self.mark_unsaved(channel);
        if changed && (watched || links.is_followed) {
            self.mark_updated(channel);
        }
        Ok(())
    }

    /// Folds a write into a channel that takes several, and says whether that changed it.
    fn fold_into(
        &mut self,
        node: NodeId,
        channel: ChannelId,
        overwrite: bool,
        value: &mut dyn Cell,
        first: bool,
    ) -> Outcome<bool> {
        let (layout, clock) = (self.layout, self.clock);
        let (declared, ops) = (&layout.wiring.channels[channel], &layout.channels[channel]);
        match self.versions[channel].overwritten {
            (stamp, earlier) if stamp == clock && overwrite => return Err(self.conflict(channel, earlier, node)),
            (stamp, _) if stamp == clock => {
                value.clear();
                return Ok(false);
            }
            _ if overwrite => self.versions[channel].overwritten = (clock, node),
            _ => {}
        }
        if self.added.is_some() && node != START && declared.kind.accumulates() && declared.output != Presence::No {
            self.note_added(channel, overwrite, ops.codec(overwrite).duplicate(value.peek()))?;
        }
        let (step, cell) = (self.step, layout.own(&mut self.state).cell_mut(channel));
        let refuse = |source| refused(At { graph: layout.wiring.name, step }, layout, channel, source);
        let taken = || ops.take(&declared.kind, cell, value, first, overwrite).map_err(refuse);
        contain(taken).unwrap_or_else(|panic| panicked(panic).map_err(refuse))
    }

    #[inline(always)]
    fn mark_updated(&mut self, channel: ChannelId) {
        if std::mem::replace(&mut self.versions[channel].updated, self.clock) <= self.since {
            self.updated.push(channel);
        }
    }

    /// Adds a write to what this subgraph will hand back.
    pub(crate) fn note_added(&mut self, channel: ChannelId, overwrite: bool, mut value: Value) -> Outcome {
        let (at, layout) = (self.at(), self.layout);
        let added = self.added.get_or_insert_default();
        let ops = &layout.channels[channel];
        let is_ours = |effect: &Effect| matches!(effect, Effect::Write { channel: other, .. } if *other == channel);
        if overwrite {
            added.retain(|effect| !is_ours(effect));
        } else if let Some(Effect::Write { overwrite: whole, value: earlier, .. }) =
            added.iter_mut().rfind(|e| is_ours(e))
        {
            let folded = contain(|| match ops.combine {
                _ if *whole => ops.take(&Kind::Reducer, &mut **earlier, &mut *value, false, false),
                Some(combine) => combine(&mut **earlier, &mut *value),
                None => Ok(false),
            });
            folded.unwrap_or_else(panicked).map_err(|source| refused(at, layout, channel, source))?;
        }
        if value.peek().is_some() {
            added.push(Effect::Write { channel, overwrite, value });
        }
        Ok(())
    }

    /// Refuses a name that a barrier does not wait for. A barrier whose names changed counts as updated.
    #[inline]
    pub(super) fn check_barriers(&mut self, from: usize) -> Outcome {
        for updated in from..self.updated.len() {
            for &barrier in &self.index.channels[self.updated[updated]].barriers {
                let (arrived, expected) = self.barrier(barrier);
                let unknown = arrived.iter().find(|name| !expected.as_ref().is_some_and(|all| all.contains(*name)));
                if let Some(name) = unknown {
                    let reason = format!("it waits for {:?}, and not for {name:?}", expected.unwrap_or_default());
                    return Err(self.refused(barrier, reason.into()));
                }
                self.mark_updated(barrier);
            }
        }
        Ok(())
    }

    /// The names that a barrier has, and those that it waits for, once they are known.
    fn barrier(&self, barrier: ChannelId) -> (BTreeSet<&str>, Option<BTreeSet<&str>>) {
        let arrived = cell_ref::<BTreeSet<String>>(self.state.cell(barrier)).iter().flatten();
        let expected = match self.layout.wiring.channels[barrier].kind {
            Kind::Barrier(Names::From(holder)) => {
                let names = cell_ref::<Vec<String>>(self.state.cell(holder)).as_ref();
                names.map(|names| names.iter().map(String::as_str).collect())
            }
            Kind::Barrier(Names::Fixed(names)) => Some(names.iter().copied().collect()),
            _ => None,
        };
        (arrived.map(String::as_str).collect(), expected)
    }

    /// Whether a channel can trigger: it holds a value, or is a complete barrier.
    pub(crate) fn is_available(&self, channel: ChannelId) -> bool {
        if matches!(self.layout.wiring.channels[channel].kind, Kind::Barrier(_)) {
            let (arrived, expected) = self.barrier(channel);
            return Some(arrived) == expected;
        }
        self.holds(channel)
    }

    /// Whether the writes folded since the plan changed a channel that passes `shown`.
    pub(crate) fn changed(&self, shown: impl Fn(ChannelId) -> bool) -> bool {
        self.updated.iter().any(|&channel| shown(channel))
    }

    /// Empties every one-step channel, as the view of a half-finished step does.
    pub(crate) fn expire_all(&mut self) {
        let channels = self.layout.wiring.channels;
        for &channel in self.fleeting.iter().chain(&self.updated).filter(|&&id| channels[id].kind.lasts_one_step()) {
            self.layout.own(&mut self.state).cell_mut(channel).clear();
        }
    }

    /// Empties the one-step channels that were not written since the plan.
    #[inline(always)]
    pub(crate) fn expire(&mut self) {
        if !self.fleeting.is_empty() {
            self.expire_fleeting();
        }
    }

    fn expire_fleeting(&mut self) {
        while let Some(channel) = self.fleeting.pop() {
            if self.versions[channel].updated <= self.since {
                self.layout.own(&mut self.state).cell_mut(channel).clear();
                self.mark_unsaved(channel);
            }
        }
    }

    #[cold]
    pub(super) fn refused(&self, channel: ChannelId, source: BoxError) -> Box<Error> {
        refused(self.at(), self.layout, channel, source)
    }

    #[cold]
    fn conflict(&self, channel: ChannelId, earlier: NodeId, later: NodeId) -> Box<Error> {
        let wiring = self.layout.wiring;
        let nodes = [earlier, later].map(|node| wiring.nodes[node].name);
        Box::new(Error::WriteConflict { at: self.at(), channel: wiring.channels[channel].name, nodes })
    }
}

#[cold]
pub(super) fn panicked(message: String) -> Result<bool, BoxError> {
    Err(format!("its reducer panicked: {message}").into())
}

#[cold]
fn refused(at: At, layout: &Layout, channel: ChannelId, source: BoxError) -> Box<Error> {
    Box::new(Error::WriteRefused { at, channel: layout.wiring.channels[channel].name, source: source.into() })
}

/// The channels among `reads` that one task wrote, as they would be with only its writes folded in.
pub(crate) fn preview(
    at: At,
    layout: &Layout,
    state: &dyn Channels,
    effects: &[Effect],
    reads: &[Read],
) -> Outcome<Vec<(ChannelId, Value)>> {
    let mut overlay: Vec<(ChannelId, Value)> = Vec::new();
    for write in layout.copy_writes(effects, |channel| reads.iter().any(|read| read.channel == channel)) {
        let Effect::Write { channel, overwrite, mut value } = write else { continue };
        let (ops, kind) = (&layout.channels[channel], &layout.wiring.channels[channel].kind);
        let known = overlay.iter().position(|(other, _)| *other == channel);
        let place = known.unwrap_or_else(|| {
            overlay.push((channel, ops.value.duplicate(state.cell(channel).peek().filter(|_| kind.accumulates()))));
            overlay.len() - 1
        });
        let folded = contain(|| ops.take(kind, &mut *overlay[place].1, &mut *value, known.is_none(), overwrite));
        folded.unwrap_or_else(panicked).map_err(|source| refused(at, layout, channel, source))?;
    }
    Ok(overlay)
}
