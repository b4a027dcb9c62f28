//! Retries and timeouts.

use std::any::Any;
use std::error::Error as StdError;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::{Flow, Halt, Host, Watch};
use crate::engine::nonce;
use crate::error::{At, BoxError, Error, contain};

/// When and how often a failed node runs again.
///
/// ```
/// # use pregel_runtime::prelude::*;
/// # use std::time::Duration;
/// let patient = Retry::attempts(5).delay(Duration::from_secs(2)).on::<std::io::Error>();
/// ```
#[derive(Clone)]
#[must_use]
pub struct Retry {
    attempts: u32,
    delay: Duration,
    factor: f64,
    max_delay: Duration,
    jitter: Option<Duration>,
    applies: Arc<dyn Fn(&Error) -> bool + Send + Sync>,
}

impl Default for Retry {
    fn default() -> Self {
        Self::attempts(3)
    }
}

impl Retry {
    /// At most this many attempts, the first included. The first wait is 0.5 s and each later one twice the last, up
    /// to 128 s. It applies to timeouts and to every error that a node returns, except a [`Fatal`] one.
    pub fn attempts(attempts: u32) -> Self {
        Retry {
            attempts,
            delay: Duration::from_millis(500),
            factor: 2.0,
            max_delay: Duration::from_secs(128),
            jitter: None,
            applies: Arc::new(|error| matches!(error, Error::NodeFailed { .. } | Error::NodeTimedOut { .. })),
        }
    }

    /// The first wait.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// What each wait is multiplied by.
    pub fn backoff(self, factor: f64) -> Self {
        Self { factor, ..self }
    }

    /// The longest wait, before jitter.
    pub fn max_delay(self, max_delay: Duration) -> Self {
        Self { max_delay, ..self }
    }

    /// The most that is added to a wait at random. By default it is the wait itself, up to 1 s.
    pub fn jitter(self, jitter: Duration) -> Self {
        Self { jitter: Some(jitter), ..self }
    }

    /// Applies only to the failures that pass this test.
    pub fn when(self, applies: impl Fn(&Error) -> bool + Send + Sync + 'static) -> Self {
        Self { applies: Arc::new(applies), ..self }
    }

    /// Applies only to failures with an `E` among their causes.
    pub fn on<E: StdError + 'static>(self) -> Self {
        self.when(|error| error.downcast_ref::<E>().is_some())
    }

    /// The wait after this many failed attempts, or nothing if they are used up.
    fn wait(&self, failed: u32) -> Option<Duration> {
        let seconds = self.delay.as_secs_f64() * self.factor.powf(f64::from(failed - 1)).min(f64::MAX);
        let wait = Duration::try_from_secs_f64(seconds).unwrap_or(self.max_delay).min(self.max_delay);
        let jitter = self.jitter.unwrap_or(wait.min(Duration::from_secs(1)));
        (failed < self.attempts).then(|| wait.saturating_add(jitter / 1024 * (nonce() % 1024) as u32))
    }
}

impl fmt::Debug for Retry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Retry").field("attempts", &self.attempts).field("delay", &self.delay).finish_non_exhaustive()
    }
}

/// An error that no policy retries.
///
/// ```
/// # use pregel_runtime::prelude::*;
/// #[node(write = "receipt")]
/// fn charge(card: &str) -> Result<String, BoxError> {
///     if card.is_empty() {
///         return Err(Fatal::new("no card").into());
///     }
///     Ok(format!("charged {card}"))
/// }
/// ```
#[derive(Debug)]
pub struct Fatal(BoxError);

impl Fatal {
    /// Wraps an error or a message.
    pub fn new(error: impl Into<BoxError>) -> Self {
        Self(error.into())
    }
}

impl fmt::Display for Fatal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl StdError for Fatal {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(&*self.0)
    }
}

/// Makes a cache key from the payload, if there is one, and the state.
pub type CacheKey = fn(Option<&dyn Any>, &dyn Any) -> Option<Box<dyn erased_serde::Serialize>>;

#[derive(Clone, Copy, Default)]
#[doc(hidden)]
pub struct CachePolicy {
    pub ttl: Option<Duration>,
    pub key: Option<CacheKey>,
}

/// The policies of one node or durable task.
#[derive(Clone, Default)]
#[doc(hidden)]
pub struct Policy {
    pub retry: Vec<Retry>,
    pub timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub cache: Option<CachePolicy>,
}

impl Policy {
    pub(crate) fn is_none(&self) -> bool {
        self.retry.is_empty() && !self.has_timeout() && self.cache.is_none()
    }

    pub(super) fn has_timeout(&self) -> bool {
        self.timeout.is_some() || self.idle_timeout.is_some()
    }
}

/// The attempts of one task.
pub(crate) struct Attempts<'a> {
    policy: &'a Policy,
    outer: Option<&'a Arc<Watch>>,
    /// The current attempt, from 1.
    pub(crate) number: u32,
    /// Its deadlines.
    pub(crate) watch: Option<Arc<Watch>>,
}

impl<'a> Attempts<'a> {
    pub(crate) fn new(policy: &'a Policy, outer: Option<&'a Arc<Watch>>) -> Self {
        Attempts { policy, outer, number: 0, watch: None }
    }

    /// Starts the clock of the next attempt.
    pub(crate) fn begin(&mut self) {
        self.number += 1;
        self.watch = Watch::inside(self.outer, self.policy.timeout, self.policy.idle_timeout);
    }

    /// Turns the result of an attempt that outlived its own timeout into that error.
    pub(crate) fn timed<T>(&self, result: Flow<T>, at: At, node: &'static str) -> Flow<T> {
        crate::observe::attempt(at.graph, node, self.number);
        let passed = self.watch.as_ref().filter(|_| self.policy.has_timeout()).and_then(|watch| watch.passed());
        match (passed, &result) {
            (Some((after, idle)), Err(halt)) if matches!(**halt, Halt::Cancelled) => {
                Err(Error::NodeTimedOut { at, node, after, idle }.into())
            }
            _ => result,
        }
    }

    /// Waits for the next attempt, or gives the halt back if there is to be none.
    pub(crate) async fn retry(&mut self, host: &Host, halt: Box<Halt>) -> Flow {
        let Halt::Failed(error) = &*halt else { return Err(halt) };
        if error.downcast_ref::<Fatal>().is_some() || error.is_refusal() {
            return Err(halt);
        }
        let policy = self.policy.retry.iter().find(|policy| contain(|| (policy.applies)(error)).unwrap_or(false));
        let Some(wait) = policy.and_then(|policy| policy.wait(self.number)) else { return Err(halt) };
        crate::observe::retry(error, self.number, wait);
        host.sleep(wait, self.outer).await
    }
}
