//! Every task of a map writes one plain channel.

use pregel_runtime::prelude::*;

#[node(write = "summary")]
fn work(#[payload] _job: u32) -> String {
    String::new()
}

graph! {
    Flow {
        channels {
            #[input] jobs: Vec<u32>,
            #[output] summary: String,
        }
        nodes { work }
        edges { START -> each(work in jobs); }
    }
}

fn main() {}
