//! Two edges, not a join, bring uneven branches together.

use pregel_runtime::prelude::*;

#[node]
fn orders() {}

#[node]
fn policy() {}

#[node]
fn approve() {}

#[node]
fn pay() {}

graph! {
    Flow {
        channels {}
        nodes { orders, policy, approve, pay }
        edges {
            START -> [orders, policy];
            orders -> pay;
            policy -> approve -> pay;
        }
    }
}

fn main() {}
