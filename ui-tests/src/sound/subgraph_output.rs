//! A parent counts on a subgraph's required output, so a subgraph that ends without it fails.

use pregel_runtime::prelude::*;

#[node(write = "number")]
fn parse(text: &str) -> Option<u32> {
    text.parse().ok()
}

graph! {
    /// Finds a number, it says.
    pub Parsing {
        channels {
            #[input] text: String,
            #[output] number: u32,
        }
        nodes { parse }
        edges { START -> parse; }
    }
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
        nodes { parsing: Parsing, double }
        edges { START -> parsing -> double; }
    }
}

#[test]
fn the_subgraph_is_blamed_and_not_the_reader() -> Result<(), pregel_runtime::Error> {
    assert_eq!(Flow::new().invoke(FlowInput { text: "4".into() })?.finished()?.doubled, 8);
    let error = Flow::new().invoke(FlowInput { text: "four".into() }).unwrap_err();
    assert!(error.to_string().contains("graph `Parsing` ended with output `number` empty"), "{error}");
    Ok(())
}
