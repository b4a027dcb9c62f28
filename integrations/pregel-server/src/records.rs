//! The server's own records, which it keeps in one namespace of the store. All of this blocks.

use std::time::Duration;

use pregel_runtime::checkpoint::Metadata;
use pregel_runtime::store::{Item, Put, Search, Store, StoreError};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

/// The first label of every record, and the start of the id of a server's claim. It sorts after all other text, so
/// leaving the records out of a listing of the store shortens only its last page.
pub(crate) const RESERVED: &str = "\u{10FFFF}pregel.server";

/// How long the record of a background run outlives its temporary thread.
const ORPHAN_TTL: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum RunStatus {
    Pending,
    Running,
    Success,
    Error,
    Interrupted,
    Timeout,
}

/// What a new run does about the thread's earlier ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Strategy {
    Reject,
    Interrupt,
    Rollback,
    #[default]
    Enqueue,
}

/// A run, as the protocol shows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RunInfo {
    pub run_id: Uuid,
    pub thread_id: String,
    pub assistant_id: String,
    pub created_at: String,
    pub updated_at: String,
    pub status: RunStatus,
    pub metadata: Metadata,
    pub multitask_strategy: Strategy,
    pub cancel_reason: Option<String>,
    pub error: Option<Failure>,
}

/// Why a run gave no output.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub error: String,
    pub message: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct EndedRun {
    pub info: RunInfo,
    /// As JSON, if the thread was temporary and so cannot give it.
    pub output: Option<String>,
}

/// A run that the next start of this server must take up.
#[derive(Serialize, Deserialize)]
pub(crate) struct OpenRun {
    pub info: RunInfo,
    pub request: Value,
    pub is_temporary: bool,
    #[serde(flatten)]
    pub past: Past,
}

/// What earlier processes did to a run.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Past {
    /// Whether a shutdown stopped it, and nothing has run it since.
    pub is_suspended: bool,
    /// How many died while it ran.
    pub crashes: u32,
}

pub(crate) struct Records {
    store: Store,
    server: String,
}

impl Records {
    pub fn new(store: Store, server: String) -> Self {
        Records { store, server }
    }

    fn put(&self, place: &[&str], key: &str, value: &impl Serialize, ttl: Option<Duration>) -> Result<(), StoreError> {
        self.store.put_with(place, key, value, Put::new().without_embedding().ttl(ttl))
    }

    fn all<T: DeserializeOwned>(&self, place: &[&str]) -> Result<Vec<Item<T>>, StoreError> {
        self.store.search(Search::under(place).limit(usize::MAX))
    }

    /// The metadata that clients gave a thread. It is not the saver's, which cannot change while a run owns the thread.
    pub fn thread(&self, thread: &str) -> Result<Option<Item<Metadata>>, StoreError> {
        self.store.item([RESERVED, "threads"], thread)
    }

    pub fn threads(&self) -> Result<Vec<Item<Metadata>>, StoreError> {
        self.all(&[RESERVED, "threads"])
    }

    pub fn put_thread(&self, thread: &str, metadata: &Metadata) -> Result<(), StoreError> {
        self.put(&[RESERVED, "threads"], thread, metadata, None)
    }

    pub fn delete_thread(&self, thread: &str) -> Result<(), StoreError> {
        self.ended_runs(thread)?.iter().try_for_each(|run| self.delete_ended_run(thread, run.run_id))?;
        self.store.delete([RESERVED, "threads"], thread)
    }

    pub fn ended_run(&self, thread: &str, run: Uuid) -> Result<Option<EndedRun>, StoreError> {
        self.store.get([RESERVED, "runs", thread], &run.to_string())
    }

    pub fn ended_runs(&self, thread: &str) -> Result<Vec<RunInfo>, StoreError> {
        Ok(self.all::<EndedRun>(&[RESERVED, "runs", thread])?.into_iter().map(|item| item.value.info).collect())
    }

    pub fn put_ended_run(&self, run: &EndedRun, is_temporary: bool) -> Result<(), StoreError> {
        let RunInfo { thread_id, run_id, .. } = &run.info;
        self.put(&[RESERVED, "runs", thread_id], &run_id.to_string(), run, is_temporary.then_some(ORPHAN_TTL))
    }

    pub fn delete_ended_run(&self, thread: &str, run: Uuid) -> Result<(), StoreError> {
        self.store.delete([RESERVED, "runs", thread], &run.to_string())
    }

    /// This server's, in the order in which they were accepted.
    pub fn open_runs(&self) -> Result<Vec<OpenRun>, StoreError> {
        Ok(self.all(&[RESERVED, "open", &self.server])?.into_iter().map(|item| item.value).collect())
    }

    pub fn put_open_run(&self, run: &OpenRun) -> Result<(), StoreError> {
        self.put(&[RESERVED, "open", &self.server], &run.info.run_id.to_string(), run, None)
    }

    pub fn delete_open_run(&self, run: Uuid) -> Result<(), StoreError> {
        self.store.delete([RESERVED, "open", &self.server], &run.to_string())
    }
}
