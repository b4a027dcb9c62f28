//! Keeps a database saver's claims alive. A claim is a lease, which lapses unless one background thread renews it.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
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
    held: Arc<Held>,
    /// Takes abandoned claims to the renewer, which stops when this is dropped.
    abandoned: Option<Sender<(u64, String)>>,
    renewer: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Held(Mutex<Claims>);

impl Held {
    fn lock(&self) -> MutexGuard<'_, Claims> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Leases {
    pub fn start(table: impl LeaseTable) -> Result<Self, SaverError> {
        let (held, (sender, receiver)) = (Arc::<Held>::default(), channel());
        let renewer = std::thread::Builder::new().name("pregel-leases".into()).spawn({
            let held = held.clone();
            move || keep_alive(&table, &held, &receiver)
        });
        Ok(Leases { held, abandoned: Some(sender), renewer: Some(renewer.map_err(SaverError::backend)?) })
    }

    pub fn hold(&self, thread: &str, token: u64) {
        self.held.lock().insert(token, thread.to_owned());
    }

    /// Forgets a claim that the database has ended.
    pub fn ended(&self, token: u64) {
        self.held.lock().remove(&token);
    }

    pub fn abandon(&self, thread: &str, token: u64) {
        self.ended(token);
        if let Some(abandoned) = &self.abandoned {
            // Without a renewer, the lease lapses by itself.
            let _ = abandoned.send((token, thread.to_owned()));
        }
    }
}

impl Drop for Leases {
    fn drop(&mut self) {
        self.abandoned = None;
        if let Some(renewer) = self.renewer.take() {
            // A panic there has been printed already.
            let _ = renewer.join();
        }
    }
}

fn keep_alive(table: &impl LeaseTable, held: &Held, abandoned: &Receiver<(u64, String)>) {
    let forfeit = |claims: Claims| {
        if !claims.is_empty()
            && let Err(error) = table.forfeit(claims)
        {
            tracing::warn!(%error, "could not give up claims, which will lapse instead");
        }
    };
    let mut due = Instant::now() + RENEW_EVERY;
    loop {
        match abandoned.recv_timeout(due.saturating_duration_since(Instant::now())) {
            Ok(claim) => forfeit(abandoned.try_iter().chain([claim]).collect()),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return forfeit(std::mem::take(&mut held.lock())),
        }
        if due <= Instant::now() {
            due = Instant::now() + RENEW_EVERY;
            let claims = held.lock().clone();
            if !claims.is_empty()
                && let Err(error) = table.renew(claims)
            {
                tracing::warn!(%error, "could not renew claims");
            }
        }
    }
}
