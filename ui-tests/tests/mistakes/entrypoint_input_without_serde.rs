//! An input that cannot be stored.

use pregel_runtime::prelude::*;

#[derive(Clone)]
struct Client;

#[entrypoint]
fn tally(_client: Client) -> u32 {
    1
}

fn main() {
    let _ = Tally::new().invoke(TallyInput { _client: Client });
}
