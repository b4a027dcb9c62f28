//! A draft is criticised and rewritten. The first draft has no critique to read.

use pregel_runtime::prelude::*;

#[node(write = "draft")]
fn generate(topic: &str, critique: Option<&str>) -> String {
    critique.unwrap_or(topic).to_owned()
}

#[node(write = "critique")]
fn reflect(draft: &str) -> String {
    format!("{draft}!")
}

#[router(goto = "reflect, END")]
fn good_enough(draft: &str) -> Goto {
    if draft.ends_with("!!") { Goto::END } else { Goto::reflect }
}

graph! {
    /// The graph.
    pub Flow {
        channels {
            #[input] topic: String,
            #[output] draft: String,
            critique: String,
        }
        nodes { generate, reflect }
        edges {
            START -> generate -> route(good_enough);
            reflect -> generate;
        }
    }
}

#[test]
fn rewrites_until_it_is_good() -> Result<(), pregel_runtime::Error> {
    assert_eq!(Flow::new().invoke(FlowInput { topic: "hi".into() })?.finished()?.draft, "hi!!");
    Ok(())
}
