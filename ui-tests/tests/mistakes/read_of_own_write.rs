//! A counter has no start.

use pregel_runtime::prelude::*;

#[node(write = "tries")]
fn attempt(tries: u32) -> u32 {
    tries + 1
}

graph! {
    Flow {
        channels { #[output] tries: u32 }
        nodes { attempt }
        edges { START -> attempt; }
    }
}

fn main() {}
