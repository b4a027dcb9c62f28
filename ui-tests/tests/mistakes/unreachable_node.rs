//! Nothing leads to a node.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
fn reply(question: &str) -> String {
    question.to_owned()
}

#[node]
fn audit() {}

#[node]
fn archive() {}

graph! {
    Flow {
        channels {
            #[input] question: String,
            #[output] answer: String,
        }
        nodes { reply, audit, archive }
        edges {
            START -> reply -> END;
            audit -> archive;
        }
    }
}

fn main() {}
