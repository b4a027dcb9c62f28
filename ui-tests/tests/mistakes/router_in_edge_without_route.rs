//! A router in an edge, as if it were a node.

use pregel_runtime::prelude::*;

#[node]
fn reply() {}

#[router(goto = "reply, END")]
fn again() -> Goto {
    Goto::END
}

graph! {
    Flow {
        channels {}
        nodes { reply }
        edges { START -> reply -> again; }
    }
}

fn main() {}
