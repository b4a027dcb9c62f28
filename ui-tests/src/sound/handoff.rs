//! A subgraph hands over to one of two nodes of its parent, which write the same plain channel.

use pregel_runtime::prelude::*;

#[node(parent(goto = "billing, support"))]
fn choose(question: &str) -> Goto {
    if question.contains("bill") { Goto::parent_billing } else { Goto::parent_support }
}

graph! {
    /// Decides who answers.
    pub Triage {
        channels { #[input] question: String }
        nodes { choose }
        edges { START -> choose; }
    }
}

#[node(write = "answer")]
fn billing() -> String {
    "paid".into()
}

#[node(write = "answer")]
fn support() -> String {
    "fixed".into()
}

graph! {
    /// The graph.
    pub Flow {
        channels {
            #[input] question: String,
            #[output] answer: String,
        }
        nodes { triage: Triage, billing, support }
        edges { START -> triage; }
    }
}

#[test]
fn one_of_them_answers() -> Result<(), pregel_runtime::Error> {
    assert_eq!(Flow::new().invoke(FlowInput { question: "my bill".into() })?.finished()?.answer, "paid");
    assert_eq!(Flow::new().invoke(FlowInput { question: "my phone".into() })?.finished()?.answer, "fixed");
    Ok(())
}
