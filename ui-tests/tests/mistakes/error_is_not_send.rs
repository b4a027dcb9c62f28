//! A `Box<dyn Error>`, which cannot leave its thread.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
fn reply() -> Result<String, Box<dyn std::error::Error>> {
    Ok(String::new())
}

graph! {
    Flow {
        channels { #[output] answer: String }
        nodes { reply }
        edges { START -> reply; }
    }
}

fn main() {}
