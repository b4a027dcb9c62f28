//! Nothing writes a channel that is read.

use pregel_runtime::prelude::*;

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
        nodes { reply }
        edges { START -> reply -> END; }
    }
}

fn main() {}
