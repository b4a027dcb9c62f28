//! A field that cannot be cloned for the child.

use pregel_runtime::prelude::*;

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

struct Services {
    library: Library,
}

graph! {
    Flow {
        context: Services,
        channels { #[output] notes: String }
        nodes { #[context(library)] research: Research }
        edges { START -> research; }
    }
}

fn main() {}
