//! A deferred node follows whichever branches ran, however long they are.

use pregel_runtime::prelude::*;

#[router(goto = "orders, policy")]
fn pick(both: bool) -> Vec<Goto> {
    if both { vec![Goto::orders, Goto::policy] } else { vec![Goto::orders] }
}

#[node(write = "log")]
fn orders() -> Vec<String> {
    vec!["orders".into()]
}

#[node(write = "log")]
fn policy() -> Vec<String> {
    vec!["policy".into()]
}

#[node(write = "log")]
fn approve() -> Vec<String> {
    vec!["approve".into()]
}

#[node(write = "log")]
fn pay() -> Vec<String> {
    vec!["pay".into()]
}

graph! {
    /// The graph.
    pub Flow {
        channels {
            #[input] both: bool,
            #[output] #[reduce(append)] log: Vec<String>,
        }
        nodes {
            orders, policy, approve,
            #[defer] pay,
        }
        edges {
            START -> route(pick);
            orders -> pay;
            policy -> approve -> pay;
        }
    }
}

#[test]
fn pays_once() -> Result<(), pregel_runtime::Error> {
    assert_eq!(Flow::new().invoke(FlowInput { both: true })?.finished()?.log, ["orders", "policy", "approve", "pay"]);
    assert_eq!(Flow::new().invoke(FlowInput { both: false })?.finished()?.log, ["orders", "pay"]);
    Ok(())
}
