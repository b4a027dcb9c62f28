//! A target that `goto` does not list.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
fn reply(question: &str) -> String {
    question.to_owned()
}

#[router(goto = "END")]
fn again() -> Goto {
    Goto::reply
}

graph! {
    Flow {
        channels {
            #[input] question: String,
            #[output] answer: String,
        }
        nodes { reply }
        edges { START -> reply -> route(again); }
    }
}

fn main() {}
