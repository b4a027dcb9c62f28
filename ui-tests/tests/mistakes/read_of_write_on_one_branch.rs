//! Only one branch writes what the merge reads.

use pregel_runtime::prelude::*;

#[router(goto = "compose, reply")]
fn pick() -> Goto {
    Goto::reply
}

#[node(write = "draft")]
fn compose() -> String {
    String::new()
}

#[node(write = "answer")]
fn reply(draft: &str) -> String {
    draft.to_owned()
}

graph! {
    Flow {
        channels {
            draft: String,
            #[output] answer: String,
        }
        nodes { compose, reply }
        edges {
            START -> route(pick);
            compose -> reply;
        }
    }
}

fn main() {}
