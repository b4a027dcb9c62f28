//! One task per item, and one reduce step.

use pregel_runtime::prelude::*;

#[node(write = "squares")]
fn square(#[payload] number: u32) -> Vec<u32> {
    vec![number * number]
}

#[node(write = "sum")]
fn total(squares: &[u32]) -> u32 {
    squares.iter().sum()
}

graph! {
    /// The graph.
    pub Flow {
        channels {
            #[input] numbers: Vec<u32>,
            #[reduce(append)] squares: Vec<u32>,
            #[output] sum: u32,
        }
        nodes { square, total }
        edges { START -> each(square in numbers) -> total -> END; }
    }
}

#[test]
fn reduces_once_for_any_number_of_items() -> Result<(), pregel_runtime::Error> {
    assert_eq!(Flow::new().invoke(FlowInput { numbers: vec![1, 2, 3] })?.finished()?.sum, 14);
    assert_eq!(Flow::new().invoke(FlowInput { numbers: vec![] })?.finished()?.sum, 0);
    Ok(())
}
