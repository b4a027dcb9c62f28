//! A picture of a wiring table, as Mermaid text or as LangGraph's JSON.

mod json;
mod mermaid;
mod sketch;

use super::Wiring;
use sketch::Sketch;

/// A graph's nodes, and what can start each. [`Graph::diagram`](crate::Graph::diagram) gives one.
///
/// ```
/// # use pregel_runtime::prelude::*;
/// # #[node(subscribe = "a", write = "b")]
/// # fn double(a: &str) -> String { a.repeat(2) }
/// # graph! { Doubler { channels { #[input] a: String, #[output] b: String } nodes { double } } }
/// let diagram = Doubler::new().diagram();
/// assert!(diagram.mermaid().starts_with("flowchart TD"));
/// assert_eq!(diagram.json()["edges"][0]["target"], "double");
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Diagram<'a> {
    wiring: &'a Wiring<'a>,
    depth: usize,
}

impl<'a> Diagram<'a> {
    /// The diagram of this table, in which a subgraph is one node.
    pub fn new(wiring: &'a Wiring<'a>) -> Self {
        Diagram { wiring, depth: 0 }
    }

    /// Shows the nodes inside subgraphs, at every depth.
    pub fn expanded(self) -> Self {
        self.expanded_to(usize::MAX)
    }

    /// Shows the nodes inside subgraphs down to this depth, like LangGraph's `xray`.
    pub fn expanded_to(self, depth: usize) -> Self {
        Diagram { depth, ..self }
    }

    /// A Mermaid flowchart. A dotted arrow is not always taken, and a thick one is part of a join.
    #[must_use]
    pub fn mermaid(&self) -> String {
        mermaid::Flowchart(&Sketch::new(self.wiring, self.depth)).to_string()
    }

    /// `{nodes, edges}` in the shape of LangGraph's `get_graph().to_json()`. A node of an expanded subgraph has the
    /// id `subgraph:node`.
    #[must_use]
    pub fn json(&self) -> serde_json::Value {
        json::of(&Sketch::new(self.wiring, self.depth))
    }
}
