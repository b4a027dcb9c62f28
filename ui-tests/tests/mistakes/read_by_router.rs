//! A router reads what may not be written yet.

use pregel_runtime::prelude::*;

#[router(goto = "compose, END")]
fn pick(_draft: &str) -> Goto {
    Goto::END
}

#[node]
fn triage() {}

#[node(write = "draft")]
fn compose() -> String {
    String::new()
}

graph! {
    Flow {
        channels { draft: String }
        nodes { triage, compose }
        edges { START -> triage -> route(pick); }
    }
}

fn main() {}
