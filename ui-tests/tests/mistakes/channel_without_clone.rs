//! A channel whose type cannot be cloned.

use pregel_runtime::prelude::*;

struct Socket;

#[node(write = "socket")]
fn connect() -> Socket {
    Socket
}

graph! {
    Flow {
        channels { #[untracked] #[output] socket: Socket }
        nodes { connect }
        edges { START -> connect; }
    }
}

fn main() {}
