//! A stored channel whose type lacks serde.

use pregel_runtime::prelude::*;

#[derive(Clone)]
struct Socket;

#[node(write = "socket")]
fn connect() -> Socket {
    Socket
}

graph! {
    Flow {
        channels { #[output] socket: Socket }
        nodes { connect }
        edges { START -> connect; }
    }
}

fn main() {}
