//! A graph of another module is a node, under the parent's names.

use pregel_runtime::prelude::*;

#[node(write = "prompt")]
fn ask(topic: &str) -> String {
    format!("{topic}?")
}

#[node(write = "length")]
fn measure(answer: &str) -> usize {
    answer.len()
}

graph! {
    /// The graph.
    pub Flow {
        channels {
            #[input] topic: String,
            prompt: String,
            answer: String,
            #[output] length: usize,
        }
        nodes {
            ask, measure,
            inner: crate::Answering(question = prompt),
        }
        edges { START -> ask -> inner -> measure; }
    }
}

#[test]
fn reads_the_required_output() -> Result<(), pregel_runtime::Error> {
    assert_eq!(Flow::new().invoke(FlowInput { topic: "owls".into() })?.finished()?.length, 5);
    Ok(())
}
