//! Runs the tasks of one step: in place while that is cheaper, and otherwise all at once.

use std::future::poll_fn;
use std::sync::Arc;

use super::level::{Core, Share};
use super::perform::{Job, perform};
use super::site::{Site, Who};
use super::sprint::watched;
use crate::engine::{Effect, Stage, Task, preview};
use crate::error::Error;
use crate::sched::Set;
use crate::task::{BRIEF, Code, Flow, Halt, NodePlan, TRIVIAL, TaskContext};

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
    pub(super) fn is_simple(&self, site: &Site<'_>, task: usize) -> bool {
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

    /// The same for one async call, which then needs no job.
    #[inline(always)]
    pub(super) async fn run_alone_async(&mut self, site: &Site<'_>) -> bool {
        let engine = &mut *self.engine;
        let [task @ Task { stage: Stage::Fresh, .. }] = &mut engine.tasks[..] else { return false };
        let (plan, start) = (&site.nodes[task.node], engine.effects.list.len());
        let Some(function) = site.bare_async(plan) else { return false };
        let mut args = site.args(&*engine.state, task.payload.as_deref(), &[]);
        let ran = watched(Some(site.host), function(&mut args, &mut engine.effects).as_mut()).await;
        match ran.and_then(|ran| site.judge(plan.name, ran)) {
            Ok(()) => {
                (task.effects, task.stage) = (start..engine.effects.list.len(), Stage::Routing);
                self.run_here(site, 0);
            }
            Err(halt) => self.stop(site, 0, *halt),
        }
        true
    }

    #[inline]
    pub(super) fn run_here(&mut self, site: &Site<'_>, task: usize) {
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
        if let [Effect::Failed(error)] = self.engine.effects_of(task) {
            let error = Error::clone(error);
            self.engine.give(task, [], Stage::Fresh);
            return Err(error.into());
        }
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
            let job = self.job(0, None, site.alone || brief, true);
            let mut job = perform(site, job).await;
            return self.complete(site, &mut job);
        }

        let limit = host.options.max_concurrency;
        let unbounded = limit.is_none() && site.program.prepared().is_async;
        let window = if unbounded { usize::MAX } else { WINDOW.max(limit.unwrap_or(0).saturating_mul(2)) };
        let (mut running, mut told, mut waited) = (Set::new(), false, false);
        // The job that ended last, to be used again.
        let (mut count_past, mut spare) = (self.engine.max_sends, None);
        loop {
            while next < count && running.len() < window {
                if let Err(error) = self.engine.check_sends_so_far(&mut count_past) {
                    self.halts.push((std::mem::replace(&mut next, count), Halt::Failed(*error)));
                    break;
                }
                if (brief || waited && host.permits.is_none()) && self.is_simple(site, next) {
                    let from = next;
                    next = self.run_while_fast(site, from, if brief { BRIEF } else { TRIVIAL });
                    if next > from {
                        brief = brief && site.nodes[self.engine.tasks[next - 1].node].pace() < BRIEF;
                        continue;
                    }
                }
                if self.engine.tasks[next].stage != Stage::Done {
                    let job = self.job(next, spare.take(), brief, false);
                    spare = running.start(|| perform(site, job));
                    if let Some(job) = &mut spare {
                        self.complete(site, job);
                    }
                }
                next += 1;
            }
            if running.len() == 0 {
                return self.retire(spare);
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
            let mut job = job.await;
            waited = true;
            self.complete(site, &mut job);
            self.retire(spare.replace(job));
        }
    }

    /// Takes from a task what it needs to run apart from the engine. A step's only task can borrow the buffers too.
    #[inline]
    fn job(&mut self, index: usize, spare: Option<Box<Job>>, inline: bool, lone: bool) -> Box<Job> {
        let (who, engine) = (self.who(index), &mut *self.engine);
        let stage = engine.tasks[index].stage;
        let own = (stage == Stage::Routing).then(|| engine.take_effects(index));
        let mut job = spare.unwrap_or_else(|| {
            let out = if lone { std::mem::take(&mut engine.effects) } else { engine.effects.lend() };
            Box::new(Job::new(who, engine.state.clone(), out, lone))
        });
        job.begin(who, stage, inline);
        let load = job.load();
        load.payload = engine.tasks[index].payload.take();
        load.out.list.clear();
        if let Some(own) = own {
            load.out.list.extend(own);
        }
        job
    }

    /// Takes back the spare cells of a job that is done with, and lets go of its hold on the state.
    fn retire(&mut self, job: Option<Box<Job>>) {
        if let Some(mut job) = job {
            self.engine.effects.take_back(job.end());
        }
    }

    #[inline]
    fn complete(&mut self, site: &Site<'_>, job: &mut Job) {
        let (task, stage, cached, engine) = (job.who.index, job.stage, job.cached, &mut *self.engine);
        let result = std::mem::replace(&mut job.result, Ok(()));
        engine.tasks[task].payload = job.load().payload.take();
        let start = if job.lone { 0 } else { engine.effects.list.len() };
        if job.lone {
            engine.effects = job.end();
        } else {
            engine.effects.list.append(&mut job.load().out.list);
        }
        engine.tasks[task].effects = start..engine.effects.list.len();
        engine.tasks[task].stage = if stage == Stage::Fresh { stage } else { Stage::Routing };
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
