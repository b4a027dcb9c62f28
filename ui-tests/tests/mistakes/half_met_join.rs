//! A router picks one source of a join.

use pregel_runtime::prelude::*;

#[router(goto = "orders, policy")]
fn pick() -> Goto {
    Goto::orders
}

#[node]
fn orders() {}

#[node]
fn policy() {}

#[node]
fn reply() {}

graph! {
    Flow {
        channels {}
        nodes { orders, policy, reply }
        edges {
            START -> route(pick);
            [orders, policy] -> reply;
        }
    }
}

fn main() {}
