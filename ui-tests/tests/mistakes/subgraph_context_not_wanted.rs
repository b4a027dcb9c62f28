//! A context for a child that declares none.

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

struct Services {
    library: String,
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
