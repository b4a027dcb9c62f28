//! A parameter for the context that lacks `#[context]`.

use pregel_runtime::prelude::*;

struct Api;

#[node(write = "a")]
fn reply(_api: &Api) -> String {
    String::new()
}

graph! {
    Flow {
        context: Api,
        channels { #[output] a: String }
        nodes { reply }
        edges { START -> reply; }
    }
}

fn main() {}
