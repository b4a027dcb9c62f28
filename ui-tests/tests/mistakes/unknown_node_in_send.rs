//! A typo in `send`.

use pregel_runtime::prelude::*;

#[node]
fn work(#[payload] _job: u32) {}

#[node(send = "wrok: u32")]
fn plan() -> Vec<Goto> {
    vec![Goto::wrok(1)]
}

graph! {
    Flow {
        channels {}
        nodes { plan, work }
        edges { START -> plan; }
    }
}

fn main() {}
