//! An input with the name of the result.

use pregel_runtime::prelude::*;

#[entrypoint]
fn tally(output: u32) -> u32 {
    output
}

fn main() {
    let _ = Tally::new().invoke(TallyInput { output: 1 });
}
