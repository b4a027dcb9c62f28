//! A failure that is no error.

use pregel_runtime::prelude::*;

struct Bounce;

#[task]
fn send(_to: u8) -> Result<u8, Bounce> {
    Err(Bounce)
}

fn main() {
    let _ = send::call(&Ctx::detached(), 1).wait();
}
