//! Each round fans out along paths of different length, and joins.

use pregel_runtime::prelude::*;

#[node(write = "round")]
fn begin(round: u32) -> u32 {
    round + 1
}

#[node(write = "left")]
fn short(round: u32) -> u32 {
    round
}

#[node(write = "right")]
fn long(round: u32) -> u32 {
    round * 10
}

#[node(write = "right")]
fn longer(right: u32) -> u32 {
    right * 10
}

#[node(write = "sum")]
fn merge(left: u32, right: u32) -> u32 {
    left + right
}

#[router(goto = "begin, END")]
fn again(round: u32, rounds: u32) -> Goto {
    if round < rounds { Goto::begin } else { Goto::END }
}

graph! {
    /// The graph.
    pub Flow {
        channels {
            #[input] rounds: u32,
            round: u32 = 0,
            left: u32,
            right: u32,
            #[output] #[reduce(add)] sum: u32,
        }
        nodes { begin, short, long, longer, merge }
        edges {
            START -> begin -> [short, long];
            long -> longer;
            [short, longer] -> merge -> route(again);
        }
    }
}

#[test]
fn joins_in_every_round() -> Result<(), pregel_runtime::Error> {
    assert_eq!(Flow::new().invoke(FlowInput { rounds: 2 })?.finished()?.sum, 303);
    Ok(())
}
