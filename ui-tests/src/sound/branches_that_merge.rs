//! Exclusive branches of different length write one channel, and merge.

use pregel_runtime::prelude::*;

#[router(goto = "quick, search")]
fn pick(hard: bool) -> Goto {
    if hard { Goto::search } else { Goto::quick }
}

#[node(write = "draft")]
fn quick() -> String {
    "guess".into()
}

#[node(write = "facts")]
fn search() -> String {
    "facts".into()
}

#[node(write = "draft")]
fn study(facts: &str) -> String {
    format!("from {facts}")
}

#[node(write = "answer")]
fn reply(draft: &str) -> String {
    format!("{draft}.")
}

graph! {
    /// The graph.
    pub Flow {
        channels {
            #[input] hard: bool,
            facts: String,
            draft: String,
            #[output] answer: String,
        }
        nodes { quick, search, study, reply }
        edges {
            START -> route(pick);
            quick -> reply;
            search -> study -> reply -> END;
        }
    }
}

#[test]
fn replies_after_either() -> Result<(), pregel_runtime::Error> {
    assert_eq!(Flow::new().invoke(FlowInput { hard: true })?.finished()?.answer, "from facts.");
    assert_eq!(Flow::new().invoke(FlowInput { hard: false })?.finished()?.answer, "guess.");
    Ok(())
}
