//! A typo in `goto`.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
fn reply(question: &str) -> String {
    question.to_owned()
}

#[node(goto = "rely")]
fn triage() -> Goto {
    Goto::rely
}

graph! {
    Flow {
        channels {
            #[input] question: String,
            #[output] answer: String,
        }
        nodes { triage, reply }
        edges { START -> triage; }
    }
}

fn main() {}
