//! A graph as plain data, with its own names resolved. A mistake is reported and left out.

use std::collections::HashMap;

use proc_macro2::{Ident, Span};
use quote::format_ident;
use syn::{Attribute, Expr, LitStr, Path, Type, Visibility};

use super::parse::Syntax;
use super::{attributes, edges};
use crate::errors::Errors;
use crate::policy::Cache;
use crate::support::{at, camel_case, text};

pub struct Graph {
    pub docs: Vec<Attribute>,
    pub visibility: Visibility,
    pub name: Ident,
    pub context: Option<Type>,
    pub channels: Vec<Channel>,
    /// `START`, then the others by name.
    pub nodes: Vec<Node>,
    /// The sources and the target of each.
    pub joins: Vec<(Vec<usize>, usize)>,
    pub has_edges: bool,
    pub defaults: Policies,
    pub retired: Vec<LitStr>,
    channel_ids: HashMap<String, usize>,
    node_ids: HashMap<String, usize>,
}

/// What channels and nodes both have.
#[derive(Default)]
pub struct Common {
    pub docs: Vec<Attribute>,
    pub was: Option<LitStr>,
    pub migrations: Vec<Expr>,
    /// Variants of `Hazard`.
    pub allow: Vec<Ident>,
}

pub struct Channel {
    pub name: Ident,
    pub ty: Type,
    pub default: Option<Expr>,
    pub kind: Kind,
    pub input: Presence,
    pub output: Presence,
    pub resets: bool,
    pub stores_input: bool,
    pub start_triggers: bool,
    pub common: Common,
}

pub enum Kind {
    LastValue,
    AnyValue,
    Ephemeral,
    Untracked,
    Topic {
        accumulate: bool,
    },
    Reducer(Reducer),
    Barrier(Vec<LitStr>),
    /// A barrier for the names in this channel.
    BarrierOf(Ident),
}

pub enum Reducer {
    /// `append`, `add` or `merge`.
    BuiltIn(Ident),
    /// The type's `Reduce` impl.
    Own,
    Function {
        function: Box<Expr>,
        write: Option<Box<Type>>,
        replay: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    No,
    Optional,
    Required,
}

pub struct Node {
    pub name: Ident,
    pub body: Body,
    pub deferred: bool,
    pub interrupt_before: bool,
    pub interrupt_after: bool,
    pub waits_across_runs: bool,
    pub policies: Policies,
    pub common: Common,
    pub edges: Vec<usize>,
    pub ends: bool,
    pub routers: Vec<Router>,
    pub each: Vec<usize>,
}

pub enum Body {
    Start,
    /// After a syntax error no function is bound, because the names that it uses may have been lost.
    Unknown,
    Function(Path),
    Subgraph(Subgraph),
}

pub struct Subgraph {
    pub path: Path,
    /// Each channel of the child, with the parent's for it.
    pub map: Vec<(Ident, Ident)>,
    pub subscribe: Vec<Ident>,
    /// A variant of `Memory`.
    pub memory: Ident,
    /// The field of the parent's context that is the child's.
    pub context: Option<syn::Member>,
}

pub enum Router {
    Function(Path),
    Each { worker: Ident, list: Ident },
}

#[derive(Clone, Default)]
pub struct Policies {
    pub retry: Option<Vec<Expr>>,
    pub timeout: Option<Expr>,
    pub idle_timeout: Option<Expr>,
    pub cache: Option<Cache>,
    pub on_error: Option<Path>,
}

impl Node {
    pub fn new(name: Ident, body: Body) -> Self {
        let (deferred, interrupt_before, interrupt_after, waits_across_runs, ends) = Default::default();
        let (policies, common, edges, routers, each) = Default::default();
        Node {
            name,
            body,
            deferred,
            interrupt_before,
            interrupt_after,
            waits_across_runs,
            policies,
            common,
            edges,
            ends,
            routers,
            each,
        }
    }

