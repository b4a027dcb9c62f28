//! A handler writes what its node would have, and goes on to the same place.

use pregel_runtime::prelude::*;

#[node(write = "number")]
fn parse(text: &str) -> Result<u32, std::num::ParseIntError> {
    text.parse()
}

#[node(write = "number", goto = "double")]
fn assume_one() -> (u32, Goto) {
    (1, Goto::double)
}

#[node(write = "doubled")]
fn double(number: u32) -> u32 {
    number * 2
}

graph! {
    /// The graph.
    pub Flow {
        channels {
            #[input] text: String,
            number: u32,
            #[output] doubled: u32,
        }
        nodes {
            #[on_error(assume_one)] parse,
            double,
        }
        edges { START -> parse -> double; }
    }
}

#[test]
fn goes_on_either_way() -> Result<(), pregel_runtime::Error> {
    assert_eq!(Flow::new().invoke(FlowInput { text: "4".into() })?.finished()?.doubled, 8);
    assert_eq!(Flow::new().invoke(FlowInput { text: "four".into() })?.finished()?.doubled, 2);
    Ok(())
}
