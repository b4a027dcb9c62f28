//! Each hazard is accepted where it is allowed by name.

use pregel_runtime::prelude::*;

#[node(write = "log")]
fn first() -> Vec<String> {
    vec!["first".into()]
}

#[node(write = "log", goto = "END")]
fn second() -> (Vec<String>, Goto) {
    (vec!["second".into()], Goto::END)
}

#[node(write = "log")]
fn notify() -> Vec<String> {
    vec!["notify".into()]
}

#[node]
fn repair(_note: &str) {}

graph! {
    /// The graph.
    pub Flow {
        channels {
            #[output] #[reduce(append)] log: Vec<String>,
            #[allow(never_written)] note: String,
        }
        nodes {
            first,
            #[allow(goto_and_edges)] second,
            #[allow(runs_twice)] notify,
            #[allow(unreachable)] repair,
        }
        edges {
            START -> first -> [second, notify];
            second -> notify;
        }
    }
}

#[test]
fn runs_as_wired() -> Result<(), pregel_runtime::Error> {
    assert_eq!(Flow::new().invoke(FlowInput {})?.finished()?.log, ["first", "notify", "second", "notify"]);
    Ok(())
}
