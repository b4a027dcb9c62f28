//! A result that cannot be stored.

use pregel_runtime::prelude::*;

#[derive(Clone)]
struct Receipt;

#[task]
fn send(_to: u8) -> Receipt {
    Receipt
}

fn main() {
    let _ = send::call(&Ctx::detached(), 1).wait();
}
