//! One function per rule. Each gives its first finding.

pub(super) mod channels;
pub(super) mod nodes;
pub(super) mod steps;
pub(super) mod subgraphs;

use crate::wiring::{Message, NodeId, START, Wiring};

/// A node's name as it is written in `edges`.
const fn label<'w>(wiring: &Wiring<'w>, id: NodeId) -> &'w str {
    if id == START { "START" } else { wiring.nodes[id].name }
}

/// A message that opens with a name.
const fn about(name: &str) -> Message {
    Message::new().name(name)
}
