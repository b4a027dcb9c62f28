//! Names the next step's tasks, from the channels that changed and the routes that were taken.

use super::apply::Outcome;
use super::{Cause, Effect, Engine, Stage, Task};
use crate::channel::Value;
use crate::error::Error;
use crate::wiring::NodeId;

impl Engine {
    /// Ends a step whose writes are folded, and plans the next.
    #[inline]
    pub(crate) fn advance(&mut self) -> Outcome {
        self.expire();
        self.fresh.clear();
        let scans = !self.index.eager.is_empty() && !self.updated.iter().any(|&channel| self.is_available(channel));
        self.follow();
        self.release();
        self.close()?;
        if scans {
            self.scan();
        }
        Ok(())
    }

    /// Adds the nodes that only a `#[start_triggers]` reducer's start triggers. LangGraph finds them whenever it has no
    /// list of changed channels to go by: in a view, after an update or a fork, and after a step that changed nothing.
    pub(crate) fn scan(&mut self) {
        for &node in self.index.eager.iter().filter(|node| !self.started.contains(node)) {
            if let Err(place) = self.tasks.binary_search_by_key(&(None, node), |task| (task.send(), task.node)) {
                self.tasks.insert(place, Task::new(node, Cause::Edge, None));
            }
        }
    }

    /// Starts the next plan with all that the folded writes and finished tasks trigger.
    #[inline]
    pub(super) fn follow(&mut self) {
        self.clock += 1;
        self.follow_channels();
        if self.recorded {
            self.note_last();
        }
        let wiring = self.layout.wiring;
        let (mut maps, mut followed) = (false, None);
        for task in 0..self.tasks.len() {
            let task = &mut self.tasks[task];
            let (node, range, stage) = (task.node, task.effects.clone(), task.stage);
            if let Some(mut payload) = task.payload.take() {
                payload.clear();
                self.effects.spare_payloads.keep(node, payload);
            }
            // The tasks of one node come in a row, and its edges need following once.
            if stage == Stage::Done && self.follow_routes(range) && followed.replace(node) != Some(node) {
                self.follow_edges(node);
                maps |= !wiring.nodes[node].each.is_empty();
            }
        }
        if maps {
            self.pass_empty_maps();
        }
    }

    #[inline(always)]
    pub(super) fn follow_channels(&mut self) {
        for place in 0..self.updated.len() {
            let channel = self.updated[place];
            let links = &self.index.channels[channel];
            if links.lasts_one_step {
                self.fleeting.push(channel);
            }
            let subscribers = &links.subscribers;
            if !subscribers.is_empty() && (!links.is_barrier || self.is_available(channel)) {
                self.fresh.push(channel);
                for &node in subscribers {
                    self.trigger(node, Cause::Trigger);
                }
            }
        }
        self.updated.clear();
    }

    /// Takes one task's gotos and Sends, and says whether its edges fire too.
    #[inline(always)]
    pub(super) fn follow_routes(&mut self, range: std::ops::Range<usize>) -> bool {
        let mut edges = true;
        for index in range {
            match &mut self.effects.list[index] {
                &mut Effect::Goto(node) => self.trigger(node, Cause::Edge),
                Effect::Handled => edges = false,
                effect @ Effect::Send { .. } => {
                    if let Effect::Send { node, payload } = effect.take() {
                        self.send(node, payload);
                    }
                }
                _ => {}
            }
        }
        edges
    }

    #[inline(always)]
    pub(super) fn follow_edges(&mut self, node: NodeId) {
        let links = &self.index.nodes[node];
        for &target in links.edges {
            self.trigger(target, Cause::Edge);
        }
        for &(join, place) in &links.arrives {
            self.follow_join(join, place);
        }
    }

    #[inline(never)]
    fn follow_join(&mut self, join: usize, place: usize) {
        if self.arrive(join, place) && self.is_met(join) {
            self.trigger(self.layout.wiring.joins[join].target, Cause::Trigger);
        }
    }

    #[inline]
    pub(super) fn send(&mut self, node: NodeId, payload: Value) {
        self.sends.push(Task::new(node, Cause::Send(self.sends.len() as u32), Some(payload)));
    }

    /// Lets the edges of a worker that got no Send fire, so that its reduce node still runs.
    fn pass_empty_maps(&mut self) {
        let nodes = self.layout.wiring.nodes;
        let fired = |task: &&Task| {
            let effects = &self.effects.list[task.effects.clone()];
            task.stage == Stage::Done && !effects.iter().any(|effect| matches!(effect, Effect::Handled))
        };
        let mappers = self.tasks.iter().filter(|task| !nodes[task.node].each.is_empty()).filter(fired);
        let mut workers: Vec<NodeId> = mappers.flat_map(|task| nodes[task.node].each).copied().collect();
        let mut next = 0;
        while let Some(&worker) = workers.get(next) {
            if !workers[..next].contains(&worker) && !self.sends.iter().any(|send| send.node == worker) {
                self.follow_edges(worker);
                workers.extend(nodes[worker].each);
            }
            next += 1;
        }
    }

