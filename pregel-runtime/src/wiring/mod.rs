//! The wiring table that `graph!` builds, and the `const fn`s that check it.

mod table;

pub use table::*;
