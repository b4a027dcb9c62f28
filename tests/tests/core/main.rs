//! Channels, control flow, subgraphs, streams and both drivers, as a user meets them.

#[macro_use]
mod support;

mod asynchronous;
mod channels;
mod context;
mod control;
mod dependencies;
mod diagram;
mod errors;
mod language;
mod layers;
mod manual;
mod reducers;
mod schedules;
mod streams;
mod subgraphs;
mod threads;
