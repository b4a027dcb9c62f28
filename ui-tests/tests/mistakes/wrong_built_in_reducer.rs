//! `append` on a number.

use pregel_runtime::prelude::*;

#[node(write = "total")]
fn count() -> u32 {
    1
}

graph! {
    Flow {
        channels { #[output] #[reduce(append)] total: u32 }
        nodes { count }
        edges { START -> count; }
    }
}

fn main() {}
