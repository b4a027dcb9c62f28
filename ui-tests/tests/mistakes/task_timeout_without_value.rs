//! A timeout with no duration.

use pregel_runtime::prelude::*;

#[task(timeout)]
fn send(_to: u8) {}

fn main() {
    let _ = send::call(&Ctx::detached(), 1).wait();
}
