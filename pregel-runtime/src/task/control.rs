//! Stopping a run from outside.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

/// Cancels or drains the runs that were given it, from any thread or task. Either way their threads can be continued.
///
/// ```
/// # use pregel_runtime::prelude::*;
/// # #[node(subscribe = "a", write = "b")]
/// # fn double(a: &str) -> String { a.repeat(2) }
/// # graph! { Doubler { channels { #[input] a: String, #[output] b: String } nodes { double } } }
/// let control = RunControl::new();
/// control.drain();
/// let result = Doubler::new().control(&control).invoke(DoublerInput { a: "x".into() });
/// assert!(matches!(result, Err(pregel_runtime::Error::Drained)));
/// ```
#[derive(Clone, Debug, Default)]
pub struct RunControl(Arc<Flags>);

#[derive(Debug, Default)]
struct Flags {
    cancelled: AtomicBool,
    draining: AtomicBool,
    #[cfg(feature = "tokio")]
    waiting: tokio::sync::Notify,
}

impl RunControl {
    /// One that has not been used.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stops now, with [`Error::Cancelled`](crate::Error::Cancelled). Async nodes are dropped, and blocking nodes see
    /// `is_cancelled` and are waited for. Tasks that finished stay saved.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, SeqCst);
        #[cfg(feature = "tokio")]
        self.0.waiting.notify_waiters();
    }

    /// Lets the current step end and be saved, then stops with [`Error::Drained`](crate::Error::Drained), unless
    /// nothing was left to run.
    pub fn drain(&self) {
        self.0.draining.store(true, SeqCst);
    }

    /// Whether [`cancel`](Self::cancel) was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled.load(SeqCst)
    }

    /// Whether [`drain`](Self::drain) was called.
    pub fn is_draining(&self) -> bool {
        self.0.draining.load(SeqCst)
    }

    /// Ready once [`cancel`](Self::cancel) has been called.
    #[cfg(feature = "tokio")]
    pub async fn cancelled(&self) {
        let notified = self.0.waiting.notified();
        if !self.is_cancelled() {
            notified.await;
        }
    }
}
