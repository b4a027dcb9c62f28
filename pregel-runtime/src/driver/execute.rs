//! Runs the tasks of one step: in place while that is cheaper, and otherwise all at once.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::level::{Core, Share};
use super::perform::{Job, perform};
use super::site::{Site, Who};
use crate::engine::{Effect, Stage, preview};
use crate::error::Error;
use crate::sched::Set;
use crate::task::{Code, Flow, Halt, NodePlan, TaskContext};

/// In nanoseconds. A task under `TRIVIAL` costs less than handing it over, and a step under `BRIEF` less than a thread.
const TRIVIAL: u32 = 2_000;
pub(super) const BRIEF: u64 = 20_000;
/// A task that was thought fast and takes this long has the rest of its step handed out.
pub(super) const SURPRISE: Duration = Duration::from_micros(50);
/// How many blocking tasks are handed out at a time, at least.
const WINDOW: usize = 1024;

impl Core {
    #[inline]
    pub(super) fn who(&self, index: usize) -> Who {
        let task = &self.engine.tasks[index];
        Who { index, node: task.node, send: task.send() }
    }

    /// Whether a task needs no future: it is one plain call, or has only plain routers left.
    #[inline]
    fn is_simple(&self, site: &Site<'_>, task: usize) -> bool {
        let task = &self.engine.tasks[task];
        let plan = &site.nodes[task.node];
        match task.stage {
            // Under a limit, a function with a context must hold the permit that it lends to what it calls.
            Stage::Fresh => {
                plan.is_plain
                    && site.host.may_block()
                    && !(plan.takes_ctx && (site.must_emit_elsewhere() || site.host.permits.is_some()))
            }
            Stage::Routing => plan.has_plain_routers,
            Stage::Done => true,
        }
    }

    /// Runs a step of one simple task with nothing beside it, reading no clock. Says whether the step was one.
    #[inline]
    pub(super) fn run_alone(&mut self, site: &Site<'_>) -> bool {
        let runs = self.engine.tasks.len() == 1
            && (site.alone || self.engine.tasks[0].stage != Stage::Fresh)
            && self.is_simple(site, 0);
        if runs {
            self.run_here(site, 0);
        }
        runs
    }

    #[inline]
    fn run_here(&mut self, site: &Site<'_>, task: usize) {
        let result = match self.engine.tasks[task].stage {
            Stage::Fresh => self.call_here(site, task).and_then(|()| self.conclude(site, task, true, false)),
            Stage::Routing => self.conclude(site, task, true, false),
            Stage::Done => Ok(()),
        };
        if let Err(halt) = result {
            self.stop(site, task, *halt);
        }
    }

    #[inline]
    fn call_here(&mut self, site: &Site<'_>, index: usize) -> Flow {
        let who = self.who(index);
        let (plan, node) = (&site.nodes[who.node], &site.layout().wiring.nodes[who.node]);
        let Code::Sync(function) = plan.code.body else { return Ok(()) };
        let observed = site.observe_in_place(who);
        let context = plan.takes_ctx.then(|| self.context(site, who));
        let engine = &mut *self.engine;
        let (task, start) = (&mut engine.tasks[index], engine.effects.list.len());
        let mut args = site.args(&*engine.state, task.payload.as_deref(), &[]);
        args.task = context.as_ref();
        let mut result = site.call(node.name, function, &mut args, &mut engine.effects);
        if let Some(context) = context {
            result = context.settle(result);
            self.spare = Some(context);
        }
        if site.watch.as_ref().is_some_and(|watch| watch.has_passed()) {
            result = Err(Box::new(Halt::Cancelled));
        }
        if let Some(observed) = observed {
            observed.end(&result);
        }
        result?;
        (task.effects, task.stage) = (start..engine.effects.list.len(), Stage::Routing);
        Ok(())
    }

    /// Runs a task that has no routers or context and that nothing watches, so that its end is the end of its body.
    #[inline(always)]
    fn call_bare(&mut self, site: &Site<'_>, index: usize, plan: &NodePlan) {
        let (engine, Code::Sync(function)) = (&mut *self.engine, plan.code.body) else { return };
        let (task, start) = (&mut engine.tasks[index], engine.effects.list.len());
        match site.call(
            plan.name,
            function,
            &mut site.args(&*engine.state, task.payload.as_deref(), &[]),
            &mut engine.effects,
        ) {
            Ok(()) => (task.effects, task.stage) = (start..engine.effects.list.len(), Stage::Done),
            Err(halt) => self.stop(site, index, *halt),
        }
    }

    fn context(&mut self, site: &Site<'_>, who: Who) -> Arc<TaskContext> {
        let context = TaskContext::new(site.origin(who, 1, site.watch.as_ref()));
        let Some(mut spare) = self.spare.take() else { return Arc::new(context) };
        match Arc::get_mut(&mut spare) {
            Some(unused) => *unused = context,
            None => spare = Arc::new(context),
        }
        spare
    }

