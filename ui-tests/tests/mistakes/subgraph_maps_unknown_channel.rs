//! A typo on the child's side of a mapping.

use pregel_runtime::prelude::*;

#[node(write = "notes")]
fn search(_topic: &str) -> String {
    String::new()
}

graph! {
    Research {
        channels {
            #[input] topic: String,
            #[output] notes: String,
        }
        nodes { search }
        edges { START -> search; }
    }
}

graph! {
    Flow {
        channels {
            #[input] question: String,
            #[output] notes: String,
        }
        nodes { research: Research(topc = question) }
        edges { START -> research; }
    }
}

fn main() {}
