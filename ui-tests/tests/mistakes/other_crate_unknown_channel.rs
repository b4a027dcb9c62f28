//! A node of another crate reads a channel that this graph lacks.

use pregel_runtime::prelude::*;
use pregel_ui_tests::reply;

graph! {
    Flow {
        channels {
            #[input] questions: String,
            #[output] answer: String,
        }
        nodes { reply }
        edges { START -> reply -> END; }
    }
}

fn main() {}
