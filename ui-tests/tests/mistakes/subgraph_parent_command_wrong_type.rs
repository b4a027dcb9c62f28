//! A parent command writes a value of the wrong type.

use pregel_runtime::prelude::*;

#[node(parent(write = "notes: u32"))]
fn search(_topic: &str) -> Goto {
    Goto::parent_notes(1)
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
