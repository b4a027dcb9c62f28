//! The parent may not have a value for a required input.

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
            #[input(optional)] topic: String,
            #[output] notes: String,
        }
        nodes { research: Research }
        edges { START -> research; }
    }
}

fn main() {}
