//! An async node that holds an `Rc` across an await.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
async fn reply(question: &str) -> String {
    let shared = std::rc::Rc::new(question);
    std::future::ready(()).await;
    shared.to_string()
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
