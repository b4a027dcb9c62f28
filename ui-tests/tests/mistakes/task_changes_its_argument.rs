//! A task that would change its argument in place.

use pregel_runtime::prelude::*;

#[task]
fn send(log: &mut String) {
    log.clear();
}

fn main() {
    let _ = send::call(&Ctx::detached(), &mut String::new()).wait();
}
