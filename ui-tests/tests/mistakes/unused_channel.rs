//! A channel that nothing uses.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
fn reply(question: &str) -> String {
    question.to_owned()
}

graph! {
    Flow {
        channels {
            #[input] question: String,
            #[output] answer: String,
            spare: u32,
        }
        nodes { reply }
        edges { START -> reply -> END; }
    }
}

fn main() {
    let output = Flow::new().invoke(FlowInput { question: "why".into() }).unwrap().finished().unwrap();
    let _: String = output.answer;
}
