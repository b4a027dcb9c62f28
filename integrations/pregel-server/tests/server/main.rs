//! The server as a client sees it, over loopback.

mod graphs;
mod harness;

mod catalog;
mod load;
mod multitask;
mod refusals;
mod restarts;
mod runs;
mod safety;
mod streams;
mod threads;
