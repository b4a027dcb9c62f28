//! The attribute of a subgraph on a function.

use pregel_runtime::prelude::*;

#[node(write = "notes")]
fn research() -> String {
    String::new()
}

struct Services {
    library: String,
}

graph! {
    Flow {
        context: Services,
        channels { #[output] notes: String }
        nodes { #[context(library)] research }
        edges { START -> research; }
    }
}

fn main() {}
