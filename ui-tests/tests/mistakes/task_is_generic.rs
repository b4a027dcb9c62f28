//! A generic task.

use pregel_runtime::prelude::*;

#[task]
fn send<T>(_to: T) {}

fn main() {
    let _ = send::call(&Ctx::detached(), 1).wait();
}
