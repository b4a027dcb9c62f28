//! An ephemeral value is read two steps after its write.

use pregel_runtime::prelude::*;

#[node(write = "draft")]
fn compose() -> String {
    String::new()
}

#[node]
fn wait() {}

#[node(write = "answer")]
fn reply(draft: &str) -> String {
    draft.to_owned()
}

graph! {
    Flow {
        channels {
            #[ephemeral] draft: String,
            #[output] answer: String,
        }
        nodes { compose, wait, reply }
        edges { START -> compose -> wait -> reply; }
    }
}

fn main() {}
