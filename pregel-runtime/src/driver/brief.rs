//! Runs a step's tasks one after another on this thread, for as long as that is cheaper than handing them out.

use std::time::Instant;

use super::level::Core;
use super::site::Site;
use super::sprint::Sprint;
use crate::engine::{Effect, Engine, Stage, Task};
use crate::error::contain;
use crate::task::{Access, Args, BRIEF, Code, Fault, Flow, NodePlan, Stopwatch, TRIVIAL};

/// Whether these tasks' blocking bodies are all known to be too short to hand out.
#[inline]
fn are_brief<'a>(nodes: &[NodePlan], tasks: impl Iterator<Item = &'a Task>) -> bool {
    let (mut slowest, mut total) = (0, 0);
    for task in tasks.filter(|task| task.stage == Stage::Fresh) {
        let pace = nodes[task.node].pace();
        (slowest, total) = (slowest.max(pace), total + u64::from(pace));
    }
    slowest < TRIVIAL || total < u64::from(BRIEF)
}

impl Core {
    /// Whether the step's blocking tasks had best run on this thread. Under a limit, every body beside others needs a
    /// permit, which only a future can wait for.
    pub(super) fn stays_here(&self, site: &Site<'_>) -> bool {
        site.host.permits.is_none()
            && !(site.alone && self.engine.tasks.len() == 1)
            && are_brief(site.nodes, self.engine.tasks.iter())
    }

    /// Runs what it can of a brief step. Gives the first task that is left, if any is.
    pub(super) fn run_brief(&mut self, site: &Site<'_>) -> Option<usize> {
        let next =
            if site.host.may_block() && self.stays_here(site) { self.run_while_fast(site, 0, u32::MAX) } else { 0 };
        Some(next).filter(|&next| next < self.engine.tasks.len())
    }

    /// Runs simple tasks in order from `from`, for as long as they stay fast. Gives the first that was not run.
    pub(super) fn run_while_fast(&mut self, site: &Site<'_>, from: usize, limit: u32) -> usize {
        let mut watch = None;
        for task in from..self.engine.tasks.len() {
            let (plan, is_fresh) =
                (&site.nodes[self.engine.tasks[task].node], self.engine.tasks[task].stage == Stage::Fresh);
            if !self.is_simple(site, task) || is_fresh && plan.pace() > limit {
                return task;
            }
            if self.engine.tasks[task].stage == Stage::Done {
                continue;
            }
            let watch = watch.get_or_insert_with(Stopwatch::start);
            self.run_here(site, task);
            if !watch.lap(is_fresh.then_some(plan), Instant::now()) || self.engine.has_many_effects() {
                return task + 1;
            }
        }
        self.engine.tasks.len()
    }
}

impl Sprint<'_> {
    /// Runs and applies a brief step of leaves, and says whether it did. At a task that fails or turns slow it leaves the
    /// rest of the step to the level.
    #[inline(never)]
    pub(super) fn run_leaves(&mut self, engine: &mut Engine, alone: bool) -> Flow<bool> {
        let nodes = self.nodes;
        let is_ready = |task: &Task| task.stage == Stage::Fresh && nodes[task.node].is_blocking_leaf;
        let mut ready = 0;
        let is_brief = are_brief(nodes, engine.tasks.iter().take_while(|task| is_ready(task)).inspect(|_| ready += 1));
        if !is_brief || ready < engine.tasks.len() {
            return Ok(false);
        }
        let (max_effects, count, mut next) = (engine.max_sends, engine.tasks.len(), 0);
        let ran = contain(|| {
            let (state, effects, tasks) = engine.lend_to_leaves();
            let (mut args, mut watch) = (Args::new(Access::Alone(state), self.context), Stopwatch::start());
            for task in tasks {
                let (plan, start) = (&nodes[task.node], effects.list.len());
                let Code::Sync(function) = plan.code.body else { break };
                (args.payload, next) = (task.payload.as_deref(), next + 1);
                function(&mut args, effects)?;
                (task.effects, task.stage) = (start..effects.list.len(), Stage::Done);
                // Writes after an overwrite are dropped, and must not reach the reducer.
                let overwrites = |effect: &Effect| matches!(effect, Effect::Write { overwrite: true, .. });
                let must_stop = effects.list.len() > max_effects || effects.list[start..].iter().any(overwrites);
                // With nothing left to hand out, the last task's time makes no difference.
                if alone && next == count || !watch.lap(Some(plan), Instant::now()) || must_stop {
                    break;
                }
            }
            Ok(())
        });
        if let Some(fault) = ran.map(Result::err).transpose() {
            let error = Fault::blame(fault, engine.layout.wiring, engine.step, nodes[engine.tasks[next - 1].node].name);
            engine.give(next - 1, [Effect::Failed(Box::new(error))], Stage::Routing);
            return Ok(false);
        }
        if next == count {
            engine.fold()?;
            engine.advance()?;
        }
        Ok(next == count)
    }
}
