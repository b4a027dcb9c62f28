//! Runs of plain steps that nothing watches, saves, times or pauses. A feature that is not in use is ruled out
//! once for the whole run of steps, and not again at each.

use std::any::Any;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Instant;

use crate::engine::view::Shown;
use crate::engine::{Effect, Effects, Engine, Stage};
use crate::error::{Error, contain};
use crate::task::{
    Access, AnyContext, Args, BRIEF, Code, Fault, Flow, Halt, Host, NodePlan, Options, Program, Stopwatch,
};
use crate::wiring::{NodeId, START};

pub(super) struct Sprint<'a> {
    pub(super) nodes: &'static [NodePlan],
    pub(super) context: &'a (dyn Any + Send + Sync),
    /// Absent if nothing can cancel the call, which then needs none until it has to wait.
    host: Option<&'a Host>,
    may_block: bool,
    /// The last step that may run.
    last: i64,
    /// The function that would be to blame for a panic.
    calling: &'static &'static str,
}

/// Where a run of steps in place stopped: in a step of this node, which has triggered that one.
struct Left {
    node: NodeId,
    next: NodeId,
    is_routed: bool,
}

impl Left {
    #[inline(always)]
    fn at(node: NodeId) -> Self {
        Left { node, next: START, is_routed: false }
    }
}

/// What a [stride](Sprint::stride) leaves: its node, its writes if they are to be shown, and how its step ended.
pub(super) struct Strode {
    pub(super) node: NodeId,
    pub(super) writes: Option<Vec<Effect>>,
    pub(super) result: Flow,
}

impl<'a> Sprint<'a> {
    #[inline(always)]
    pub(super) fn new(program: &'static Program, context: &'a AnyContext, host: Option<&'a Host>, last: i64) -> Self {
        let (nodes, may_block) = (&program.prepared().nodes, host.is_none_or(Host::may_block));
        Sprint { nodes, context: &**context, host, may_block, last, calling: &"" }
    }

    #[inline(always)]
    fn may_run(&self, step: i64) -> bool {
        step <= self.last && !self.host.is_some_and(Host::is_cancelled)
    }

    /// The next step's only task, if it needs nothing but its functions called and the run may go on.
    #[inline(always)]
    fn bare_task(&self, engine: &Engine) -> Option<(NodeId, Stage)> {
        engine
            .lone()
            .filter(|&(node, stage)| self.nodes[node].is_bare && stage != Stage::Done && self.may_run(engine.step))
    }

    /// The same, if its body has yet to run, with that body.
    #[inline(always)]
    pub(super) fn fresh_task(&self, engine: &Engine) -> Option<(NodeId, Code)> {
        let (node, _) = self.bare_task(engine).filter(|&(_, stage)| stage == Stage::Fresh)?;
        Some((node, self.nodes[node].code.body))
    }

    #[cold]
    fn blame(&self, engine: &Engine, fault: Result<Fault, String>) -> Box<Halt> {
        Fault::blame(fault, engine.layout.wiring, engine.step, self.calling).into()
    }

    /// Runs steps for as long as each is one blocking call, or several brief ones. Beside other levels they are timed, so that a node which
    /// turns slow does not keep those waiting again.
    #[inline(never)]
    pub(super) fn run(&mut self, engine: &mut Engine, alone: bool) -> Flow {
        let steps = || if alone { self.steps::<false>(engine) } else { self.steps::<true>(engine) };
        contain(steps).unwrap_or_else(|panic| Err(self.blame(engine, Err(panic))))
    }

    #[inline(always)]
    fn steps<const TIMED: bool>(&mut self, engine: &mut Engine) -> Flow {
        loop {
            let Some((node, stage)) = self.bare_task(engine) else {
                let is_wide = engine.tasks.last().is_some_and(|last| engine.tasks.len() > 1 || last.payload.is_some());
                if is_wide && self.may_block && self.may_run(engine.step) && self.run_leaves(engine, !TIMED)? {
                    continue;
                }
                break;
            };
            let (mut left, mut on_time) = (Left::at(node), true);
            if stage == Stage::Fresh {
                let plan = &self.nodes[node];
                if !self.may_block || !matches!(plan.code.body, Code::Sync(_)) || TIMED && plan.pace() >= BRIEF {
                    break;
                }
                if let Err(fault) = self.in_place::<TIMED>(engine, &mut left, &mut on_time) {
                    return Err(self.blame(engine, Ok(fault)));
                }
            }
            self.end_step(engine, left)?;
            if !on_time {
                break;
            }
        }
        Ok(())
    }

