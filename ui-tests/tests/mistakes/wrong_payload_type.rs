//! A Send whose payload does not fit its target.

use pregel_runtime::prelude::*;

#[node]
fn work(#[payload] _job: &str) {}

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
