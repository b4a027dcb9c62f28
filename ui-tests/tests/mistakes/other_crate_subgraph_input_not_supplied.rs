//! A graph of another crate needs an input that this one lacks.

use pregel_runtime::prelude::*;
use pregel_ui_tests::Answering;

graph! {
    Flow {
        channels { #[output] answer: String }
        nodes { inner: Answering }
        edges { START -> inner; }
    }
}

fn main() {}
