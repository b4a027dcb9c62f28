//! Keeps a database saver's claims alive. A claim is a lease, which lapses unless one background thread renews it.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::checkpoint::SaverError;
use crate::database::Error;

/// How long a claim lasts after it was taken, committed under or renewed.
pub(super) const LEASE: Duration = Duration::from_secs(4);

const RENEW_EVERY: Duration = Duration::from_secs(1);

/// Each claim's token and thread.
pub(super) type Claims = HashMap<u64, String>;

/// What the renewer asks of a database. Both calls skip a thread whose token has changed.
pub(super) trait LeaseTable: Send + 'static {
    /// Makes the claims last for [`LEASE`] from now.
    fn renew(&self, claims: Claims) -> Result<(), Error>;

    /// Ends the claims, and marks their threads as crashed.
    fn forfeit(&self, claims: Claims) -> Result<(), Error>;
}

/// The claims of one saver. Dropping it forfeits those that are left and joins the renewer.
pub(super) struct Leases {
    shared: Arc<Shared>,
    renewer: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    /// Signalled when `abandoned` or `stopping` changes.
    changed: Condvar,
}

#[derive(Default)]
struct State {
    held: Claims,
    /// A claim stays here until the renewer has tried to forfeit it.
    abandoned: Claims,
    stopping: bool,
}

impl Leases {
    pub fn start(table: impl LeaseTable) -> Result<Self, SaverError> {
        let shared = Arc::<Shared>::default();
        let renewer = std::thread::Builder::new().name("pregel-leases".into()).spawn({
            let shared = shared.clone();
            move || shared.keep_alive(&table)
        });
        Ok(Leases { shared, renewer: Some(renewer.map_err(SaverError::backend)?) })
    }

    pub fn hold(&self, thread: &str, token: u64) {
        self.shared.lock().held.insert(token, thread.to_owned());
    }

    /// Forgets a claim that the database has ended, or that others now keep alive.
    pub fn ended(&self, token: u64) {
        self.shared.lock().held.remove(&token);
    }

    pub fn abandon(&self, thread: &str, token: u64) {
        self.shared.change(|state| {
            state.held.remove(&token);
            state.abandoned.insert(token, thread.to_owned());
        });
    }

    /// Waits until the database knows of a claim on `thread` that was just abandoned, so that a caller who tries again
    /// at once does not find it busy.
    pub fn settle(&self, thread: &str) {
        drop(self.shared.wait(LEASE, |state| state.abandoned.values().all(|id| id != thread)));
    }
}

impl Drop for Leases {
    fn drop(&mut self) {
        self.shared.change(|state| {
            state.abandoned.extend(state.held.drain());
            state.stopping = true;
        });
        if let Some(renewer) = self.renewer.take() {
            // A panic there has been printed already.
            let _ = renewer.join();
        }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.lock());
        self.changed.notify_all();
    }

    fn wait(&self, at_most: Duration, until: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let woken = self.changed.wait_timeout_while(self.lock(), at_most, |state| !until(state));
        woken.unwrap_or_else(PoisonError::into_inner).0
    }

    fn keep_alive(&self, table: &impl LeaseTable) {
        let mut due = Instant::now() + RENEW_EVERY;
        loop {
            let pause = due.saturating_duration_since(Instant::now());
            let state = self.wait(pause, |state| state.stopping || !state.abandoned.is_empty());
            let (abandoned, stopping) = (state.abandoned.clone(), state.stopping);
            drop(state);
            if !abandoned.is_empty() {
                if let Err(error) = table.forfeit(abandoned.clone()) {
                    tracing::warn!(%error, "could not give up claims, which will lapse instead");
                }
                self.change(|state| state.abandoned.retain(|token, _| !abandoned.contains_key(token)));
            }
            if stopping {
                return;
            }
            if due <= Instant::now() {
                due = Instant::now() + RENEW_EVERY;
                let held = self.lock().held.clone();
                if !held.is_empty()
                    && let Err(error) = table.renew(held)
                {
                    tracing::warn!(%error, "could not renew claims");
                }
            }
        }
    }
}
