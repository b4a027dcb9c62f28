//! A field of a context that the parent does not have.

use pregel_runtime::prelude::*;

#[derive(Clone)]
struct Library;

#[node(write = "notes")]
fn search(#[context] _library: &Library) -> String {
    String::new()
}

graph! {
    Research {
        context: Library,
        channels { #[output] notes: String }
        nodes { search }
        edges { START -> search; }
    }
}

graph! {
    Flow {
        channels { #[output] notes: String }
        nodes { #[context(library)] research: Research }
        edges { START -> research; }
    }
}

fn main() {}
