//! A node runs before the writer of what it reads.

use pregel_runtime::prelude::*;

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
        edges { START -> reply -> compose; }
    }
}

fn main() {}
