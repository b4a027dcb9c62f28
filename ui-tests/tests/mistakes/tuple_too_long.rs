//! More values than `write` names.

use pregel_runtime::prelude::*;

#[node(write = "answer, tries")]
fn reply() -> (String, u32, bool) {
    (String::new(), 1, true)
}

graph! {
    Flow {
        channels {
            #[input] question: String,
            #[output] answer: String,
            tries: u32,
        }
        nodes { reply }
        edges { START -> reply -> END; }
    }
}

fn main() {}
