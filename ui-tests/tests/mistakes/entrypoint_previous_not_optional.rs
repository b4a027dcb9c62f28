//! A previous result that the first run would lack.

use pregel_runtime::prelude::*;

#[entrypoint]
fn tally(n: u32, #[previous] sum: u32) -> u32 {
    n + sum
}

fn main() {
    let _ = Tally::new().invoke(TallyInput { n: 1 });
}