    /// Ends a task that has its body's effects: runs its plain routers if it still `routes`, and reports it.
    #[inline]
    fn conclude(&mut self, site: &Site<'_>, task: usize, routes: bool, cached: bool) -> Flow {
        let plan = &site.nodes[self.engine.tasks[task].node];
        if plan.may_ask_parent {
            self.ask_parent(site, task)?;
        }
        let routes = routes && !plan.code.routers.is_empty();
        if self.recorder.is_some() || site.modes != crate::event::StreamMode::NONE {
            // The writes are copied first, because routing may fold them.
            let report = self.prepare_report(site, task)?;
            let routed = if routes { self.route_here(site, task, plan) } else { Ok(()) };
            self.report(site, task, report, routed, cached)?;
        } else if routes {
            self.route_here(site, task, plan)?;
        }
        self.engine.tasks[task].stage = Stage::Done;
        Ok(())
    }

    fn ask_parent(&mut self, site: &Site<'_>, task: usize) -> Flow {
        if !self.engine.effects_of(task).iter().any(|effect| matches!(effect, Effect::Parent(_))) {
            return Ok(());
        }
        if !site.is_mounted {
            let node = site.layout().wiring.nodes[self.engine.tasks[task].node].name;
            return Err(Error::NoParent { at: site.at(), node }.into());
        }
        let asks = self.engine.take_effects(task).into_iter().filter_map(|effect| match effect {
            Effect::Parent(ask) => Some(*ask),
            _ => None,
        });
        Err(Box::new(Halt::Parent(asks.collect())))
    }

    /// A step's only task is folded first, so that its routers see its writes without a clone.
    #[inline]
    fn route_here(&mut self, site: &Site<'_>, task: usize, plan: &NodePlan) -> Flow {
        let engine = &mut *self.engine;
        if engine.tasks[task].effects.end != engine.effects.list.len() {
            let effects = engine.take_effects(task);
            engine.give(task, effects, Stage::Routing);
        }
        let body = engine.tasks[task].effects.clone();
        if engine.effects.list[body.clone()].first().is_some_and(|effect| matches!(effect, Effect::Handled)) {
            return Ok(());
        }
        let lone = engine.tasks.len() == 1 && self.share != Share::OneTask;
        if lone {
            engine.fold()?;
            self.folded = true;
        }
        let routers = site.layout().wiring.nodes[engine.tasks[task].node].routers;
        for (router, &(_, function)) in routers.iter().zip(&plan.routers) {
            let overlay = match lone {
                true => Vec::new(),
                false => {
                    preview(site.at(), site.layout(), &*engine.state, &engine.effects.list[body.clone()], router.reads)?
                }
            };
            site.call(router.name, function, &mut site.args(&*engine.state, None, &overlay), &mut engine.effects)?;
        }
        engine.tasks[task].effects.end = engine.effects.list.len();
        Ok(())
    }

    /// Whether the step's blocking tasks are all known to be too short to hand out.
    fn is_brief(&self, site: &Site<'_>) -> bool {
        let (mut slowest, mut total) = (0, 0);
        for task in self.engine.tasks.iter().filter(|task| task.stage == Stage::Fresh) {
            let pace = site.nodes[task.node].pace();
            (slowest, total) = (slowest.max(pace), total + u64::from(pace));
        }
        slowest < TRIVIAL || total < BRIEF
    }

    /// Runs simple tasks in order from `from`, for as long as they stay fast. Gives the first that was not run.
    fn run_while_fast(&mut self, site: &Site<'_>, from: usize, limit: u32) -> usize {
        let mut clock = None;
        for task in from..self.engine.tasks.len() {
            let (plan, is_fresh) =
                (&site.nodes[self.engine.tasks[task].node], self.engine.tasks[task].stage == Stage::Fresh);
            if !self.is_simple(site, task) || is_fresh && plan.pace() > limit {
                return task;
            }
            let started = clock.unwrap_or_else(Instant::now);
            if site.sprints && is_fresh && plan.is_bare && plan.routers.is_empty() {
                self.call_bare(site, task, plan);
            } else {
                self.run_here(site, task);
            }
            let took = *clock.insert(Instant::now()) - started;
            if is_fresh {
                plan.measured(took);
            }
            if took > SURPRISE || self.engine.effects.list.len() > self.engine.max_sends {
                return task + 1;
            }
        }
        self.engine.tasks.len()
    }

    /// Whether the step's blocking tasks had best run on this thread. Under a limit, every body beside others needs a
    /// permit, which only a future can wait for.
    fn stays_here(&self, site: &Site<'_>) -> bool {
        site.host.permits.is_none() && !(site.alone && self.engine.tasks.len() == 1) && self.is_brief(site)
    }

