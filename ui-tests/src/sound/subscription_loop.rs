//! A node feeds itself until it skips its write, and another watches.

use pregel_runtime::prelude::*;

#[node(subscribe = "count", write = "count")]
fn increment(count: u32) -> Option<u32> {
    (count < 3).then_some(count + 1)
}

#[node(subscribe = "count", write = "seen")]
fn watch(count: u32) -> Vec<u32> {
    vec![count]
}

graph! {
    /// The graph.
    pub Flow {
        channels {
            #[input] count: u32,
            #[output] #[reduce(append)] seen: Vec<u32>,
        }
        nodes { increment, watch }
    }
}

#[test]
fn watches_every_value() -> Result<(), pregel_runtime::Error> {
    assert_eq!(Flow::new().invoke(FlowInput { count: 1 })?.finished()?.seen, [1, 2, 3]);
    Ok(())
}
