//! A barrier waits for writers at different depths, and its subscriber reads what each wrote.

use pregel_runtime::prelude::*;

#[node(subscribe = "seed", write = "left, ready")]
fn near(seed: u32) -> (u32, String) {
    (seed + 1, "near".into())
}

#[node(subscribe = "left", write = "right, ready")]
fn far(left: u32) -> (u32, String) {
    (left * 10, "far".into())
}

#[node(subscribe = "ready", write = "sum")]
fn add(left: u32, right: u32) -> u32 {
    left + right
}

graph! {
    /// The graph.
    pub Flow {
        channels {
            #[input] seed: u32,
            left: u32,
            right: u32,
            #[barrier("near", "far")] ready: String,
            #[output] sum: u32,
        }
        nodes { near, far, add }
    }
}

#[test]
fn runs_after_both() -> Result<(), pregel_runtime::Error> {
    assert_eq!(Flow::new().invoke(FlowInput { seed: 1 })?.finished()?.sum, 22);
    Ok(())
}
