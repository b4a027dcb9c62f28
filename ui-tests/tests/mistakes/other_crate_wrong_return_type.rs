//! A node of another crate writes another type.

use pregel_runtime::prelude::*;
use pregel_ui_tests::reply;

graph! {
    Flow {
        channels {
            #[input] question: String,
            #[output] answer: u32,
        }
        nodes { reply }
        edges { START -> reply -> END; }
    }
}

fn main() {}
