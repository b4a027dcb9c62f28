//! One task from start to end, wherever it runs: cache, attempts, error handler, routers.

use std::sync::Arc;
use std::time::Instant;

use super::handler;
use super::nested::run_subgraph;
use super::site::{Site, Who};
use super::sprint::watched;
use crate::channel::{Channels, Value, pack};
use crate::checkpoint::record::Stored;
use crate::checkpoint::{Resolver, Writer};
use crate::engine::view::{AnyState, AnyValue, Shown};
use crate::engine::{Effect, Effects, Stage, preview};
use crate::error::{Error, contain};
use crate::sched::Permit;
use crate::task::{Access, Args, Attempts, CachePolicy, CacheSlot, Code, Flow, Halt, TaskContext, Watch};
use crate::wiring::{Body, ChannelId};

pub(super) struct Job {
    pub(super) who: Who,
    /// `Routing` once the body has finished, and `Done` once its routers have too.
    pub(super) stage: Stage,
    pub(super) cached: bool,
    /// Whether blocking functions may run on the polling thread.
    inline: bool,
    /// Whether it is its step's only task.
    pub(super) lone: bool,
    /// Whether its result depends on a person's answer.
    answered: bool,
    /// Absent only while a worker has it.
    load: Option<Load>,
    pub(super) result: Flow,
}

/// What goes to a worker and comes back.
pub(super) struct Load {
    pub(super) state: Arc<dyn Channels>,
    pub(super) payload: Option<Value>,
    pub(super) out: Effects,
    overlay: Vec<(ChannelId, Value)>,
    pub(super) error: Option<Box<Error>>,
}

impl Load {
    fn split<'a>(
        &'a mut self,
        task: Option<&'a Arc<TaskContext>>,
        context: &'a (dyn std::any::Any + Send + Sync),
    ) -> (Args<'a>, &'a mut Effects) {
        let Load { state, payload, out, overlay, error } = self;
        (
            Args {
                state: Access::Shared(&**state, overlay),
                payload: payload.as_deref(),
                task,
                context,
                error: error.as_deref(),
            },
            out,
        )
    }
}

impl Job {
    pub(super) fn new(who: Who, state: Arc<dyn Channels>, out: Effects, lone: bool) -> Self {
        let load = Some(Load { state, payload: None, out, overlay: Vec::new(), error: None });
        Job { who, stage: Stage::Fresh, cached: false, inline: false, lone, answered: false, load, result: Ok(()) }
    }

    /// Makes it ready for a task of its step, whether or not it has served another.
    #[inline]
    pub(super) fn begin(&mut self, who: Who, stage: Stage, inline: bool) {
        (self.who, self.stage, self.inline, self.cached, self.answered) = (who, stage, inline, false, false);
        let load = self.load();
        load.overlay.clear();
        load.error = None;
    }

    #[inline]
    pub(super) fn load(&mut self) -> &mut Load {
        self.load.as_mut().expect("the worker has given it back")
    }

    /// Empties it, which lets go of the state.
    pub(super) fn end(&mut self) -> Effects {
        self.load.take().expect("the worker has given it back").out
    }
}

pub(super) async fn perform(site: &Site<'_>, mut job: Box<Job>) -> Box<Job> {
    let plan = &site.nodes[job.who.node];
    if job.stage == Stage::Fresh {
        // The less common paths are boxed, so that the future of a plain task stays small.
        job.result = if let Some(function) = site.bare_async(plan) {
            let (mut args, out) = job.load().split(None, &**site.context());
            let ran = watched(Some(site.host), function(&mut args, out).as_mut()).await;
            ran.and_then(|ran| site.judge(plan.name, ran))
        } else if site.observed.is_some() {
            Box::pin(super::observed::task(site, &mut job)).await
        } else if plan.policy.is_none() && matches!(plan.code.handler, Code::None) {
            attempt(site, &mut job, None).await
        } else {
            Box::pin(under_policies(site, &mut job)).await
        };
        if job.result.is_ok() {
            job.stage = Stage::Routing;
        }
    }
    if job.stage == Stage::Routing && !plan.has_plain_routers {
        job.result = Box::pin(route(site, &mut job)).await;
    }
    job
}

/// Waits for a place under `max_concurrency`, if the run has one.
#[inline]
pub(super) async fn permit(site: &Site<'_>) -> Option<Permit> {
    Some(Box::pin(site.host.permits.as_ref()?.acquire()).await)
}

