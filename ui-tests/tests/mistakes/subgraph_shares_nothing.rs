//! No name is shared.

use pregel_runtime::prelude::*;

#[node(write = "notes")]
fn search() -> String {
    String::new()
}

graph! {
    Research {
        channels { #[output] notes: String }
        nodes { search }
        edges { START -> search; }
    }
}

graph! {
    Flow {
        channels { #[input] question: String }
        nodes { research: Research }
        edges { START -> research; }
    }
}

fn main() {}