    /// Runs `left.node`, and then each node that is all that the step before it leads to.
    #[inline(always)]
    fn in_place<const TIMED: bool>(
        &mut self,
        engine: &mut Engine,
        left: &mut Left,
        on_time: &mut bool,
    ) -> Result<(), Fault> {
        let (nodes, has_fleeting) = (self.nodes, !engine.fleeting.is_empty());
        let (state, effects, step) = engine.lend();
        let mut args = Args::new(Access::Alone(state), self.context);
        let (mut plan, mut watch) = (&nodes[left.node], TIMED.then(Stopwatch::start));
        while let Code::Sync(body) = plan.code.body {
            self.enter(plan, &mut args);
            body(&mut args, effects)?;
            let is_over = self.leave(plan, &mut args, effects, left)? && !has_fleeting;
            if let Some(watch) = watch.as_mut().filter(|_| TIMED) {
                *on_time = watch.lap(Some(plan), Instant::now()) && nodes[left.next].pace() < BRIEF;
            }
            plan = &nodes[left.next];
            if !(is_over && plan.takes_over_blocking && *on_time && self.may_run(*step + 1)) {
                break;
            }
            (left.node, *step) = (left.next, *step + 1);
        }
        Ok(())
    }

    /// Before a body runs in place.
    #[inline(always)]
    fn enter(&mut self, plan: &'static NodePlan, args: &mut Args<'_>) {
        args.state.swap_next(plan.only_edge.unwrap_or(START));
        self.calling = &plan.name;
    }

    /// After it has. Runs its routers if they can run now, and says whether that leaves nothing to apply.
    #[inline(always)]
    fn leave(
        &mut self,
        plan: &'static NodePlan,
        args: &mut Args<'_>,
        effects: &mut Effects,
        left: &mut Left,
    ) -> Result<bool, Fault> {
        // A router must see every write, so one that is still an effect is folded first.
        left.is_routed = effects.list.is_empty();
        if left.is_routed {
            for (name, router) in &plan.routers {
                self.calling = name;
                router(args, effects)?;
            }
        }
        left.next = args.state.swap_next(START);
        Ok(effects.list.is_empty() && plan.only_edge.is_some())
    }

    /// Applies a step whose body has run.
    #[inline(always)]
    fn end_step(&mut self, engine: &mut Engine, Left { node, next, is_routed }: Left) -> Flow {
        engine.fold_lone(node, next)?;
        for (name, router) in self.nodes[node].routers.iter().filter(|_| !is_routed) {
            self.calling = name;
            let mut args = Args::new(Access::Shared(&*engine.state, &[]), self.context);
            if let Err(fault) = router(&mut args, &mut engine.effects) {
                return Err(self.blame(engine, Ok(fault)));
            }
            engine.use_effects(node)?;
        }
        Ok(engine.advance_lone(node)?)
    }

    /// Runs steps for as long as each is one async call.
    #[inline(always)]
    pub(super) async fn run_async(&mut self, engine: &mut Engine) -> Flow {
        let ended = watched(self.host, pin!(self.async_steps(engine))).await?;
        ended.unwrap_or_else(|panic| Err(self.blame(engine, Err(panic))))
    }

    #[inline(always)]
    async fn async_steps(&mut self, engine: &mut Engine) -> Flow {
        while let Some((node, Code::Async(_))) = self.fresh_task(engine) {
            let mut left = Left::at(node);
            if let Err(fault) = self.async_in_place(engine, &mut left).await {
                return Err(self.blame(engine, Ok(fault)));
            }
            self.end_step(engine, left)?;
        }
        Ok(())
    }

    #[inline(always)]
    async fn async_in_place(&mut self, engine: &mut Engine, left: &mut Left) -> Result<(), Fault> {
        let (nodes, has_fleeting) = (self.nodes, !engine.fleeting.is_empty());
        let (state, effects, step) = engine.lend();
        let (mut args, mut plan) = (Args::new(Access::Alone(state), self.context), &nodes[left.node]);
        while let Code::Async(body) = plan.code.body {
            self.enter(plan, &mut args);
            body(&mut args, effects).await?;
            let is_over = self.leave(plan, &mut args, effects, left)? && !has_fleeting;
            // Nodes that are ready at once would otherwise keep the executor's thread.
            #[cfg(feature = "tokio")]
            tokio::task::coop::consume_budget().await;
            plan = &nodes[left.next];
            if !(is_over && plan.takes_over_async && self.may_run(*step + 1)) {
                break;
            }
            (left.node, *step) = (left.next, *step + 1);
        }
        Ok(())
    }

