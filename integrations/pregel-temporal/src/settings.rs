//! The options that travel with a run, so that its workflow replays alike on every worker.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::ops::RangeInclusive;
use std::time::Duration;

use pregel_runtime::remote::LEASE;
use serde::{Deserialize, Serialize};

use crate::Error;

/// How often a running activity reports to Temporal. A cancellation comes back with the reply.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(1);

/// How often a run's claim on its thread is renewed. Several renewals in a row may fail before it lapses.
pub(crate) const RENEWAL: Duration = Duration::from_secs(LEASE.as_secs() / 5);

/// Stands for no timeout, since Temporal demands one of every activity.
pub(crate) const FOREVER: Duration = Duration::from_hours(10 * 365 * 24);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Settings {
    /// The task queue of each node that has its own, by the node's stored name.
    pub(crate) routes: BTreeMap<String, String>,
    pub(crate) window: usize,
    pub(crate) history_events: u32,
    pub(crate) attempts: u32,
    pub(crate) heartbeat_timeout: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            routes: BTreeMap::new(),
            window: 500,
            history_events: 10_000,
            attempts: 10,
            heartbeat_timeout: Duration::from_secs(20),
        }
    }
}

impl Settings {
    /// How long a worker may hold the workflow, from Temporal's default to its maximum. A replay has to fit in it.
    pub(crate) fn task_timeout(&self) -> Duration {
        self.heartbeat_timeout.clamp(Duration::from_secs(10), Duration::from_secs(120))
    }

    /// Refuses what Temporal would reject only inside the workflow, where it would be tried again for ever.
    pub(crate) fn check(&self) -> Result<(), Error> {
        // Temporal allows 2,000 pending activities and 51,200 events. A full window drains in 6 events a task.
        within("window", self.window, 1..=1_000)?;
        within("history_events", self.history_events, 1..=20_000)?;
        // To Temporal, 0 attempts means no bound.
        within("attempts", self.attempts, 1..=1_000_000)?;
        within("heartbeat_timeout", self.heartbeat_timeout, 2 * HEARTBEAT..=Duration::from_hours(24))?;
        self.routes.values().try_for_each(|queue| check_queue(queue))
    }
}

pub(crate) fn within<T: PartialOrd + Debug>(name: &str, value: T, range: RangeInclusive<T>) -> Result<(), Error> {
    if range.contains(&value) {
        return Ok(());
    }
    let (min, max) = range.into_inner();
    Err(Error::Invalid(format!("`{name}` is {value:?}, and must be from {min:?} to {max:?}")))
}

/// Temporal keeps `/_sys/` for itself, and its SQL schemas hold names of 255 bytes with their own additions.
pub(crate) fn check_queue(name: &str) -> Result<(), Error> {
    if (1..=200).contains(&name.len()) && name.trim() == name && !name.starts_with("/_sys/") {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "{name:?} cannot name a task queue: use 1 to 200 bytes, with no space at either end and no leading `/_sys/`"
    )))
}
