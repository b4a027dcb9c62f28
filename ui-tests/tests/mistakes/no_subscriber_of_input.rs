//! Without edges, no node subscribes to an input.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
fn reply(question: &str) -> String {
    question.to_owned()
}

graph! {
    Flow {
        channels {
            #[input] question: String,
            #[output] answer: String,
        }
        nodes { reply }
    }
}

fn main() {}
