//! A Send to a node that takes no payload.

use pregel_runtime::prelude::*;

#[node]
fn work() {}

#[node(send = "work: u32")]
fn plan() -> Vec<Goto> {
    vec![Goto::work(1)]
}

graph! {
    Flow {
        channels {}
        nodes { plan, work }
        edges { START -> plan; }
    }
}

fn main() {}
