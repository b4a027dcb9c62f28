//! A parent command names no node of the parent.

use pregel_runtime::prelude::*;

#[node(parent(goto = "escalte"))]
fn search(_topic: &str) -> Goto {
    Goto::parent_escalte
}

graph! {
    Research {
        channels { #[input] topic: String }
        nodes { search }
        edges { START -> search; }
    }
}

#[node]
fn escalate() {}

graph! {
    Flow {
        channels { #[input] topic: String }
        nodes { research: Research, escalate }
        edges { START -> research; }
    }
}

fn main() {}
