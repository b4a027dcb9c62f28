//! A reducer for another type.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
fn reply(question: &str) -> String {
    question.to_owned()
}

fn longest(best: &mut u32, next: u32) {
    *best = next.max(*best);
}

graph! {
    Flow {
        channels {
            #[input] question: String,
            #[output] #[reduce(longest)] answer: String,
        }
        nodes { reply }
        edges { START -> reply -> END; }
    }
}

fn main() {}
