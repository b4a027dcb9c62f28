//! Runs on real worker processes, against the Temporal and PostgreSQL servers that `.ci/temporal` starts.

mod graphs;
mod support;

mod claims;
mod client;
mod faults;
mod limits;
mod policies;
mod refusals;
mod results;
mod routing;
