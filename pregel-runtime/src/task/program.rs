//! A graph's code: the functions that `#[node]` made, and what the runtime has learned about them.

use std::any::Any;
use std::pin::Pin;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::mount::Mount;
use super::{AsyncCtx, Ctx, Policy, TaskContext};
use crate::channel::{Cell, Channels, Value, cell_ref};
use crate::engine::{Effects, Layout};
use crate::error::{BoxError, Error};
use crate::wiring::{ChannelId, NodeId};

/// Everything that `graph!` hands to the runtime.
pub struct Program {
    pub(crate) layout: Layout,
    code: &'static [NodeCode],
    policy: fn(NodeId) -> Policy,
    /// Moves the graph's input struct out of a cell, as effects.
    pub(crate) lower_input: fn(&mut dyn Cell, &mut Effects),
    /// The full path of its state struct, which no other graph has.
    pub(crate) path: fn() -> &'static str,
    prepared: OnceLock<Prepared>,
}

#[derive(Clone, Copy)]
pub struct NodeCode {
    pub body: Code,
    pub routers: &'static [Code],
    pub handler: Code,
}

/// The future of an async node.
pub type Pending<'a> = Pin<Box<dyn Future<Output = Result<(), Fault>> + Send + 'a>>;

#[derive(Clone, Copy)]
pub enum Code {
    None,
    Sync(fn(&Args<'_>, &mut Effects) -> Result<(), Fault>),
    Async(for<'a> fn(&'a Args<'a>, &'a mut Effects) -> Pending<'a>),
    Graph(fn() -> &'static Program, Option<Lend>),
}

/// A run context of any type.
pub type AnyContext = Arc<dyn Any + Send + Sync>;

/// Takes a subgraph's run context from its parent's.
pub type Lend = fn(&AnyContext) -> AnyContext;

/// Why a function did not give its effects.
pub enum Fault {
    Failed(BoxError),
    Empty(ChannelId),
}

/// What a function's parameters are taken from.
pub struct Args<'a> {
    pub(crate) state: &'a dyn Channels,
    /// For a router, the channels that its node wrote.
    pub(crate) overlay: &'a [(ChannelId, Value)],
    pub(crate) payload: Option<&'a dyn Cell>,
    pub(crate) task: Option<&'a Arc<TaskContext>>,
    pub(crate) context: &'a (dyn Any + Send + Sync),
    pub(crate) error: Option<&'a Error>,
}

impl<'a> Args<'a> {
    /// `S` is the graph's state struct, so that the field is found at compile time.
    #[inline(always)]
    pub fn read<S: Channels, T: 'static>(&self, channel: ChannelId) -> Option<&'a T> {
        if !self.overlay.is_empty()
            && let Some(cell) = self.overlaid(channel)
        {
            return cell_ref(cell).as_ref();
        }
        cell_ref((self.state as &dyn Any).downcast_ref::<S>()?.cell(channel)).as_ref()
    }

    fn overlaid(&self, channel: ChannelId) -> Option<&'a dyn Cell> {
        self.overlay.iter().find(|(written, _)| *written == channel).map(|(_, cell)| &**cell)
    }

    #[inline]
    pub fn payload<P: 'static>(&self) -> Result<&'a P, Fault> {
        let payload = self.payload.and_then(|cell| (cell as &dyn Any).downcast_ref::<Option<P>>()?.as_ref());
        payload.ok_or_else(|| lacks("a payload, and no Send of that type started it"))
    }

    pub fn context<C: 'static>(&self) -> Result<&'a C, Fault> {
        self.context.downcast_ref().ok_or_else(|| lacks("a run context that this run does not have"))
    }

    pub fn error(&self) -> Result<&'a Error, Fault> {
        self.error.ok_or_else(|| lacks("an `#[error]`, and does not run as an error handler"))
    }

    pub fn ctx(&self) -> Ctx {
        Ctx(self.task.expect("a function that takes a context is given one").clone())
    }

    pub fn async_ctx(&self) -> AsyncCtx {
        AsyncCtx(self.ctx().0)
    }
}

#[cold]
fn lacks(what: &str) -> Fault {
    Fault::Failed(format!("it takes {what}").into())
}

