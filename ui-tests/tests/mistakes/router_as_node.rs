//! A router in `nodes`.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
fn reply(question: &str) -> String {
    question.to_owned()
}

#[router(goto = "reply")]
fn pick() -> Goto {
    Goto::reply
}

graph! {
    Flow {
        channels {
            #[input] question: String,
            #[output] answer: String,
        }
        nodes { pick, reply }
        edges { START -> pick; }
    }
}

fn main() {}