    /// Its variant in the enum of nodes.
    pub fn variant(&self) -> Ident {
        if matches!(self.body, Body::Start) {
            return Ident::new("START", Span::call_site());
        }
        camel_case(&self.name)
    }
}

impl Graph {
    pub fn new(syntax: Syntax, errors: &mut Errors) -> Self {
        let mut channels: Vec<_> =
            syntax.channels.into_iter().map(|channel| attributes::channel(channel, errors)).collect();
        errors.dedup(
            &mut channels,
            |channel| &channel.name,
            |name| format!("channel `{name}` is declared twice; remove or rename one"),
        );
        let mut nodes: Vec<_> = syntax.nodes.into_iter().map(|node| attributes::node(node, errors)).collect();
        let twice =
            |name: &str| format!("node `{name}` is listed twice; to use a function again, name it: `other = {name}`");
        errors.dedup(&mut nodes, |node| &node.name, twice);
        for node in
            nodes.extract_if(.., |node| ["START", "END", "__start__", "__end__"].iter().any(|taken| node.name == taken))
        {
            errors.add(node.name.span(), format!("`{}` is reserved; give the node another name", node.name));
        }
        if !syntax.is_whole {
            nodes.iter_mut().for_each(|node| node.body = Body::Unknown);
        }
        nodes.sort_by_cached_key(|node| text(&node.name));
        let mut variants = HashMap::new();
        nodes.retain(|node| {
            let earlier = variants.insert(node.variant().to_string(), text(&node.name));
            let clash = earlier.map(|earlier| {
                format!(
                    "`{earlier}` and `{}` are both `{}` in the enum of nodes; rename one",
                    node.name,
                    node.variant()
                )
            });
            clash.map(|clash| errors.add(node.name.span(), clash)).is_none()
        });
        nodes.insert(0, Node::new(Ident::new("__start__", syntax.name.span()), Body::Start));
        check_keys(channels.iter().map(|channel| (&channel.name, &channel.common)), errors);
        check_keys(nodes.iter().map(|node| (&node.name, &node.common)), errors);

        let (docs, defaults, retired) = attributes::graph(syntax.attributes, errors);
        let mut graph = Graph {
            docs,
            visibility: syntax.visibility,
            name: syntax.name,
            context: syntax.context,
            channel_ids: channels.iter().enumerate().map(|(id, channel)| (text(&channel.name), id)).collect(),
            node_ids: nodes.iter().enumerate().skip(1).map(|(id, node)| (text(&node.name), id)).collect(),
            channels,
            nodes,
            joins: Vec::new(),
            has_edges: syntax.edges.is_some(),
            defaults,
            retired,
        };
        edges::add(&mut graph, syntax.edges.unwrap_or_default(), errors);
        graph.check_channel_names(errors);
        graph
    }

    /// One of the generated types, such as `DoublerState`.
    pub fn named(&self, suffix: &str) -> Ident {
        format_ident!("{}{suffix}", self.name, span = at(self.name.span()))
    }

    pub fn channel_id(&self, name: &Ident) -> Option<usize> {
        self.channel_ids.get(&text(name)).copied()
    }

    pub fn require_channel(&self, name: &Ident, errors: &mut Errors) -> Option<usize> {
        let known = self.channels.iter().map(|channel| text(&channel.name));
        self.channel_id(name).or_else(|| {
            errors.unknown(name, format_args!("graph `{}` has no channel `{name}`", self.name), known);
            None
        })
    }

    pub fn require_node(&self, name: &Ident, errors: &mut Errors) -> Option<usize> {
        let known =
            self.nodes.iter().skip(1).map(|node| text(&node.name)).chain(["START".to_owned(), "END".to_owned()]);
        self.node_ids.get(&text(name)).copied().or_else(|| {
            let help = format!("\nhelp: list it in `nodes`, or write `route({name})` if it is a router");
            errors.unknown_or(name, format_args!("graph `{}` has no node `{name}`", self.name), known, &help);
            None
        })
    }

    fn check_channel_names(&self, errors: &mut Errors) {
        let holders = self
            .channels
            .iter()
            .filter_map(|channel| if let Kind::BarrierOf(holder) = &channel.kind { Some(holder) } else { None });
        let subgraphs = self
            .nodes
            .iter()
            .filter_map(|node| if let Body::Subgraph(subgraph) = &node.body { Some(subgraph) } else { None });
        let shared =
            subgraphs.flat_map(|subgraph| subgraph.map.iter().map(|(_, outer)| outer).chain(&subgraph.subscribe));
        for name in holders.chain(shared) {
            self.require_channel(name, errors);
        }
    }
}

/// Two things must not have one name in checkpoints.
fn check_keys<'a>(items: impl Iterator<Item = (&'a Ident, &'a Common)>, errors: &mut Errors) {
    let mut keys = HashMap::new();
    for (name, common) in items {
        let key = common.key(name);
        if common.was.is_some() && (key.is_empty() || key.contains([':', '|'])) {
            errors.add(name.span(), format!("`#[was({key:?})]` must give the name that `{name}` first had"));
        } else if let Some(other) = keys.insert(key.clone(), name) {
            errors.add(name.span(), format!("`{other}` and `{name}` would both be stored as `{key}`; give the newer one a `#[was(..)]` name that was never used"));
        }
    }
}

impl Common {
    /// The name in checkpoints.
    pub fn key(&self, name: &Ident) -> String {
        self.was.as_ref().map_or_else(|| text(name), LitStr::value)
    }
}
