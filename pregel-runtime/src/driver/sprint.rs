//! Runs of one-task steps that nothing watches, saves, times or pauses. A feature that is not in use is ruled out
//! once for the whole run of steps, and not again at each.

use std::any::Any;
use std::future::poll_fn;
use std::task::Poll;
use std::time::Instant;

use super::execute::{BRIEF, SURPRISE};
use crate::engine::{Engine, Stage};
use crate::error::contain;
use crate::task::{Access, AnyContext, Args, Code, Fault, Flow, Halt, Host, NodePlan, Options, Program};
use crate::wiring::{NodeId, START};

pub(super) struct Sprint<'a> {
    nodes: &'static [NodePlan],
    context: &'a (dyn Any + Send + Sync),
    /// Absent if nothing can cancel the call, which then needs none until it has to wait.
    host: Option<&'a Host>,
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

impl<'a> Sprint<'a> {
    #[inline(always)]
    pub(super) fn new(program: &'static Program, context: &'a AnyContext, host: Option<&'a Host>, last: i64) -> Self {
        Sprint { nodes: &program.prepared().nodes, context: &**context, host, last, calling: &"" }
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

    #[cold]
    fn blame(&self, engine: &Engine, fault: Result<Fault, String>) -> Box<Halt> {
        Fault::blame(fault, engine.layout.wiring, engine.step, self.calling).into()
    }

    /// Runs steps for as long as each is one blocking call. Beside other levels they are timed, so that a node which
    /// turns slow does not keep those waiting again.
    #[inline(never)]
    pub(super) fn run(&mut self, engine: &mut Engine, alone: bool) -> Flow {
        let steps = || if alone { self.steps::<false>(engine) } else { self.steps::<true>(engine) };
        contain(steps).unwrap_or_else(|panic| Err(self.blame(engine, Err(panic))))
    }

    #[inline(always)]
    fn steps<const TIMED: bool>(&mut self, engine: &mut Engine) -> Flow {
        let may_block = self.host.is_none_or(Host::may_block);
        while let Some((node, stage)) = self.bare_task(engine) {
            let (mut left, mut on_time) = (Left { node, next: START, is_routed: false }, true);
            if stage == Stage::Fresh {
                let plan = &self.nodes[node];
                if !may_block || !matches!(plan.code.body, Code::Sync(_)) || TIMED && u64::from(plan.pace()) >= BRIEF {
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
        let (mut plan, mut clock) = (&nodes[left.node], TIMED.then(Instant::now));
        while let Code::Sync(body) = plan.code.body {
            args.state.swap_next(plan.only_edge.unwrap_or(START));
            self.calling = &plan.name;
            body(&mut args, effects)?;
            // A router must see every write, so one that is still an effect is folded first.
            left.is_routed = effects.list.is_empty();
            if left.is_routed {
                for (name, router) in &plan.routers {
                    self.calling = name;
                    router(&mut args, effects)?;
                }
            }
            left.next = args.state.swap_next(START);
            if let Some(clock) = clock.as_mut().filter(|_| TIMED) {
                let took = std::mem::replace(clock, Instant::now());
                plan.measured(*clock - took);
                *on_time = *clock - took < SURPRISE && u64::from(nodes[left.next].pace()) < BRIEF;
            }
            let is_over = effects.list.is_empty() && plan.only_edge.is_some() && !has_fleeting;
            plan = &nodes[left.next];
            if !(is_over && plan.can_take_over && *on_time && self.may_run(*step + 1)) {
                break;
            }
            (left.node, *step) = (left.next, *step + 1);
        }
        Ok(())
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

    /// Calls the body of the next step's only task, if it is bare and can run here, and leaves its effects.
    #[inline(always)]
    pub(super) async fn call(&mut self, engine: &mut Engine) -> Flow<Option<NodeId>> {
        let Some((node, Stage::Fresh)) = self.bare_task(engine) else { return Ok(None) };
        let (plan, host) = (&self.nodes[node], self.host);
        self.calling = &plan.name;
        let mut args = Args::new(Access::Shared(&*engine.state, &[]), self.context);
        let result = match plan.code.body {
            Code::Sync(body) if host.is_none_or(Host::may_block) => contain(|| body(&mut args, &mut engine.effects)),
            Code::Async(body) => {
                let mut future = body(&mut args, &mut engine.effects);
                let ended = poll_fn(|cx| match contain(|| future.as_mut().poll(cx)) {
                    Ok(Poll::Pending) if host.is_some_and(Host::is_cancelled) => Poll::Ready(None),
                    Ok(polled) => polled.map(|result| Some(Ok(result))),
                    Err(panic) => Poll::Ready(Some(Err(panic))),
                });
                ended.await.ok_or_else(|| Box::new(Halt::Cancelled))?
            }
            _ => return Ok(None),
        };
        match result {
            Ok(Ok(())) => Ok(Some(node)),
            Ok(Err(fault)) => Err(self.blame(engine, Ok(fault))),
            Err(panic) => Err(self.blame(engine, Err(panic))),
        }
    }

    /// Ends the step that [`call`](Self::call) began.
    pub(super) fn apply(&mut self, engine: &mut Engine, node: NodeId) -> Flow {
        let ended = contain(|| self.end_step(engine, Left { node, next: START, is_routed: false }));
        ended.unwrap_or_else(|panic| Err(self.blame(engine, Err(panic))))
    }

    /// Runs steps for as long as each is one async call.
    pub(super) async fn run_async(&mut self, engine: &mut Engine) -> Flow {
        while engine.lone().is_some_and(|(node, _)| matches!(self.nodes[node].code.body, Code::Async(_)))
            && let Some(node) = self.call(engine).await?
        {
            self.apply(engine, node)?;
            #[cfg(feature = "tokio")]
            tokio::task::coop::consume_budget().await;
        }
        Ok(())
    }
}

/// The numbers of the first step of a call that starts at `step`, and of the first that is past its limit.
#[inline]
pub(super) fn step_range(options: &Options, step: i64) -> (i64, i64) {
    (step, step.saturating_add(i64::try_from(options.recursion_limit).unwrap_or(i64::MAX)).saturating_add(1))
}

/// Takes a new engine's effects as the input, and sprints from there. A run that this finishes needs no future.
/// Says whether it did; if not, a level goes on with [`Level::take_over`](super::level::Level::take_over).
#[inline(always)]
pub(super) fn head_start(
    program: &'static Program,
    options: &Options,
    context: &AnyContext,
    host: Option<&Host>,
    engine: &mut Engine,
    alone: bool,
) -> Flow<bool> {
    let (_, last) = step_range(options, engine.step);
    engine.max_sends = options.limits.sends_per_step;
    engine.start(0)?;
    Sprint::new(program, context, host, last).run(engine, alone)?;
    Ok(engine.tasks.is_empty() && engine.step <= last && engine.open_joins.is_empty())
}
