//! A supervisor hands work to one worker at a time, and both write the same plain channel.

use pregel_runtime::prelude::*;

#[node(write = "turn", goto = "researcher, writer, END")]
fn supervisor(turn: usize) -> (usize, Goto) {
    (turn + 1, [Goto::researcher, Goto::writer].into_iter().nth(turn).unwrap_or(Goto::END))
}

#[node(write = "work")]
fn researcher(task: &str) -> String {
    format!("facts on {task}")
}

#[node(write = "work")]
fn writer(work: Option<&str>) -> String {
    format!("essay from {}", work.unwrap_or("nothing"))
}

graph! {
    /// The graph.
    pub Flow {
        channels {
            #[input] task: String,
            turn: usize = 0,
            #[output] work: String,
        }
        nodes { supervisor, researcher, writer }
        edges {
            START -> supervisor;
            researcher -> supervisor;
            writer -> supervisor;
        }
    }
}

#[test]
fn takes_turns() -> Result<(), pregel_runtime::Error> {
    assert_eq!(Flow::new().invoke(FlowInput { task: "owls".into() })?.finished()?.work, "essay from facts on owls");
    Ok(())
}