    /// A sprint of one step, for a stream that shows no more of it than its update, and of that the `shown` channels.
    /// Nothing if the next step is not one that can run so, here.
    #[inline(always)]
    pub(super) fn stride(&mut self, engine: &mut Engine, shown: Option<Shown>) -> Option<Strode> {
        let (node, Code::Sync(body)) = self.fresh_task(engine).filter(|_| self.may_block)? else { return None };
        let mut args = Args::new(Access::Shared(&*engine.state, &[]), self.context);
        let ran = contain(|| body(&mut args, &mut engine.effects));
        Some(self.end_stride(engine, node, ran, shown))
    }

    /// The same for any body.
    #[inline(always)]
    pub(super) async fn stride_async(&mut self, engine: &mut Engine, shown: Option<Shown>) -> Option<Strode> {
        let (node, Code::Async(body)) = self.fresh_task(engine)? else { return self.stride(engine, shown) };
        let mut args = Args::new(Access::Shared(&*engine.state, &[]), self.context);
        let ran = watched(self.host, body(&mut args, &mut engine.effects).as_mut()).await;
        Some(ran.map_or_else(
            |halt| Strode { node, writes: None, result: Err(halt) },
            |ran| self.end_stride(engine, node, ran, shown),
        ))
    }

    #[inline(always)]
    fn end_stride(&mut self, engine: &mut Engine, node: NodeId, ran: Ran, shown: Option<Shown>) -> Strode {
        self.calling = &self.nodes[node].name;
        if let Some(fault) = ran.map(Result::err).transpose() {
            return Strode { node, writes: None, result: Err(self.blame(engine, fault)) };
        }
        let layout = engine.layout;
        let writes = shown.map(|shown| layout.copy_writes(&engine.effects.list, |channel| shown.has(layout, channel)));
        let applied = contain(|| self.end_step(engine, Left::at(node)));
        let applied = applied.unwrap_or_else(|panic| Err(self.blame(engine, Err(panic))));
        // A task is reported unless its own router fails, even if the step is then refused.
        let is_unrouted = |halt: &Halt| {
            use Error::{EmptyRead, NodeFailed, NodePanicked};
            matches!(halt, Halt::Failed(NodeFailed { .. } | NodePanicked { .. } | EmptyRead { .. }))
        };
        let is_shown = !applied.as_ref().is_err_and(|halt| is_unrouted(halt));
        Strode { node, writes: writes.filter(|_| is_shown), result: applied }
    }
}

/// What a function came back with, or its panic.
type Ran = Result<Result<(), Fault>, String>;

/// Polls users' code that has no deadline or context until it ends or panics, or the call is cancelled.
#[inline(always)]
pub(super) fn watched<F: Future + ?Sized>(
    host: Option<&Host>,
    mut future: Pin<&mut F>,
) -> impl Future<Output = Flow<Result<F::Output, String>>> {
    poll_fn(move |cx| match contain(|| future.as_mut().poll(cx)) {
        Ok(Poll::Pending) if host.is_some_and(Host::is_cancelled) => Poll::Ready(Err(Box::new(Halt::Cancelled))),
        Ok(polled) => polled.map(|output| Ok(Ok(output))),
        Err(panic) => Poll::Ready(Ok(Err(panic))),
    })
}

/// The numbers of the first step of a call that starts at `step`, and of the first that is past its limit.
#[inline]
pub(super) fn step_range(options: &Options, step: i64) -> (i64, i64) {
    (step, step.saturating_add(i64::try_from(options.recursion_limit).unwrap_or(i64::MAX)).saturating_add(1))
}

impl<'a> Sprint<'a> {
    /// Takes a new engine's effects as the input, for a sprint from there. A run that this finishes needs no level,
    /// and any other goes on with [`Level::take_over`](super::level::Level::take_over).
    #[inline(always)]
    pub(super) fn head_start(
        program: &'static Program,
        options: &Options,
        context: &'a AnyContext,
        host: Option<&'a Host>,
        engine: &mut Engine,
    ) -> Flow<Self> {
        let (_, last) = step_range(options, engine.step);
        engine.max_sends = options.limits.sends_per_step;
        engine.start(0)?;
        Ok(Sprint::new(program, context, host, last))
    }

    /// For a sprint without a host on an executor's thread.
    #[cfg(feature = "tokio")]
    pub(super) fn never_blocking(self) -> Self {
        Sprint { may_block: false, ..self }
    }

    #[inline(always)]
    pub(super) fn has_finished(&self, engine: &Engine) -> bool {
        engine.tasks.is_empty() && engine.step <= self.last && engine.open_joins.is_empty()
    }
}
