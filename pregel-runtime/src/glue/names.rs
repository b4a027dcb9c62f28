//! Resolves the names in a function's attribute and parameters against one graph, at compile time.

use crate::wiring::Message;

/// The names that one graph declares.
pub struct Names {
    pub graph: &'static str,
    /// Each name with its position, sorted by name.
    pub channels: &'static [(&'static str, usize)],
    pub nodes: &'static [(&'static str, usize)],
}

/// The names that one function uses.
pub struct Decl {
    pub name: &'static str,
    pub is_router: bool,
    pub is_async: bool,
    pub takes_error: bool,
    /// Each with what the function does to it, such as "writes".
    pub channels: &'static [(&'static str, &'static str)],
    pub nodes: &'static [(&'static str, &'static str)],
}

/// Where a graph puts a function.
#[derive(Clone, Copy)]
pub enum Place {
    Node,
    Router,
    Handler,
}

/// Stands for the graph in a call of `bind`. If `OPEN` fails to evaluate, rustc checks none of that call's bounds, so
/// an unknown name is one error.
pub struct Gate<const OPEN: bool>;

pub trait Admits<G> {
    type Graph;
}

impl<G> Admits<G> for Gate<true> {
    type Graph = G;
}

pub(super) const fn compare(a: &str, b: &str) -> i16 {
    let (a, b, mut at) = (a.as_bytes(), b.as_bytes(), 0);
    while at < a.len() && at < b.len() {
        if a[at] != b[at] {
            return a[at] as i16 - b[at] as i16;
        }
        at += 1;
    }
    (a.len() > b.len()) as i16 - (a.len() < b.len()) as i16
}

pub(super) const fn find(sorted: &[(&str, usize)], name: &str) -> Option<usize> {
    let (mut low, mut high) = (0, sorted.len());
    while low < high {
        let middle = (low + high) / 2;
        match compare(sorted[middle].0, name) {
            0 => return Some(sorted[middle].1),
            ..0 => low = middle + 1,
            _ => high = middle,
        }
    }
    None
}

/// The edits that turn `a` into `b`, where swapping two neighbours is one. Names are cut at 63 bytes.
const fn distance(a: &[u8], b: &[u8]) -> usize {
    const WIDTH: usize = 64;
    const fn min(a: usize, b: usize) -> usize {
        if a < b { a } else { b }
    }
    let (rows, columns) = (min(a.len(), WIDTH - 1), min(b.len(), WIDTH - 1));
    let mut cost = [[0; WIDTH]; 3];
    let mut row = 0;
    while row <= rows {
        let (this, last, mut column) = (row % 3, (row + 2) % 3, 0);
        while column <= columns {
            cost[this][column] = if row == 0 || column == 0 {
                row + column
            } else {
                let replace = cost[last][column - 1] + (a[row - 1] != b[column - 1]) as usize;
                let swapped = row > 1 && column > 1 && a[row - 1] == b[column - 2] && a[row - 2] == b[column - 1];
                let swap = if swapped { cost[(row + 1) % 3][column - 2] + 1 } else { usize::MAX };
                min(min(replace, swap), min(cost[last][column], cost[this][column - 1]) + 1)
            };
            column += 1;
        }
        row += 1;
    }
    cost[rows % 3][columns]
}

/// Ends a message with the nearest of the known names, or else with the first few.
pub(super) const fn suggest(mut message: Message, name: &str, known: &[(&str, usize)]) -> Message {
    let (mut best, mut least, mut at) = (0, usize::MAX, 0);
    while at < known.len() {
        if known[at].0.len().abs_diff(name.len()) < least {
            let edits = distance(name.as_bytes(), known[at].0.as_bytes());
            if edits < least {
                (best, least) = (at, edits);
            }
        }
        at += 1;
    }
    if least <= name.len() / 3 + 1 && least < name.len() {
        return message.text("; did you mean ").name(known[best].0).text("?");
    }
    at = 0;
    while at < known.len() && at < 8 {
        message = message.text(if at == 0 { "; it has " } else { ", " }).name(known[at].0);
        at += 1;
    }
    if at < known.len() { message.text(", ...") } else { message }
}

#[track_caller]
const fn require(decl: &Decl, graph: &str, what: &str, used: &[(&str, &str)], known: &[(&str, usize)]) {
    let mut at = 0;
    while at < used.len() {
        let (name, verb) = used[at];
        if find(known, name).is_none() {
            let message = Message::new().text(if decl.is_router { "router " } else { "node " }).name(decl.name);
            let message = message.text(" ").text(verb).text(" ").name(name).text(", but graph ").name(graph);
            suggest(message.text(" has no such ").text(what), name, known).raise();
        }
        at += 1;
    }
}

/// Fails at the caller unless the function fits its place and every name that it uses exists.
#[track_caller]
pub const fn resolve(decl: &Decl, names: &Names, place: Place) -> bool {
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
    require(decl, names.graph, "channel", decl.channels, names.channels);
    require(decl, names.graph, "node", decl.nodes, names.nodes);
    true
}

/// Fails at the caller, which names something that is not among `known`.
#[track_caller]
pub const fn unknown(problem: &str, name: &str, known: &[(&str, usize)]) -> bool {
    suggest(Message::new().text(problem), name, known).raise()
}

pub const fn any(flags: &[bool]) -> bool {
    let mut at = 0;
    while at < flags.len() && !flags[at] {
        at += 1;
    }
    at < flags.len()
}