    #[inline(always)]
    pub(super) fn trigger(&mut self, node: NodeId, cause: Cause) {
        if !(self.index.has_deferred && self.layout.wiring.nodes[node].deferred) {
            self.plan(node, cause);
        } else if !self.waiting.contains(&node) {
            self.waiting.push(node);
        }
    }

    /// Puts a node in the next step, once. Says whether it is new there.
    #[inline(always)]
    pub(super) fn plan(&mut self, node: NodeId, cause: Cause) -> bool {
        let mark = &mut self.marks[node];
        let (stamp, place) = *mark;
        if stamp == self.clock {
            if cause == Cause::Edge {
                self.next[place].cause = cause;
            }
            return false;
        }
        *mark = (self.clock, self.next.len());
        self.next.push(Task::new(node, cause, None));
        true
    }

    /// Plans the waiting deferred nodes, if nothing else was triggered or sent.
    #[inline(always)]
    pub(super) fn release(&mut self) {
        if !self.waiting.is_empty() && self.next.is_empty() && self.sends.is_empty() {
            while let Some(node) = self.waiting.pop() {
                self.plan(node, Cause::Released);
            }
        }
    }

    #[inline]
    fn check_sends(&self, sends: usize) -> Outcome {
        if sends > self.max_sends {
            return Err(Box::new(Error::LimitPassed { at: self.at(), limit: "sends_per_step", max: self.max_sends }));
        }
        Ok(())
    }

    /// Whether the step's effects so far could hold too many Sends.
    #[inline]
    pub(crate) fn has_many_effects(&self) -> bool {
        self.effects.list.len() > self.max_sends
    }

    /// Refuses a step in mid-course, before the Sends of its many tasks fill memory. They are counted only when there
    /// are more effects than `count_past`, which then doubles.
    #[inline]
    pub(crate) fn check_sends_so_far(&self, count_past: &mut usize) -> Outcome {
        if self.effects.list.len() <= *count_past {
            return Ok(());
        }
        *count_past = 2 * self.effects.list.len();
        self.check_sends(self.effects.list.iter().filter(|effect| matches!(effect, Effect::Send { .. })).count())
    }

    /// Makes the next plan the current one, and moves on to its step.
    #[inline]
    pub(super) fn close(&mut self) -> Outcome {
        self.check_sends(self.sends.len())?;
        // Nearly all are spent, and need no call to drop them.
        self.effects.list.drain(..).for_each(|effect| {
            if matches!(effect, Effect::Spent) {
                std::mem::forget(effect)
            }
        });
        self.adopt();
        self.step += 1;
        Ok(())
    }

    #[inline]
    pub(super) fn adopt(&mut self) {
        if self.next.len() > 1 {
            self.next.sort_unstable_by_key(|task| task.node);
        }
        if !self.sends.is_empty() {
            if self.next.is_empty() {
                std::mem::swap(&mut self.next, &mut self.sends)
            } else {
                self.next.append(&mut self.sends)
            }
        }
        self.tasks.clear();
        std::mem::swap(&mut self.tasks, &mut self.next);
        self.since = self.clock;
    }

    fn note_last(&mut self) {
        let done = || self.tasks.iter().filter(|task| task.stage == Stage::Done);
        let all_carried = done().all(|task| task.carried);
        self.last.clear();
        for task in done().filter(|task| all_carried || !task.carried) {
            if !self.last.contains(&task.node) {
                self.last.push(task.node);
            }
        }
    }

    /// Notes the arrival of a join's source, and says whether it is new.
    pub(crate) fn arrive(&mut self, join: usize, place: usize) -> bool {
        let arrivals = &mut self.joins[join];
        if std::mem::replace(&mut arrivals.seen[place], true) {
            return false;
        }
        arrivals.count += 1;
        if arrivals.count == 1 {
            self.open_joins.push(join);
        }
        true
    }

    pub(super) fn is_met(&self, join: usize) -> bool {
        self.joins[join].count == self.joins[join].seen.len()
    }

    pub(super) fn reset_join(&mut self, join: usize) {
        self.joins[join].seen.fill(false);
        self.joins[join].count = 0;
        if let Some(place) = self.open_joins.iter().rposition(|&open| open == join) {
            self.open_joins.swap_remove(place);
        }
    }

    /// Whether a join's arrivals must not outlive the run.
    pub(super) fn is_strict(&self, join: usize) -> bool {
        let wiring = self.layout.wiring;
        !wiring.nodes[wiring.joins[join].target].waits_across_runs
    }

    /// With nothing left to run, refuses to call the run a success while a join is half met.
    #[inline]
    pub(crate) fn check_joins(&self) -> Outcome {
        let unmet = self.open_joins.iter().filter(|&&join| self.is_strict(join) && !self.is_met(join)).min();
        let Some(&id) = unmet else { return Ok(()) };
        let wiring = self.layout.wiring;
        let join = &wiring.joins[id];
        let missing = join.sources.iter().zip(&self.joins[id].seen).filter(|(_, seen)| !**seen);
        let missing = missing.map(|(&node, _)| wiring.nodes[node].name).collect();
        Err(Box::new(Error::UnmetJoin { at: self.at(), node: wiring.nodes[join.target].name, missing }))
    }
}
