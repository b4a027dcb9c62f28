//! An error handler stands in for a source of a join.

use pregel_runtime::prelude::*;

#[node]
fn orders() {}

#[node]
fn policy() {}

#[node]
fn reply() {}

#[node]
fn recover() {}

graph! {
    Flow {
        channels {}
        nodes {
            orders,
            #[on_error(recover)] policy,
            reply,
        }
        edges { START -> [orders, policy] -> reply; }
    }
}

fn main() {}
