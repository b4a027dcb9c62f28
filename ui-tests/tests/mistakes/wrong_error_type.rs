//! An `Err` that is not an error.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
fn reply() -> Result<String, u32> {
    Err(1)
}

graph! {
    Flow {
        channels {
            #[input] question: String,
            #[output] answer: String,
        }
        nodes { reply }
        edges { START -> reply -> END; }
    }
}

fn main() {}
