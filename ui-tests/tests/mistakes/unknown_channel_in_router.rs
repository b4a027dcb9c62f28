//! A typo in a parameter of a router.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
fn reply(question: &str) -> String {
    question.to_owned()
}

#[router(goto = "reply, END")]
fn again(_answr: &str) -> Goto {
    Goto::END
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
