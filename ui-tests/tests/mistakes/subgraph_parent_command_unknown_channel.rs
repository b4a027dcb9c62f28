//! A parent command names no channel of the parent.

use pregel_runtime::prelude::*;

#[node(parent(write = "ntoes: String"))]
fn search(topic: &str) -> Goto {
    Goto::parent_ntoes(topic.to_owned())
}

graph! {
    Research {
        channels { #[input] topic: String }
        nodes { search }
        edges { START -> search; }
    }
}

graph! {
    Flow {
        channels {
            #[input] topic: String,
            #[output] notes: String,
        }
        nodes { research: Research }
        edges { START -> research; }
    }
}

fn main() {}
