//! A node in `route`.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
fn reply(question: &str) -> String {
    question.to_owned()
}

#[node(goto = "reply")]
fn pick() -> Goto {
    Goto::reply
}

graph! {
    Flow {
        channels {
            #[input] question: String,
            #[output] answer: String,
        }
        nodes { reply }
        edges { START -> route(pick); }
    }
}

fn main() {}
