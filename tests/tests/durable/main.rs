//! Threads that outlive a call: pauses, state, time travel, changed graphs and crashes.

#[macro_use]
mod rig;
mod graphs;
mod spy;

mod bad_input;
mod breakpoints;
mod changes;
mod durability;
mod fixture;
mod interrupts;
mod model;
mod processes;
mod reloads;
mod sizes;
mod state;
mod subgraphs;
mod suspected;
mod threads;
mod travel;
mod updates;
