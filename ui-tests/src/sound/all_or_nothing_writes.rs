//! A node writes two channels or neither, so a subscriber of one can read the other.

use pregel_runtime::prelude::*;

#[node(subscribe = "line", write = "key, value")]
fn parse(line: &str) -> Option<(String, String)> {
    line.split_once('=').map(|(key, value)| (key.into(), value.into()))
}

#[node(subscribe = "key", write = "swapped")]
fn swap(key: &str, value: &str) -> String {
    format!("{value}={key}")
}

graph! {
    /// The graph.
    pub Flow {
        channels {
            #[input] line: String,
            key: String,
            value: String,
            #[output(optional)] swapped: String,
        }
        nodes { parse, swap }
    }
}

#[test]
fn reads_both() -> Result<(), pregel_runtime::Error> {
    assert_eq!(Flow::new().invoke(FlowInput { line: "a=b".into() })?.finished()?.swapped.as_deref(), Some("b=a"));
    assert_eq!(Flow::new().invoke(FlowInput { line: "a".into() })?.finished()?.swapped, None);
    Ok(())
}
