//! A node of another crate reads another type.

use pregel_runtime::prelude::*;
use pregel_ui_tests::reply;

graph! {
    Flow {
        channels {
            #[input] question: u32,
            #[output] answer: String,
        }
        nodes { reply }
        edges { START -> reply -> END; }
    }
}

fn main() {}
