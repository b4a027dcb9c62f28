//! Fewer values than `write` names.

use pregel_runtime::prelude::*;

#[node(write = "answer, tries, done")]
fn reply() -> (String, u32) {
    (String::new(), 1)
}

graph! {
    Flow {
        channels {
            #[input] question: String,
            #[output] answer: String,
            tries: u32,
            done: bool,
        }
        nodes { reply }
        edges { START -> reply -> END; }
    }
}

fn main() {}
