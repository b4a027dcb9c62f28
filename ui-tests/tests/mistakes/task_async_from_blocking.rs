//! An async task that is called with a blocking context.

use pregel_runtime::prelude::*;

#[task]
async fn send(_to: u8) {}

fn main() {
    let _ = send::call(&Ctx::detached(), 1);
}
