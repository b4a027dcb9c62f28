//! A `goto` with no `Goto` returned.

use pregel_runtime::prelude::*;

#[node(write = "answer", goto = "END")]
fn reply() -> String {
    String::new()
}

graph! {
    Flow {
        channels {
            #[input] question: String,
            #[output] answer: String,
        }
        nodes { reply }
        edges { START -> reply; }
    }
}

fn main() {}
