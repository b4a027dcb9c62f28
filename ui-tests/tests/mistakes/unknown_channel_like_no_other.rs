//! A parameter that resembles no channel.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
fn reply(_weather: &str) -> String {
    String::new()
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
