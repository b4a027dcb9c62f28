//! An item for a subgraph that needs two inputs.

use pregel_runtime::prelude::*;

#[node(write = "notes")]
fn search(topic: &str, depth: usize) -> String {
    topic.repeat(depth)
}

graph! {
    Research {
        channels { #[input] topic: String, #[input] depth: usize, #[output] notes: String }
        nodes { search }
        edges { START -> search; }
    }
}

graph! {
    Flow {
        channels { #[input] topics: Vec<String>, #[output] #[reduce(append)] notes: String }
        nodes { research: Research }
        edges { START -> each(research in topics); }
    }
}

fn main() {}
