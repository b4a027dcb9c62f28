//! A topic that is not a `Vec`.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
fn reply(question: &str) -> String {
    question.to_owned()
}

graph! {
    Flow {
        channels {
            #[input] question: String,
            #[output] #[topic] answer: String,
        }
        nodes { reply }
        edges { START -> reply -> END; }
    }
}

fn main() {}
