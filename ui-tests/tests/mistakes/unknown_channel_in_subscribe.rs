//! A typo in `subscribe`.

use pregel_runtime::prelude::*;

#[node(subscribe = "qestion", write = "answer")]
fn reply() -> String {
    String::new()
}

graph! {
    Flow {
        channels {
            #[input] question: String,
            #[output] answer: String,
        }
        nodes { reply }
    }
}

fn main() {
    let output = Flow::new().invoke(FlowInput { question: "why".into() }).unwrap().finished().unwrap();
    let _: String = output.answer;
}
