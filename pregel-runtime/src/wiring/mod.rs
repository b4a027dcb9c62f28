//! The wiring table that `graph!` builds, and the `const fn`s that check it.

mod diagram;
mod message;
pub(crate) mod spelling;
mod table;
mod verify;

pub use diagram::Diagram;
pub use message::Message;
pub use table::*;
pub(crate) use verify::control;
pub use verify::{Finding, Rule, Site, room, verify};
