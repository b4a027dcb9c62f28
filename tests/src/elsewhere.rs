//! A node and a graph for tests to use from another crate.

use pregel_runtime::prelude::*;

/// Writes `text` in capitals.
#[node(subscribe = "text", write = "loud")]
pub fn shout(text: &str) -> String {
    text.to_uppercase()
}

graph! {
    /// Shouts.
    pub Shouter {
        channels { #[input] text: String, #[output] loud: String }
        nodes { shout }
    }
}
