//! A router may pick both writers.

use pregel_runtime::prelude::*;

#[router(goto = "orders, policy")]
fn pick() -> Vec<Goto> {
    vec![Goto::orders]
}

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
        edges { START -> route(pick); }
    }
}

fn main() {}
