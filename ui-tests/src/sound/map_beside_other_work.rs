//! A join waits for a map, which may be empty, and for a plain node.

use pregel_runtime::prelude::*;

#[node(write = "squares")]
fn square(#[payload] number: u32) -> Vec<u32> {
    vec![number * number]
}

#[node(write = "base")]
fn fetch() -> u32 {
    100
}

#[node(write = "sum")]
fn total(squares: &[u32], base: u32) -> u32 {
    base + squares.iter().sum::<u32>()
}

graph! {
    /// The graph.
    pub Flow {
        channels {
            #[input] numbers: Vec<u32>,
            #[reduce(append)] squares: Vec<u32>,
            #[output] sum: u32,
            base: u32,
        }
        nodes { square, fetch, total }
        edges {
            START -> each(square in numbers);
            START -> fetch;
            [square, fetch] -> total;
        }
    }
}

#[test]
fn meets_the_join_without_items() -> Result<(), pregel_runtime::Error> {
    assert_eq!(Flow::new().invoke(FlowInput { numbers: vec![2] })?.finished()?.sum, 104);
    assert_eq!(Flow::new().invoke(FlowInput { numbers: vec![] })?.finished()?.sum, 100);
    Ok(())
}
