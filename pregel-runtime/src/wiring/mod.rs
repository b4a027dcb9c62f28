//! The wiring table that `graph!` builds and checks, and diagrams of it.

mod diagram;
mod message;
pub(crate) mod spelling;
mod table;
mod verify;

pub use diagram::Diagram;
pub use table::*;
pub(crate) use verify::control;
// For generated code and for tests of the verifier. No part of the API.
#[doc(hidden)]
pub use {
    message::Message,
    verify::{Finding, Rule, Site, room, verify},
};
