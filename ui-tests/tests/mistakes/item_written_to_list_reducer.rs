//! One item where the reducer takes a list.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
fn reply(question: &str) -> String {
    question.to_owned()
}

graph! {
    Flow {
        channels {
            #[input] question: String,
            #[output] #[reduce(append)] answer: Vec<String>,
        }
        nodes { reply }
        edges { START -> reply -> END; }
    }
}

fn main() {}
