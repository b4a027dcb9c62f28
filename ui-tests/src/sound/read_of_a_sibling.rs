//! A node reads what the sibling of its predecessor always writes.

use pregel_runtime::prelude::*;

#[node]
fn check() {}

#[node(write = "price")]
fn quote(items: u32) -> u32 {
    items * 3
}

#[node(write = "bill")]
fn charge(price: u32) -> u32 {
    price + 1
}

graph! {
    /// The graph.
    pub Flow {
        channels {
            #[input] items: u32,
            #[ephemeral] price: u32,
            #[output] bill: u32,
        }
        nodes { check, quote, charge }
        edges {
            START -> [check, quote];
            check -> charge;
        }
    }
}

#[test]
fn sees_the_write() -> Result<(), pregel_runtime::Error> {
    assert_eq!(Flow::new().invoke(FlowInput { items: 2 })?.finished()?.bill, 7);
    Ok(())
}
