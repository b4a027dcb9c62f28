//! The rules, on hand-made tables.

mod declarations;
mod draft;
mod large;
mod reads;
mod steps;
