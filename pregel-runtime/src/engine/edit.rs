//! What a caller can do between steps: give an input, a command or an update. Each is made of the step's own parts.

use std::ops::Range;

use super::apply::Outcome;
use super::{Cause, Effect, Engine, Stage, Task};
use crate::wiring::{NodeId, START};

impl Engine {
    /// Drops the planned step, as a new input does, and resets the channels that ask for it.
    #[inline]
    pub(crate) fn discard(&mut self) {
        // A thread without checkpoints has no step to drop.
        if self.step >= 0 {
            self.scan();
        }
        if !self.tasks.is_empty() {
            for task in std::mem::take(&mut self.tasks).iter().filter(|task| task.send().is_none()) {
                self.consume(task.node);
            }
            self.expire();
        }
        self.effects.list.clear();
        self.fresh.clear();
        while let Some(&join) = self.open_joins.iter().find(|&&join| self.is_strict(join)) {
            self.reset_join(join);
        }
        self.reset();
    }

    /// Resets what lasts from one input to the next.
    pub(crate) fn reset(&mut self) {
        for &channel in &self.index.resetting {
            self.layout.channels[channel].restart(self.layout.own(&mut self.state).cell_mut(channel));
            self.mark_unsaved(channel);
        }
        if let Some(added) = &mut self.added {
            added.clear();
        }
    }

    /// Takes the effects from `from` on as an input. It is a step of its own, in which no node runs.
    #[inline]
    pub(crate) fn start(&mut self, from: usize) -> Outcome {
        let input = from..self.effects.list.len();
        self.last.clear();
        if self.layout.wiring.has_edges {
            let start = Task { stage: Stage::Routing, effects: input, ..Task::new(START, Cause::Edge, None) };
            match self.tasks.first_mut() {
                None => self.tasks.push(start),
                Some(first) if first.node == START => *first = start,
                Some(_) => self.tasks.insert(0, start),
            }
            if self.recorded {
                self.last.push(START);
            }
        } else {
            self.amend(input)?;
        }
        self.step += 1;
        Ok(())
    }

    /// Folds these effects in ahead of the planned step, and adds what they trigger to it.
    pub(crate) fn amend(&mut self, range: Range<usize>) -> Outcome {
        self.fold_batch([(START, range.clone())])?;
        self.clock += 1;
        for task in self.tasks.drain(..) {
            if task.send().is_some() {
                self.sends.push(task);
            } else {
                self.marks[task.node] = (self.clock, self.next.len());
                self.next.push(task);
            }
        }
        self.follow_channels();
        self.follow_routes(range);
        if self.next.is_empty() && self.sends.is_empty() {
            self.release();
        }
        self.adopt();
        if self.fresh.len() > 1 {
            self.fresh.sort_unstable();
            self.fresh.dedup();
        }
        if self.tasks.iter().all(|task| task.effects.is_empty()) {
            self.effects.list.clear();
        }
        Ok(())
    }

    /// Whether what put a task in the plan is still there, short of an edge.
    pub(crate) fn is_still_triggered(&self, task: &Task) -> bool {
        let subscribed = self.layout.wiring.nodes[task.node].body.subscribe;
        task.cause == Cause::Released
            || self.index.nodes[task.node].joins.iter().any(|&join| self.is_met(join))
            || subscribed.iter().any(|channel| self.fresh.contains(channel) && self.is_available(*channel))
    }

    /// Ends the planned step early: its finished tasks count, the others are dropped.
    pub(crate) fn end(&mut self) -> Outcome {
        self.forget_unfinished();
        for task in 0..self.tasks.len() {
            if self.tasks[task].stage == Stage::Fresh && self.tasks[task].send().is_none() {
                self.consume(self.tasks[task].node);
            }
        }
        if self.tasks.is_empty() {
            // With no step to end, nothing ages and no deferred node is released.
            self.step += 1;
            return Ok(());
        }
        self.fold()?;
        self.advance()
    }

    /// Forgets the effects of tasks whose routers never ran.
    pub(crate) fn forget_unfinished(&mut self) {
        for task in self.tasks.iter_mut().filter(|task| task.stage == Stage::Routing) {
            task.stage = Stage::Fresh;
        }
    }

    /// Ends the planned step as if these nodes had run in it. The writes of its finished tasks are folded already,
    /// so an update corrects them. Of its other tasks, only those with a lasting trigger stay.
    pub(crate) fn stand_in(&mut self, updates: Vec<(NodeId, Vec<Effect>)>) -> Outcome {
        let stood_in = |task: &Task| updates.iter().any(|(node, _)| *node == task.node);
        let open = |task: &Task| task.stage != Stage::Done && task.send().is_none();
        let (open, finished): (Vec<_>, Vec<_>) = self.tasks.drain(..).partition(open);
        let (replaced, left): (Vec<_>, Vec<_>) = open.into_iter().partition(stood_in);
        for task in replaced {
            self.consume(task.node);
        }
        self.tasks = finished;
        let first = self.tasks.len();
        for (node, effects) in updates {
            self.note_started(node);
            self.tasks.push(Task::new(node, Cause::Edge, None));
            self.give(self.tasks.len() - 1, effects, Stage::Done);
        }
        let batch: Vec<_> = self.tasks[first..].iter().map(|task| (task.node, task.effects.clone())).collect();
        self.fold_batch(batch)?;
        self.expire();
        let left: Vec<Task> = left.into_iter().filter(|task| self.is_still_triggered(task)).collect();
        let unseen = std::mem::take(&mut self.fresh);
        self.follow();
        self.release();
        for task in left {
            let subscribed = self.layout.wiring.nodes[task.node].body.subscribe;
            self.fresh.extend(unseen.iter().filter(|channel| subscribed.contains(channel)));
            let cause = if task.cause == Cause::Released { Cause::Released } else { Cause::Trigger };
            if !self.waiting.contains(&task.node) && self.plan(task.node, cause) {
                self.next.last_mut().expect("it was just planned").carried = true;
            }
        }
        self.fresh.sort_unstable();
        self.fresh.dedup();
        self.close()
    }
}
