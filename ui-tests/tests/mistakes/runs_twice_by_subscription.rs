//! A node subscribes to a channel and to what is made from it.

use pregel_runtime::prelude::*;

#[node(subscribe = "question", write = "draft")]
fn compose() -> String {
    String::new()
}

#[node(subscribe = "question, draft")]
fn reply() {}

graph! {
    Flow {
        channels {
            #[input] question: String,
            draft: String,
        }
        nodes { compose, reply }
    }
}

fn main() {}
