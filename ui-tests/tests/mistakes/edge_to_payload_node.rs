//! An edge to a node that only a Send can start.

use pregel_runtime::prelude::*;

#[node]
fn plan() {}

#[node]
fn work(#[payload] _job: u32) {}

graph! {
    Flow {
        channels {}
        nodes { plan, work }
        edges { START -> plan -> work; }
    }
}

fn main() {}
