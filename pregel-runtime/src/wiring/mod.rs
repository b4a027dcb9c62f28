//! The wiring table that `graph!` builds, and the `const fn`s that check it.

mod message;
mod table;

pub use message::Message;
pub use table::*;
