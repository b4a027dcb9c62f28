//! A parameter that reads a barrier.

use pregel_runtime::prelude::*;

#[node(write = "ready")]
fn check() -> String {
    String::new()
}

#[node(subscribe = "ready")]
fn ship(_ready: &str) {}

graph! {
    Flow {
        channels { #[barrier("check")] ready: String }
        nodes { check, ship }
        edges { START -> check; }
    }
}

fn main() {}
