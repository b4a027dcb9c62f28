//! A node of another crate needs an input that is optional here.

use pregel_runtime::prelude::*;
use pregel_ui_tests::reply;

graph! {
    Flow {
        channels {
            #[input(optional)] question: String,
            #[output] answer: String,
        }
        nodes { reply }
        edges { START -> reply -> END; }
    }
}

fn main() {}
