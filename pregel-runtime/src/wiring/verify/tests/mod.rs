//! The rules, on hand-made tables and against the engine.

mod declarations;
mod draft;
mod large;
mod property;
mod random;
mod reads;
mod steps;
