//! A previous result of another type than what is saved.

use pregel_runtime::prelude::*;

#[entrypoint]
fn tally(n: u32, #[previous] _sum: Option<String>) -> u32 {
    n
}

fn main() {
    let _ = Tally::new().invoke(TallyInput { n: 1 });
}
