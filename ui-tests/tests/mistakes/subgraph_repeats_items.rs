//! The child hands back the whole of a list to which the parent appends.

use pregel_runtime::prelude::*;

#[node(write = "notes")]
fn search(notes: &[String]) -> Vec<String> {
    notes.to_vec()
}

graph! {
    Research {
        channels { #[input] #[output] notes: Vec<String> }
        nodes { search }
        edges { START -> search; }
    }
}

graph! {
    Flow {
        channels { #[input] #[output] #[reduce(append)] notes: Vec<String> }
        nodes { research: Research }
        edges { START -> research; }
    }
}

fn main() {}
