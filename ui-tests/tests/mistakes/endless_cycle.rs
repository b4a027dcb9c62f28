//! A loop has no exit.

use pregel_runtime::prelude::*;

#[node]
fn agent() {}

#[node]
fn tools() {}

graph! {
    Flow {
        channels {}
        nodes { agent, tools }
        edges { START -> agent -> tools -> agent; }
    }
}

fn main() {}
