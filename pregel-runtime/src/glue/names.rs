//! Resolves the names in a function's attribute and parameters against one graph, at compile time.

use crate::wiring::Message;
use crate::wiring::control::each;
use crate::wiring::spelling::{Suggestion, same};

/// A name's hash, the name, and its position.
pub(super) type Known = (u64, &'static str, usize);
/// A name's hash, the name, and what a function does to it, such as "writes".
type Used = (u64, &'static str, &'static str);

/// The names that one graph declares.
pub struct Names {
    pub graph: &'static str,
    /// Sorted by hash.
    pub channels: &'static [Known],
    pub nodes: &'static [Known],
}

/// The names that one function uses.
pub struct Decl {
    pub name: &'static str,
    pub is_router: bool,
    pub is_async: bool,
    pub takes_error: bool,
    pub channels: &'static [Used],
    pub nodes: &'static [Used],
}

/// Where a graph puts a function.
#[derive(Clone, Copy)]
pub enum Place {
    Node,
    Router,
    Handler,
}

/// A parameter of a trait whose bounds should wait for a constant. If `OPEN` fails to evaluate, rustc checks none of
/// them, so an unknown name is one error.
pub enum Gate<const OPEN: bool> {}

impl Gate<true> {
    pub const fn admit<T>(value: T) -> T {
        value
    }
}

/// The hash that the macros give a name.
const fn hash(name: &str) -> u64 {
    let mut hash = 0xcbf2_9ce4_8422_2325_u64;
    each!(byte, name.as_bytes(), {
        hash = (hash ^ *byte as u64).wrapping_mul(0x100_0000_01b3);
    });
    hash
}

const fn position(sorted: &[Known], hash: u64) -> Option<usize> {
    let (mut low, mut high) = (0, sorted.len());
    while low < high {
        let middle = (low + high) / 2;
        match sorted[middle].0 {
            other if other < hash => low = middle + 1,
            other if other > hash => high = middle,
            _ => return Some(sorted[middle].2),
        }
    }
    None
}

pub(super) const fn find(sorted: &[Known], name: &str) -> Option<usize> {
    position(sorted, hash(name))
}

const PARAMETERS: &str =
    "\nhelp: a parameter reads the channel of its name, unless it is marked `#[context]` or `#[payload]`";

#[track_caller]
const fn require(decl: &Decl, graph: &str, what: &str, used: &[Used], known: &[Known]) {
    each!(used, used, {
        let (hash, name, verb) = *used;
        if position(known, hash).is_some() {
            continue;
        }
        let mut suggestion = Suggestion::new(name);
        each!(known, known, {
            suggestion.offer(known.1);
        });
        let message = Message::new().text(if decl.is_router { "router " } else { "node " }).name(decl.name);
        let message = message.text(" ").text(verb).text(" ").name(name).text(", but graph ").name(graph);
        let message = suggestion.end(message.text(" has no such ").text(what));
        message.text(if same(verb, "has a parameter that reads") { PARAMETERS } else { "" }).raise();
    });
}

/// Fails at the caller unless the function fits its place and every name that it uses exists.
#[track_caller]
pub const fn resolve(decl: Decl, names: Names, place: Place) -> bool {
    let problem = match place {
        Place::Node | Place::Handler if decl.is_router => {
            " is a router; put it in an edge, as in `node -> route(router)`"
        }
        Place::Router if !decl.is_router => " is a node, and `route(..)` takes a `#[router]` function",
        Place::Node if decl.takes_error => {
            " has an `#[error]` parameter; name it in `#[on_error(..)]` on the node that it handles"
        }
        _ => "",
    };
    if !problem.is_empty() {
        Message::new().name(decl.name).text(problem).raise();
    }
    require(&decl, names.graph, "channel", decl.channels, names.channels);
    require(&decl, names.graph, "node", decl.nodes, names.nodes);
    true
}

/// Fails at the caller, which names something that is not among `known`. `help` is for a name that is like none of them.
#[track_caller]
pub const fn unknown(problem: &str, name: &str, known: &[&str], help: &str) -> bool {
    let mut suggestion = Suggestion::new(name);
    each!(known, known, {
        suggestion.offer(known);
    });
    suggestion.end(Message::new().text(problem)).text(if suggestion.has_match() { "" } else { help }).raise()
}

pub const fn any(flags: &[bool]) -> bool {
    let mut at = 0;
    while at < flags.len() && !flags[at] {
        at += 1;
    }
    at < flags.len()
}
