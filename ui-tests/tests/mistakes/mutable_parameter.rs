//! A parameter that would change its channel in place.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
fn reply(question: &mut String) -> String {
    question.clone()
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
