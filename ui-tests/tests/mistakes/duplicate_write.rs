//! One channel twice in `write`.

use pregel_runtime::prelude::*;

#[node(write = "answer, answer")]
fn reply() -> (String, String) {
    (String::new(), String::new())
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

fn main() {
    let output = Flow::new().invoke(FlowInput { question: "why".into() }).unwrap().finished().unwrap();
    let _: String = output.answer;
}
