//! A router of another crate names a node that this graph lacks.

use pregel_runtime::prelude::*;
use pregel_ui_tests::{again, reply};

graph! {
    Flow {
        channels {
            #[input] question: String,
            #[output] answer: String,
        }
        nodes { replay = reply }
        edges { START -> replay -> route(again); }
    }
}

fn main() {}
