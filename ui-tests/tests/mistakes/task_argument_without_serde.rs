//! An argument that cannot tell calls apart.

use pregel_runtime::prelude::*;

#[derive(Clone)]
struct Client;

#[task]
fn send(_client: Client) {}

fn main() {
    let _ = send::call(&Ctx::detached(), Client).wait();
}
