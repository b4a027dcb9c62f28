//! A graph's code: the functions that `#[node]` made, and what the runtime has learned about them.

use std::any::Any;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};

use super::mount::Mount;
use super::pace::Pace;
use super::{Args, Fault, Policy};
use crate::channel::Cell;
use crate::engine::{Effects, Layout};
use crate::wiring::{Body, NodeId};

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

pub type Blocking = fn(&mut Args<'_>, &mut Effects) -> Result<(), Fault>;

/// The future of an async node.
pub type Pending<'a> = Pin<Box<dyn Future<Output = Result<(), Fault>> + Send + 'a>>;

pub type Async = for<'a, 'b> fn(&'a mut Args<'b>, &'a mut Effects) -> Pending<'a>;

#[derive(Clone, Copy)]
pub enum Code {
    None,
    Sync(Blocking),
    Async(Async),
    Graph(fn() -> &'static Program, Option<Lend>),
}

/// A run context of any type.
pub type AnyContext = Arc<dyn Any + Send + Sync>;

/// Takes a subgraph's run context from its parent's.
pub type Lend = fn(&AnyContext) -> AnyContext;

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
    /// Whether a step of it alone takes nothing but calls to its body, blocking or not, and to `routers`.
    pub(crate) is_bare: bool,
    /// Whether it is bare, blocking and has no routers, so that its task ends with its body.
    pub(crate) is_blocking_leaf: bool,
    /// Whether it is bare, runs in the step after whatever triggers it, and has this kind of body.
    pub(crate) takes_over_blocking: bool,
    pub(crate) takes_over_async: bool,
    pub(crate) only_edge: Option<NodeId>,
    pub(crate) name: &'static str,
    /// Its blocking routers, by name.
    pub(crate) routers: Vec<(&'static str, Blocking)>,
    pub(crate) takes_ctx: bool,
    pub(crate) may_ask_parent: bool,
    pub(super) pace: Pace,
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
        let blocking = |(router, code): (&Body<'static>, &Code)| {
            if let Code::Sync(call) = code { Some((router.name, *call)) } else { None }
        };
        let has_extras =
            node.handler.is_some() || node.body.takes_ctx || node.body.parent.is_some() || !node.each.is_empty();
        let is_bare = mount.is_none()
            && policy.is_none()
            && has_plain_routers
            && !has_extras
            && self.layout.index().eager.is_empty();
        NodePlan {
            is_bare,
            is_blocking_leaf: is_bare && node.routers.is_empty() && matches!(code.body, Code::Sync(_)),
            takes_over_blocking: is_bare && matches!(code.body, Code::Sync(_)) && !node.deferred,
            takes_over_async: is_bare && matches!(code.body, Code::Async(_)) && !node.deferred,
            only_edge: self.layout.only_edge(id),
            name: node.name,
            routers: node.routers.iter().zip(code.routers).filter_map(blocking).collect(),
            is_plain: matches!(code.body, Code::Sync(_))
                && node.handler.is_none()
                && policy.is_none()
                && has_plain_routers,
            has_plain_routers,
            takes_ctx: node.body.takes_ctx,
            may_ask_parent: node.body.parent.is_some() || node.handler.is_some_and(|handler| handler.parent.is_some()),
            pace: Pace::new(matches!(code.body, Code::Sync(_))),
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
