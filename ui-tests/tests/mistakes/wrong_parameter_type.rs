//! A parameter that does not fit its channel.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
fn reply(question: u32) -> String {
    question.to_string()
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
