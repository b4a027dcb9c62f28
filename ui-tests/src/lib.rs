//! Graphs that must compile, and nodes for the mistakes that are made from another crate.

#![warn(clippy::pedantic)]

pub mod sound;

use pregel_runtime::prelude::*;

/// Echoes the question.
#[node(write = "answer")]
#[must_use]
pub fn reply(question: &str) -> String {
    question.to_owned()
}

/// Asks again until there is an answer.
#[router(goto = "reply, END")]
#[must_use]
pub fn again(answer: &str) -> Goto {
    if answer.is_empty() { Goto::reply } else { Goto::END }
}

graph! {
    /// Answers a question.
    pub Answering {
        channels {
            #[input] question: String,
            #[output] answer: String,
        }
        nodes { reply }
        edges { START -> reply -> route(again); }
    }
}
