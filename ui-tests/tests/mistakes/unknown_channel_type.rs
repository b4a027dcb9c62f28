//! A typo in the type of a channel.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
fn reply(question: &str) -> String {
    question.to_owned()
}

graph! {
    Flow {
        channels {
            #[input] question: String,
            #[output] answer: Verdcit,
        }
        nodes { reply }
        edges { START -> reply -> END; }
    }
}

fn main() {}
