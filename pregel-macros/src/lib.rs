//! The macros of `pregel-runtime`.
