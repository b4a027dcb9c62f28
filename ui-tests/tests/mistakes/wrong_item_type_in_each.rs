//! A list whose items do not fit the worker.

use pregel_runtime::prelude::*;

#[node]
fn work(#[payload] _job: &str) {}

graph! {
    Flow {
        channels { #[input] jobs: Vec<u32> }
        nodes { work }
        edges { START -> each(work in jobs); }
    }
}

fn main() {}
