//! A default of another type.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
fn reply(question: &str) -> String {
    question.to_owned()
}

graph! {
    Flow {
        channels {
            #[input] question: String,
            #[output] answer: String = 0,
        }
        nodes { reply }
        edges { START -> reply -> END; }
    }
}

fn main() {}
