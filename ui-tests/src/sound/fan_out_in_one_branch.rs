//! One branch of a router fans out and joins, and the other goes straight on.

use pregel_runtime::prelude::*;

#[router(goto = "split, reply")]
fn pick(hard: bool) -> Goto {
    if hard { Goto::split } else { Goto::reply }
}

#[node]
fn split() {}

#[node(write = "log")]
fn orders() -> Vec<String> {
    vec!["orders".into()]
}

#[node(write = "log")]
fn policy() -> Vec<String> {
    vec!["policy".into()]
}

#[node(write = "log")]
fn reply() -> Vec<String> {
    vec!["reply".into()]
}

graph! {
    /// The graph.
    pub Flow {
        channels {
            #[input] hard: bool,
            #[output] #[reduce(append)] log: Vec<String>,
        }
        nodes { split, orders, policy, reply }
        edges {
            START -> route(pick);
            split -> [orders, policy] -> reply -> END;
        }
    }
}

#[test]
fn replies_once() -> Result<(), pregel_runtime::Error> {
    assert_eq!(Flow::new().invoke(FlowInput { hard: true })?.finished()?.log, ["orders", "policy", "reply"]);
    assert_eq!(Flow::new().invoke(FlowInput { hard: false })?.finished()?.log, ["reply"]);
    Ok(())
}
