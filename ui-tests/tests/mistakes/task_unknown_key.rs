//! A misspelt key on a task.

use pregel_runtime::prelude::*;

#[task(retyr)]
fn send(_to: u8) {}

fn main() {
    let _ = send::call(&Ctx::detached(), 1).wait();
}
