//! A graph of another crate gives a shared channel another type.

use pregel_runtime::prelude::*;
use pregel_ui_tests::Answering;

graph! {
    Flow {
        channels {
            #[input] question: u32,
            #[output] answer: String,
        }
        nodes { inner: Answering }
        edges { START -> inner; }
    }
}

fn main() {}
