//! The metrics. Without the `metrics` feature, these functions do nothing and read no clock.
#![cfg_attr(not(feature = "metrics"), allow(unused_variables, dead_code))]

use std::time::Instant;

#[cfg(feature = "metrics")]
use metrics::{counter, histogram};

fn now() -> Option<Instant> {
    cfg!(feature = "metrics").then(Instant::now)
}

fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}

pub(super) fn run(graph: &'static str, steps: u32) {
    #[cfg(feature = "metrics")]
    histogram!("pregel_steps_per_run", "graph" => graph).record(steps);
}

pub(super) fn step(graph: &'static str, tasks: usize) {
    #[cfg(feature = "metrics")]
    histogram!("pregel_tasks_per_step", "graph" => graph).record(tasks as f64);
}

/// Counts an attempt, from 1, if it was a retry.
#[inline]
pub(crate) fn attempt(graph: &'static str, node: &'static str, number: u32) {
    #[cfg(feature = "metrics")]
    if number > 1 {
        counter!("pregel_task_retries_total", "graph" => graph, "node" => node).increment(1);
    }
}

/// Times one transaction of a saver, if it `has_records`.
#[inline]
pub(crate) fn commit<T>(has_records: bool, commit: impl FnOnce() -> T) -> T {
    let started = now().filter(|_| has_records);
    let outcome = commit();
    #[cfg(feature = "metrics")]
    if let Some(started) = started {
        histogram!("checkpoint_write_latency_ms").record(milliseconds(started));
    }
    outcome
}

/// The clock of one task.
pub(super) struct Timer {
    graph: &'static str,
    node: &'static str,
    started: Instant,
}

impl Timer {
    pub(super) fn start(graph: &'static str, node: &'static str) -> Option<Self> {
        now().map(|started| Timer { graph, node, started })
    }

    pub(super) fn stop(&self, outcome: &'static str) {
        #[cfg(feature = "metrics")]
        histogram!("pregel_task_duration_ms", "graph" => self.graph, "node" => self.node, "outcome" => outcome)
            .record(milliseconds(self.started));
    }
}
