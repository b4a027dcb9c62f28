//! A node that wants a run context in a graph without one.

use pregel_runtime::prelude::*;

struct Api;

#[node(write = "answer")]
fn reply(#[context] _api: &Api) -> String {
    String::new()
}

graph! {
    Flow {
        channels {
            #[input] question: String,
            #[output] answer: String,
        }
        nodes { reply }
        edges { START -> reply -> END; }
    }
}

fn main() {}
