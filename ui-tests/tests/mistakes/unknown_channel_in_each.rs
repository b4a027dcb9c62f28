//! A typo in the list of `each`.

use pregel_runtime::prelude::*;

#[node]
fn work(#[payload] _job: String) {}

graph! {
    Flow {
        channels { #[input] jobs: Vec<String> }
        nodes { work }
        edges { START -> each(work in jbos); }
    }
}

fn main() {}
