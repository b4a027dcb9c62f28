//! A node always writes what it subscribes to.

use pregel_runtime::prelude::*;

#[node(subscribe = "count", write = "count")]
fn increment(count: u32) -> u32 {
    count + 1
}

graph! {
    Flow {
        channels { #[input] #[output] count: u32 }
        nodes { increment }
    }
}

fn main() {}
