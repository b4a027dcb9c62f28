//! A goto is expected to replace an edge.

use pregel_runtime::prelude::*;

#[node(goto = "escalate, END")]
fn triage() -> Goto {
    Goto::escalate
}

#[node]
fn escalate() {}

#[node]
fn reply() {}

graph! {
    Flow {
        channels {}
        nodes { triage, escalate, reply }
        edges { START -> triage -> reply; }
    }
}

fn main() {}
