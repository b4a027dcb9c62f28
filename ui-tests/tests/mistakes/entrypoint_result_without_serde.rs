//! A result that cannot be stored.

use pregel_runtime::prelude::*;

#[derive(Clone)]
struct Sum;

#[entrypoint]
fn tally(_n: u32) -> Sum {
    Sum
}

fn main() {
    let _ = Tally::new().invoke(TallyInput { _n: 1 });
}
