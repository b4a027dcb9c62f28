//! One live server for each name.

use std::sync::Arc;
use std::time::Duration;

use pregel_runtime::checkpoint::SaverError;
use tokio::time::{Instant, sleep};

use crate::app::App;
use crate::error::Error;
use crate::records::RESERVED;

/// Longer than it takes the claim of a dead process to lapse.
const NAME_WAIT: Duration = Duration::from_secs(6);

/// Keeps a second server of the same name from taking up this one's runs. It is a claim on an empty thread, which the
/// saver keeps alive for as long as this process is.
pub(super) struct NameClaim {
    app: Arc<App>,
    thread: String,
    token: u64,
}

impl NameClaim {
    pub async fn take(app: Arc<App>, name: String) -> Result<Self, Error> {
        let (thread, deadline) = (format!("{RESERVED}/{name}"), Instant::now() + NAME_WAIT);
        loop {
            let (saver, id) = (app.saver.clone(), thread.clone());
            match tokio::task::spawn_blocking(move || saver.claim(&id, true)).await.map_err(Error::storage)? {
                Ok(claim) => return Ok(NameClaim { app, thread, token: claim.token }),
                Err(SaverError::Busy) if Instant::now() < deadline => sleep(Duration::from_millis(100)).await,
                Err(SaverError::Busy) => return Err(Error::NameInUse(name)),
                Err(error) => return Err(Error::storage(error)),
            }
        }
    }

    /// Frees the name at once. If that fails, it is free when the claim lapses.
    pub async fn release(&self) {
        let (thread, token) = (self.thread.clone(), self.token);
        let _ = self.app.blocking(move |app| Ok(app.saver.delete(&thread, token)?)).await;
    }
}

impl Drop for NameClaim {
    fn drop(&mut self) {
        self.app.saver.abandon(&self.thread, self.token);
    }
}
