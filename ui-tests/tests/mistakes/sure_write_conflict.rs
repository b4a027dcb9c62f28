//! Two branches of a fan-out write one plain channel.

use pregel_runtime::prelude::*;

#[node(write = "answer")]
fn orders() -> String {
    String::new()
}

#[node(write = "answer")]
fn policy() -> String {
    String::new()
}

graph! {
    Flow {
        channels { #[output] answer: String }
        nodes { orders, policy }
        edges { START -> [orders, policy]; }
    }
}

fn main() {}
