//! What every request and run shares: the graphs and the database.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use pregel_runtime::checkpoint::{Saver, SaverError};
use pregel_runtime::store::Store;
use pregel_runtime::{CheckpointId, Graph, Untyped};
use serde::{Deserialize, Serialize};

use crate::error::{Refusal, Reply};
use crate::limits::Limits;
use crate::records::Records;

/// The label of a thread that names its graph.
pub(crate) const GRAPH_ID: &str = "graph_id";

/// The label of a thread that names the last run to have written to it.
pub(crate) const LAST_RUN: &str = "pregel.run";

pub(crate) struct App {
    pub graphs: BTreeMap<String, Graph<Untyped>>,
    pub saver: Arc<dyn Saver>,
    pub store: Store,
    pub records: Records,
    pub limits: Limits,
    pub started_at: SystemTime,
    stripes: (RandomState, [Mutex<()>; 64]),
}

/// The protocol's address of a checkpoint, or of a namespace's latest.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Address {
    pub thread_id: Option<String>,
    pub checkpoint_ns: Option<String>,
    pub checkpoint_id: Option<CheckpointId>,
    /// It repeats what the id says.
    pub checkpoint_map: Option<serde_json::Value>,
}

impl App {
    pub fn new(
        graphs: BTreeMap<String, Graph<Untyped>>,
        (saver, store): (Arc<dyn Saver>, Store),
        name: String,
        limits: Limits,
    ) -> Self {
        let attach = |(name, graph): (_, Graph<_>)| (name, graph.shared_saver(saver.clone()).store(store.clone()));
        App {
            graphs: graphs.into_iter().map(attach).collect(),
            records: Records::new(store.clone(), name),
            saver,
            store,
            limits,
            started_at: SystemTime::now(),
            stripes: (RandomState::new(), std::array::from_fn(|_| Mutex::new(()))),
        }
    }

    pub fn graph(&self, name: &str) -> Reply<&Graph<Untyped>> {
        self.graphs.get(name).ok_or_else(|| Refusal::missing("assistant", name))
    }

    /// Works on the database off the executor. The work goes on if the caller stops waiting.
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&App) -> Reply<T> + Send + 'static,
    ) -> Reply<T> {
        let app = self.clone();
        tokio::task::spawn_blocking(move || work(&app)).await.map_err(Refusal::internal)?
    }

    /// Held from reading a thread's record to writing it.
    pub fn lock_thread(&self, thread: &str) -> MutexGuard<'_, ()> {
        let (hasher, stripes) = &self.stripes;
        crate::lock(&stripes[hasher.hash_one(thread) as usize % stripes.len()])
    }

    /// Removes a thread's checkpoints, which needs no graph.
    pub fn delete_checkpoints(&self, thread: &str) -> Result<(), SaverError> {
        match self.saver.claim(thread, false) {
            Err(SaverError::UnknownThread) => Ok(()),
            claim => {
                let token = claim?.token;
                self.saver.delete(thread, token).inspect_err(|_| self.saver.abandon(thread, token))
            }
        }
    }

    /// The size of a page.
    pub fn page(&self, limit: Option<usize>, default: usize) -> Reply<usize> {
        let most = self.limits.page_items;
        match limit {
            Some(limit) if limit > most => {
                Err(Refusal::field("limit", format_args!("a page has at most {most} items")))
            }
            limit => Ok(limit.unwrap_or(default.min(most))),
        }
    }
}
