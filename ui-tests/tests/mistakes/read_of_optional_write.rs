//! The writer may skip its write.

use pregel_runtime::prelude::*;

#[node(write = "draft")]
fn compose() -> Option<String> {
    None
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
        edges { START -> compose -> reply; }
    }
}

fn main() {}
