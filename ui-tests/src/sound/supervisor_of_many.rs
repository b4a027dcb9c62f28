//! A supervisor picks any of a dozen workers at once: 4,096 combinations.

use pregel_runtime::prelude::*;

#[node(goto = "w0, w1, w2, w3, w4, w5, w6, w7, w8, w9, w10, w11")]
fn supervisor(wide: bool) -> Vec<Goto> {
    if wide { vec![Goto::w0, Goto::w5, Goto::w11] } else { vec![Goto::w3] }
}

#[node(write = "done")]
fn work() -> u32 {
    1
}

#[node(write = "report")]
fn review(done: u32) -> String {
    format!("{done} done")
}

graph! {
    /// The graph.
    pub Flow {
        channels {
            #[input] wide: bool,
            #[reduce(add)] done: u32,
            #[output] report: String,
        }
        nodes {
            supervisor, review,
            w0 = work, w1 = work, w2 = work, w3 = work, w4 = work, w5 = work,
            w6 = work, w7 = work, w8 = work, w9 = work, w10 = work, w11 = work,
        }
        edges {
            START -> supervisor;
            w0 -> review;
            w1 -> review;
            w2 -> review;
            w3 -> review;
            w4 -> review;
            w5 -> review;
            w6 -> review;
            w7 -> review;
            w8 -> review;
            w9 -> review;
            w10 -> review;
            w11 -> review;
        }
    }
}

#[test]
fn reviews_once() -> Result<(), pregel_runtime::Error> {
    assert_eq!(Flow::new().invoke(FlowInput { wide: true })?.finished()?.report, "3 done");
    assert_eq!(Flow::new().invoke(FlowInput { wide: false })?.finished()?.report, "1 done");
    Ok(())
}
