//! A node that wants another run context.

use pregel_runtime::prelude::*;

struct Api;
struct Database;

#[node(write = "answer")]
fn reply(#[context] _api: &Api) -> String {
    String::new()
}

graph! {
    Flow {
        context: Database,
        channels {
            #[input] question: String,
            #[output] answer: String,
        }
        nodes { reply }
        edges { START -> reply -> END; }
    }
}

fn main() {}
