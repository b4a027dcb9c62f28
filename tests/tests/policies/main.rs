//! Retries, timeouts, error handlers, the cache, cancel and drain, durable tasks, entrypoints, and the store in a run.

mod durable;
mod entrypoints;
mod parallel;
mod support;
