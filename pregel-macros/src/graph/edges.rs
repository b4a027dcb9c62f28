//! Turns chains of `->` into each node's edges and routers, and the graph's joins.

use proc_macro2::{Ident, Span};
use syn::spanned::Spanned;

use super::model::{Graph, Router};
use super::parse::{Chain, Term};
use crate::errors::Errors;

/// What stands before an arrow.
enum From {
    One(usize),
    All(Vec<usize>),
    /// `END`, or a router.
    Nothing(&'static str),
    /// A mistake that has been reported.
    Unknown,
}

pub fn add(graph: &mut Graph, chains: Vec<Chain>, errors: &mut Errors) {
    for Chain(terms) in chains {
        let mut from = None;
        terms.windows(2).for_each(|pair| check_each_after_each(&pair[0], &pair[1], errors));
        for term in terms {
            from = Some(step(graph, from, term, errors));
        }
    }
}

/// It reads as two stages, but a list is sent by each task of the node before it.
fn check_each_after_each(first: &Term, second: &Term, errors: &mut Errors) {
    if let (Term::Each { worker: before, .. }, Term::Each { worker, list: Some(list) }) = (first, second) {
        let problem = format!(
            "every task of `{before}` would send all of `{list}` to `{worker}`; put a node between the two, \
             or write `{before} -> each({worker} in {list});` as an edge of its own if that is meant"
        );
        errors.add(worker.span(), problem);
    }
}

fn span(term: &Term) -> Span {
    match term {
        Term::One(name) | Term::Each { worker: name, .. } => name.span(),
        Term::Many(_, bracket) => bracket.span.join(),
        Term::Route(path) => path.span(),
    }
}

/// Adds what leads from `from` to `term`, and gives what the next arrow leaves from.
fn step(graph: &mut Graph, from: Option<From>, term: Term, errors: &mut Errors) -> From {
    if let Some(From::Nothing(what)) = from {
        errors.add(span(&term), format!("no edge leaves {what}; end the chain there"));
        return From::Unknown;
    }
    let place = span(&term);
    match (term, from) {
        (Term::One(name), from) => match lead(graph, from.as_ref(), &name, errors) {
            Some(node) => From::One(node),
            None if name == "END" => From::Nothing("`END`"),
            None => From::Unknown,
        },
        (Term::Many(mut names, _), from) => {
            errors.dedup(&mut names, |name| name, |name| format!("`{name}` is in this list twice; remove one"));
            if names.is_empty() {
                errors.add(place, "this list needs at least one node");
                return From::Unknown;
            }
            let nodes: Vec<_> = names.iter().map(|name| lead(graph, from.as_ref(), name, errors)).collect();
            let otherwise = if names.iter().any(|name| name == "END") { From::Nothing("`END`") } else { From::Unknown };
            nodes.into_iter().collect::<Option<_>>().map_or(otherwise, From::All)
        }
        (Term::Route(path), Some(From::One(source))) => {
            graph.nodes[source].routers.push(Router::Function(path));
            From::Nothing("a router, which names its own targets")
        }
        (Term::Each { worker, list }, Some(From::One(source))) => {
            let Some(target) = graph.require_node(&worker, errors) else { return From::Unknown };
            graph.nodes[source].each.push(target);
            if let Some(list) = list.filter(|list| graph.require_channel(list, errors).is_some()) {
                graph.nodes[source].routers.push(Router::Each { worker, list });
            }
            From::One(target)
        }
        (_, Some(From::Unknown)) => From::Unknown,
        _ => {
            errors.add(place, "`route(..)` and `each(..)` follow one node; after a join, put a node in between");
            From::Unknown
        }
    }
}

/// Adds the edge or join to one name, and gives its node.
fn lead(graph: &mut Graph, from: Option<&From>, name: &Ident, errors: &mut Errors) -> Option<usize> {
    let sources = match from {
        Some(From::One(source)) => std::slice::from_ref(source),
        Some(From::All(sources)) => sources,
        _ => &[],
    };
    if name == "END" {
        sources.iter().for_each(|&source| graph.nodes[source].ends = true);
        return None;
    }
    if name == "START" {
        if from.is_some() {
            errors.add(name.span(), "no edge leads to `START`; to loop, lead to the first node");
        }
        return Some(0);
    }
    let target = graph.require_node(name, errors)?;
    let is_repeated = match from {
        Some(&From::One(source)) => {
            let edges = &mut graph.nodes[source].edges;
            edges.contains(&target) || {
                edges.push(target);
                false
            }
        }
        Some(From::All(sources)) => {
            let is_same = |(others, other): &(Vec<usize>, usize)| {
                *other == target
                    && others.len() == sources.len()
                    && others.iter().all(|source| sources.contains(source))
            };
            graph.joins.iter().any(is_same) || {
                graph.joins.push((sources.clone(), target));
                false
            }
        }
        _ => false,
    };
    if is_repeated {
        errors.add(name.span(), format!("this edge to `{name}` is already there; remove one"));
    }
    Some(target)
}
