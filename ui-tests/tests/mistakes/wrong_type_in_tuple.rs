//! One of several values does not fit its channel.

use pregel_runtime::prelude::*;

#[node(write = "answer, tries")]
fn reply() -> (String, bool) {
    (String::new(), true)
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