pub(crate) struct Prepared {
    pub(crate) nodes: Vec<NodePlan>,
    pub(crate) is_async: bool,
    pub(crate) has_breakpoints: bool,
    /// The graph's defaults, which are the policy of the id after its last node.
    pub(crate) handler_policy: Policy,
}

/// How to run one node.
pub(crate) struct NodePlan {
    pub(crate) code: NodeCode,
    pub(crate) policy: Policy,
    pub(crate) mount: Option<Mount>,
    /// Whether its body is one plain call, with no policy or handler.
    pub(crate) is_plain: bool,
    /// Whether its routers are plain calls, which the step makes itself once the body has ended.
    pub(crate) has_plain_routers: bool,
    pub(crate) takes_ctx: bool,
    pub(crate) may_ask_parent: bool,
    /// About how many nanoseconds its blocking body takes.
    pace: AtomicU32,
}

impl NodePlan {
    const UNKNOWN: u32 = u32::MAX;

    #[inline]
    pub(crate) fn pace(&self) -> u32 {
        self.pace.load(Relaxed)
    }

    /// Believes a slow run at once and a fast one by degrees. Small changes are not stored, so that the runs on
    /// other cores keep their copy.
    #[inline]
    pub(crate) fn measured(&self, took: Duration) {
        const NOISE: u32 = 500;
        let (old, took) = (self.pace(), u32::try_from(took.as_nanos()).unwrap_or(u32::MAX).min(Self::UNKNOWN - 1));
        if old == Self::UNKNOWN || took > old.saturating_mul(2).saturating_add(NOISE) {
            self.pace.store(took, Relaxed);
        } else if old > NOISE && took < old / 2 {
            self.pace.store(took.max(old / 4), Relaxed);
        }
    }
}

impl Program {
    pub const fn new(
        layout: Layout,
        code: &'static [NodeCode],
        policy: fn(NodeId) -> Policy,
        lower_input: fn(&mut dyn Cell, &mut Effects),
        path: fn() -> &'static str,
    ) -> Self {
        Program { layout, code, policy, lower_input, path, prepared: OnceLock::new() }
    }

    #[inline]
    pub(crate) fn prepared(&self) -> &Prepared {
        self.prepared.get_or_init(|| {
            let nodes = self.layout.wiring.nodes;
            Prepared {
                nodes: (0..nodes.len()).map(|node| self.plan(node)).collect(),
                handler_policy: (self.policy)(nodes.len()),
                is_async: self.layout.wiring.is_async(),
                has_breakpoints: nodes.iter().any(|node| node.interrupt_before || node.interrupt_after),
            }
        })
    }

    fn plan(&self, id: NodeId) -> NodePlan {
        let (node, code, policy) = (&self.layout.wiring.nodes[id], self.code[id], (self.policy)(id));
        let has_plain_routers = node.routers.iter().all(|router| !router.is_async && !router.takes_ctx);
        let mount = match (code.body, node.subgraph) {
            (Code::Graph(child, _), Some(subgraph)) => Some(Mount::new(&self.layout, child(), &subgraph)),
            _ => None,
        };
        NodePlan {
            is_plain: matches!(code.body, Code::Sync(_))
                && node.handler.is_none()
                && policy.is_none()
                && has_plain_routers,
            has_plain_routers,
            takes_ctx: node.body.takes_ctx,
            may_ask_parent: node.body.parent.is_some() || node.handler.is_some_and(|handler| handler.parent.is_some()),
            pace: AtomicU32::new(if matches!(code.body, Code::Sync(_)) { NodePlan::UNKNOWN } else { 0 }),
            code,
            policy,
            mount,
        }
    }

    /// The graph that a node runs, if it is a subgraph.
    pub(crate) fn child(&self, node: NodeId) -> Option<&'static Program> {
        if let Code::Graph(child, _) = self.code[node].body { Some(child()) } else { None }
    }

    /// The run context of this node, if it is a subgraph with one of its own.
    pub(crate) fn lend(&self, node: NodeId, context: &AnyContext) -> Option<AnyContext> {
        if let Code::Graph(_, Some(lend)) = self.code[node].body { Some(lend(context)) } else { None }
    }
}