/// One run of the body.
async fn attempt(site: &Site<'_>, job: &mut Job, mut attempts: Option<&mut Attempts<'_>>) -> Flow {
    let (plan, node) = (&site.nodes[job.who.node], &site.layout().wiring.nodes[job.who.node]);
    // A subgraph's own nodes take the permits, and a wait for one is not part of the attempt's time.
    let _permit = if plan.mount.is_none() { permit(site).await } else { None };
    if let Some(attempts) = &mut attempts {
        attempts.begin();
    }
    let (number, watch) =
        attempts.map_or((1, site.watch.as_ref()), |attempts| (attempts.number, attempts.watch.as_ref()));
    job.load().out.list.clear();
    match &plan.mount {
        Some(mount) => run_subgraph(site, job, mount, number, watch).await,
        None => call(site, job, node.name, &node.body, plan.code.body, number, watch).await,
    }
}

pub(super) async fn under_policies(site: &Site<'_>, job: &mut Job) -> Flow {
    let (plan, node) = (&site.nodes[job.who.node], &site.layout().wiring.nodes[job.who.node]);
    if let Some(handler) = node.handler
        && let Some(error) = handler::unfinished(site, job.who)
    {
        return Box::pin(handler::handle(site, job, handler, error, false)).await;
    }
    let slot = plan.policy.cache.map(|policy| cache_slot(site, job, policy)).transpose()?;
    if let Some(slot) = &slot
        && let Some(entry) = slot.get::<Stored>(site.host).await?
        && let Ok(effects) = Resolver(site.layout()).effects(&entry.writes, &entry.routes)
    {
        (job.load().out.list, job.cached) = (effects, true);
        return Ok(());
    }

    let mut attempts = Attempts::new(&plan.policy, site.watch.as_ref());
    let result = loop {
        let result = attempt(site, job, Some(&mut attempts)).await;
        let Err(halt) = attempts.timed(result, site.at(), node.name) else { break Ok(()) };
        if let Err(halt) = attempts.retry(site.host, halt).await {
            break Err(halt);
        }
    };

    match (result.map_err(|halt| *halt), node.handler) {
        (Ok(()), _) => {
            let may_resume = site.resumed || site.memory.is_none();
            job.answered |= plan.mount.is_some() && may_resume && site.host.has_answers();
            let is_reusable =
                !job.answered && !job.load().out.list.iter().any(|effect| matches!(effect, Effect::Parent(_)));
            if let Some(slot) = slot.filter(|_| is_reusable) {
                let writer = Writer { layout: site.layout(), max_bytes: site.host.options.limits.value_bytes };
                let effects = &job.load().out.list;
                let entry = Stored { writes: writer.writes_to(effects, |_| true)?, routes: writer.routes(effects)? };
                slot.put(site.host, &entry).await?;
            }
            Ok(())
        }
        (Err(Halt::Failed(error)), Some(handler)) if handler::applies(&error) => {
            Box::pin(handler::handle(site, job, handler, error, true)).await
        }
        (Err(halt), _) => Err(Box::new(halt)),
    }
}

/// The key is what the node is given: its payload and the channels that it reads.
fn cache_slot(site: &Site<'_>, job: &mut Job, policy: CachePolicy) -> Result<CacheSlot, Error> {
    let (layout, id, load) = (site.layout(), job.who.node, job.load());
    let node = &layout.wiring.nodes[id];
    let (payload, max) = (load.payload.as_ref().and_then(|cell| cell.peek()), site.host.options.limits.value_bytes);
    let key = match policy.key {
        Some(function) => contain(|| function(payload, &*load.state))
            .and_then(|key| key.ok_or_else(|| "its key function takes a payload that it was not sent".to_owned()))
            .and_then(|key| pack::canonical(&*key, max)),
        None => {
            let reads = if payload.is_some() && node.subgraph.is_some() { &[] } else { node.body.reads };
            let read = AnyState { layout, state: load.state.clone(), shown: Shown::Reads(reads) };
            let payload = layout.payloads[id].codec.zip(payload).and_then(|(codec, payload)| codec.show(payload));
            match read.fields().iter().find(|field| field.codec.show(field.value).is_none()) {
                Some(opaque) => {
                    Err(format!("channel `{}` has no `Serialize`; give `#[cache]` a key function", opaque.name))
                }
                None => pack::canonical(&(payload.as_slice(), &read), max),
            }
        }
    };
    let unusable = |reason| Error::Unstorable {
        graph: layout.wiring.name,
        name: node.name,
        reason: format!("as a cache key, {reason}"),
    };
    Ok(CacheSlot::new(CacheSlot::scope((site.program.path)(), node.key), key.map_err(unusable)?, policy.ttl))
}

