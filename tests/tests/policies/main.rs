//! Retries, timeouts, error handlers, the cache, cancel and drain, durable tasks, entrypoints, and the store in a run.

mod cache;
mod control;
mod durable;
mod entrypoints;
mod handlers;
mod parallel;
mod retries;
mod store;
mod support;
mod timeouts;
