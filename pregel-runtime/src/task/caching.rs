//! Looks a task's result up in the cache, and puts it there.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Host;
use crate::checkpoint::record::{seal, unseal};
use crate::error::{BoxError, Error, contain};

/// Where one task's result is, or would be.
pub(crate) struct CacheSlot {
    scope: Arc<str>,
    key: Arc<[u8]>,
    ttl: Option<Duration>,
}

fn guarded<T>(call: impl FnOnce() -> Result<T, BoxError>) -> Result<T, Error> {
    contain(call)
        .unwrap_or_else(|panic| Err(format!("it panicked: {panic}").into()))
        .map_err(|error| Error::Cache(error.into()))
}

impl CacheSlot {
    /// The name under which a cache keeps the entries of one node of the graph at `path`.
    pub(crate) fn scope(path: &str, node: &str) -> String {
        format!("{path}::{node}")
    }

    /// The same for all the durable tasks that its nodes call, which no table lists.
    pub(crate) fn scope_of_tasks(path: &str) -> String {
        Self::scope(path, "#tasks")
    }

    pub(crate) fn new(scope: String, key: Vec<u8>, ttl: Option<Duration>) -> Self {
        CacheSlot { scope: scope.into(), key: key.into(), ttl }
    }

    /// An entry that cannot be read counts as a miss.
    pub(crate) async fn get<T: DeserializeOwned>(&self, host: &Host) -> Result<Option<T>, Error> {
        let (cache, scope, key) = (host.options.cache.clone(), self.scope.clone(), self.key.clone());
        let entry = host.io(cache.blocks(), move || guarded(|| cache.get(&scope, &key))).await?;
        Ok(entry.and_then(|bytes| unseal(0, &bytes).ok()))
    }

    pub(crate) async fn put(self, host: &Host, entry: &(impl Serialize + Sync)) -> Result<(), Error> {
        let (cache, bytes) = (host.options.cache.clone(), seal(0, entry, 64));
        host.io(cache.blocks(), move || guarded(|| cache.put(&self.scope, &self.key, bytes, self.ttl))).await
    }
}