/// Runs a node's routers on the state as its own writes would leave it.
pub(super) async fn route(site: &Site<'_>, job: &mut Job) -> Flow {
    let (plan, node) = (&site.nodes[job.who.node], &site.layout().wiring.nodes[job.who.node]);
    let body = job.load().out.list.len();
    let skips = job.load().out.list.iter().any(|effect| matches!(effect, Effect::Handled | Effect::Parent(_)));
    for (router, code) in node.routers.iter().zip(plan.code.routers).filter(|_| !skips) {
        let load = job.load();
        load.overlay = preview(site.at(), site.layout(), &*load.state, &load.out.list[..body], router.reads)?;
        let _permit = if router.takes_ctx { permit(site).await } else { None };
        let routed = call(site, job, router.name, router, *code, 1, site.watch.as_ref()).await;
        routed.inspect_err(|_| job.load().out.list.truncate(body))?;
    }
    job.stage = Stage::Done;
    Ok(())
}

/// Calls one function: a body, a router or a handler.
pub(super) async fn call(
    site: &Site<'_>,
    job: &mut Job,
    name: &'static str,
    body: &'static Body<'static>,
    code: Code,
    attempt: u32,
    watch: Option<&Arc<Watch>>,
) -> Flow {
    let host = site.host;
    host.check(watch)?;
    let is_body = std::ptr::eq(body, &site.layout().wiring.nodes[job.who.node].body);
    let task = body.takes_ctx.then(|| {
        let mut origin = site.origin(job.who, attempt, watch);
        if !is_body {
            origin.id = site.id_of(job.who, body);
        }
        Arc::new(TaskContext::new(origin))
    });
    let result = match code {
        Code::Async(function) => {
            let (mut args, out) = job.load().split(task.as_ref(), &**site.context());
            host.supervise(watch, function(&mut args, out).as_mut()).await
        }
        Code::Sync(function) => {
            let inline = job.inline && host.may_block() && !(body.takes_ctx && site.must_emit_elsewhere());
            let (pace, is_timed) = (&site.nodes[job.who.node], is_body && !(site.alone && job.lone));
            let (mut load, host, task, watch) = (job.load.take(), host.clone(), task.clone(), watch.cloned());
            let lent = site.lent.clone();
            let run = move || {
                let context = lent.as_ref().unwrap_or(&host.options.context);
                let (mut args, out) = load.as_mut().expect("the job has it").split(task.as_ref(), &**context);
                let result = host.check(watch.as_ref()).map(|()| {
                    let started = is_timed.then(Instant::now);
                    let result = contain(|| function(&mut args, out));
                    started.inspect(|started| pace.measured(started.elapsed()));
                    result
                });
                (load, result)
            };
            // Nothing is to be saved, shown or started for this task before its step ends.
            let can_wait = site.sprints && site.alone && site.host.permits.is_none() && pace.is_blocking_leaf;
            let result;
            (job.load, result) = if inline { run() } else { Box::pin(site.host.offload_with(can_wait, run)).await };
            result
        }
        Code::None | Code::Graph(..) => Ok(Ok(Ok(()))),
    };
    let mut result = result.and_then(|result| site.judge(name, result));
    if let Some(task) = task {
        job.answered |= task.was_answered();
        result = task.settle(result);
    }
    if watch.is_some_and(|watch| watch.has_passed()) {
        return Err(Box::new(Halt::Cancelled));
    }
    result
}

/// What a task is given, for the event of its start.
pub(super) fn input(site: &Site<'_>, who: Who, state: &Arc<dyn Channels>, payload: Option<&Value>) -> AnyValue {
    let layout = site.layout();
    match layout.payloads[who.node].codec.zip(payload) {
        Some((codec, payload)) => AnyValue::copy_of(codec, payload.peek()),
        None => {
            let shown = Shown::Reads(layout.wiring.nodes[who.node].body.reads);
            AnyValue::new(AnyState { layout, state: state.clone(), shown })
        }
    }
}
