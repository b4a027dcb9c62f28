//! A blocking wait with an async context.

use pregel_runtime::prelude::*;

#[task]
fn send(_to: u8) {}

fn main() {
    let _ = send::call(&AsyncCtx::detached(), 1).wait();
}
