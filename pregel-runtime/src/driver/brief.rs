//! Runs a step's tasks one after another on this thread, for as long as that is cheaper than handing them out.

use std::time::Instant;

use super::level::Core;
use super::site::Site;
use crate::engine::{Effect, Stage};
use crate::error::contain;
use crate::task::{Access, Args, BRIEF, Code, Fault, Halt, NodePlan, Stopwatch, TRIVIAL};

impl Core {
    /// Whether the step's blocking tasks are all known to be too short to hand out.
    fn is_brief(&self, site: &Site<'_>) -> bool {
        let (mut slowest, mut total) = (0, 0);
        for task in self.engine.tasks.iter().filter(|task| task.stage == Stage::Fresh) {
            let pace = site.nodes[task.node].pace();
            (slowest, total) = (slowest.max(pace), total + u64::from(pace));
        }
        slowest < TRIVIAL || total < u64::from(BRIEF)
    }

    /// Whether the step's blocking tasks had best run on this thread. Under a limit, every body beside others needs a
    /// permit, which only a future can wait for.
    pub(super) fn stays_here(&self, site: &Site<'_>) -> bool {
        site.host.permits.is_none() && !(site.alone && self.engine.tasks.len() == 1) && self.is_brief(site)
    }

    /// Runs what it can of a brief step. Gives the first task that is left, if any is.
    pub(super) fn run_brief(&mut self, site: &Site<'_>) -> Option<usize> {
        let is_leaf = |task: &crate::engine::Task| task.payload.is_some() && site.nodes[task.node].is_leaf;
        let next = if !site.host.may_block() || !self.stays_here(site) {
            0
        } else if site.sprints && self.engine.tasks.iter().all(is_leaf) {
            self.run_sends(site)
        } else {
            self.run_while_fast(site, 0, u32::MAX)
        };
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
            let watch = watch.get_or_insert_with(Stopwatch::start);
            if site.sprints && is_fresh && plan.is_leaf {
                self.call_leaf(site, task, plan);
            } else {
                self.run_here(site, task);
            }
            if !watch.lap(is_fresh.then_some(plan), Instant::now()) || self.engine.has_many_effects() {
                return task + 1;
            }
        }
        self.engine.tasks.len()
    }

    #[inline(always)]
    fn call_leaf(&mut self, site: &Site<'_>, index: usize, plan: &NodePlan) {
        let (engine, Code::Sync(function)) = (&mut *self.engine, plan.code.body) else { return };
        let (task, start) = (&mut engine.tasks[index], engine.effects.list.len());
        let mut args = site.args(&*engine.state, task.payload.as_deref(), &[]);
        match site.call(plan.name, function, &mut args, &mut engine.effects) {
            Ok(()) => (task.effects, task.stage) = (start..engine.effects.list.len(), Stage::Done),
            Err(halt) => self.stop(site, index, *halt),
        }
    }

    /// The same for a step of nothing but Sends to leaves. They run in fold order, so a write that none of them could
    /// see is folded at once.
    fn run_sends(&mut self, site: &Site<'_>) -> usize {
        let (max_effects, mut next) = (self.engine.max_sends, 0);
        let ran = contain(|| {
            let (state, effects, tasks) = self.engine.lend_to_sends();
            let (mut args, mut watch) = (Args::new(Access::Alone(state), &**site.context()), Stopwatch::start());
            for task in tasks {
                let (plan, start) = (&site.nodes[task.node], effects.list.len());
                let Code::Sync(function) = plan.code.body else { break };
                (args.payload, next) = (task.payload.as_deref(), next + 1);
                function(&mut args, effects)?;
                (task.effects, task.stage) = (start..effects.list.len(), Stage::Done);
                // Writes after an overwrite are dropped, and must not reach the reducer.
                let overwrites = |effect: &Effect| matches!(effect, Effect::Write { overwrite: true, .. });
                let must_stop = effects.list.len() > max_effects || effects.list[start..].iter().any(overwrites);
                if !watch.lap(Some(plan), Instant::now()) || must_stop {
                    break;
                }
            }
            Ok(())
        });
        if let Some(fault) = ran.map(Result::err).transpose() {
            let name = site.nodes[self.engine.tasks[next - 1].node].name;
            self.stop(site, next - 1, Halt::Failed(Fault::blame(fault, site.layout().wiring, site.step, name)));
        }
        next
    }
}
