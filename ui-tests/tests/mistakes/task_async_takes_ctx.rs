//! An async task that takes the blocking context.

use pregel_runtime::prelude::*;

#[task]
async fn send(_to: u8, _ctx: &Ctx) {}

fn main() {
    let _ = send::call(&AsyncCtx::detached(), 1);
}