    /// Runs what it can of a brief step. Gives the first task that is left, if any is.
    pub(super) fn run_brief(&mut self, site: &Site<'_>) -> Option<usize> {
        let runs = site.host.may_block() && self.stays_here(site);
        Some(if runs { self.run_while_fast(site, 0, u32::MAX) } else { 0 })
            .filter(|&next| next < self.engine.tasks.len())
    }

    /// Runs the tasks from `next` on.
    pub(super) async fn run_all(&mut self, site: &Site<'_>, mut next: usize) {
        let (host, count) = (site.host, self.engine.tasks.len());
        let wiring = site.layout().wiring;
        if site.alone
            && !host.may_block()
            && !self.engine.tasks.iter().any(|task| wiring.nodes[task.node].body.is_async)
        {
            host.leave_executor().await;
            let Some(left) = (!self.run_alone(site)).then(|| self.run_brief(site)).flatten() else { return };
            next = left;
        }
        let mut brief = self.stays_here(site);
        if count == 1 {
            let job = self.job(0, site.alone || brief, true);
            let job = perform(site, job).await;
            return self.complete(site, job, true);
        }

        let limit = host.options.max_concurrency;
        let unbounded = limit.is_none() && site.program.prepared().is_async;
        let window = if unbounded { usize::MAX } else { WINDOW.max(limit.unwrap_or(0).saturating_mul(2)) };
        let (mut running, mut told, mut waited) = (Set::new(), false, false);
        let mut count_past = self.engine.max_sends;
        loop {
            while next < count && running.len() < window {
                if let Err(error) = self.engine.check_sends_so_far(&mut count_past) {
                    self.halts.push((std::mem::replace(&mut next, count), Halt::Failed(*error)));
                    break;
                }
                if (brief || waited && host.permits.is_none()) && self.is_simple(site, next) {
                    let from = next;
                    next = self.run_while_fast(site, from, if brief { BRIEF as u32 } else { TRIVIAL });
                    if next > from {
                        brief = brief && site.nodes[self.engine.tasks[next - 1].node].pace() < BRIEF as u32;
                        continue;
                    }
                }
                if self.engine.tasks[next].stage != Stage::Done
                    && let Some(job) = running.start(perform(site, self.job(next, brief, false)))
                {
                    self.complete(site, job, false);
                }
                next += 1;
            }
            if running.len() == 0 {
                return;
            }
            let job = poll_fn(|cx| {
                if !told && host.is_cancelled() {
                    told = true;
                    running.wake_all();
                }
                let polled = running.poll_next(cx);
                if let Some(recorder) = self.recorder.as_ref().filter(|_| polled.is_pending()) {
                    host.save_soon(&recorder.journal);
                }
                polled
            });
            let job = job.await;
            waited = true;
            self.complete(site, job, false);
        }
    }

    /// Takes from a task what it needs to run apart from the engine. A step's only task can borrow the buffers too.
    fn job(&mut self, index: usize, inline: bool, lone: bool) -> Box<Job> {
        let who = self.who(index);
        let engine = &mut *self.engine;
        let own = if engine.tasks[index].stage == Stage::Routing { engine.take_effects(index) } else { Vec::new() };
        let (spare, list) = self.spare_job.take().unzip();
        let mut out =
            if lone { std::mem::take(&mut engine.effects) } else { engine.effects.lend(list.unwrap_or_default()) };
        out.list.clear();
        out.list.extend(own);
        let task = &mut engine.tasks[index];
        let job = Job::new(who, engine.state.clone(), task.payload.take(), out, task.stage, inline, lone);
        let Some(mut spare) = spare else { return Box::new(job) };
        *spare = job;
        spare
    }

    fn complete(&mut self, site: &Site<'_>, mut job: Box<Job>, lone: bool) {
        let (task, stage, cached) = (job.who.index, job.stage, job.cached);
        let (mut out, payload, result) = job.outcome();
        self.engine.tasks[task].payload = payload;
        if lone {
            self.engine.tasks[task].effects = 0..out.list.len();
            self.engine.effects = out;
        } else {
            self.engine.give(task, out.list.drain(..), stage);
            self.spare_job = Some((job, self.engine.effects.take_back(out)));
        }
        self.engine.tasks[task].stage = if stage == Stage::Fresh { stage } else { Stage::Routing };
        let result = match result {
            Ok(()) => self.conclude(site, task, stage == Stage::Routing, cached),
            Err(halt) if stage == Stage::Routing => {
                self.prepare_report(site, task).and_then(|report| self.report(site, task, report, Err(halt), cached))
            }
            halted => halted,
        };
        if let Err(halt) = result {
            self.stop(site, task, *halt);
        }
    }
}
