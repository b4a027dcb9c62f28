//! `Overwrite` where there is no reducer.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
fn reply() -> Overwrite<String> {
    Overwrite(String::new())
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
