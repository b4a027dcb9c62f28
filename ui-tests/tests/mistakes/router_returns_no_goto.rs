//! A router returns a name as text.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
fn reply(question: &str) -> String {
    question.to_owned()
}

#[router(goto = "reply, END")]
fn again() -> &'static str {
    "reply"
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
