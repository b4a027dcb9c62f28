//! One branch loops while another runs straight, and a join waits for both.

use pregel_runtime::prelude::*;

#[node(write = "tries")]
fn attempt(tries: u32) -> u32 {
    tries + 1
}

#[router(goto = "attempt, accept")]
fn check(tries: u32, needed: u32) -> Goto {
    if tries < needed { Goto::attempt } else { Goto::accept }
}

#[node]
fn accept() {}

#[node(write = "report")]
fn outline() -> String {
    "tries: ".into()
}

#[node(write = "report")]
fn finish(report: &str, tries: u32) -> String {
    format!("{report}{tries}")
}

graph! {
    /// The graph.
    pub Flow {
        channels {
            #[input] needed: u32,
            tries: u32 = 0,
            #[output] report: String,
        }
        nodes { attempt, accept, outline, finish }
        edges {
            START -> [attempt, outline];
            attempt -> route(check);
            [accept, outline] -> finish;
        }
    }
}

#[test]
fn waits_for_the_loop() -> Result<(), pregel_runtime::Error> {
    assert_eq!(Flow::new().invoke(FlowInput { needed: 3 })?.finished()?.report, "tries: 3");
    Ok(())
}
