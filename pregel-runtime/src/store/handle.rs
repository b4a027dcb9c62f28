//! The store's handle: its settings, and reading and writing one item.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::embedding::{self, Embed};
use super::{Entry, StoreBackend, StoreError, key, strings};
use crate::channel::pack;
use crate::error::BoxError;

/// A longer TTL than this, a thousand years, is none. That keeps every expiry within a database's integers.
const FOREVER: Duration = Duration::from_secs(1000 * 365 * 24 * 60 * 60);

/// Memory that all threads share. Cheap to clone; its clones share their items.
///
/// An item is a JSON document under a key, in a namespace: a list of labels, like a path. Any text is a valid label or
/// key.
///
/// ```
/// use pregel_runtime::store::Store;
///
/// let store = Store::memory();
/// store.put(["users", "ada"], "language", "Rust")?;
/// assert_eq!(store.get::<String>(["users", "ada"], "language")?.as_deref(), Some("Rust"));
/// # Ok::<(), pregel_runtime::store::StoreError>(())
/// ```
#[derive(Clone)]
pub struct Store {
    pub(super) backend: Arc<dyn StoreBackend>,
    pub(super) embed: Option<Arc<Embed>>,
    fields: Arc<[String]>,
    ttl: Option<Duration>,
    refresh_on_read: bool,
}

/// A stored value, with where and when it was written.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Item<T = Value> {
    /// Its namespace.
    pub namespace: Vec<String>,
    /// Its key.
    pub key: String,
    /// Its value.
    pub value: T,
    /// When the key was first written.
    pub created_at: SystemTime,
    /// When it was last written.
    pub updated_at: SystemTime,
    /// Its cosine similarity to the search's query, if there was one and the item is embedded.
    pub score: Option<f32>,
}

/// Settings for one write, in place of the store's.
#[derive(Clone, Debug, Default)]
pub struct Put {
    ttl: Option<Option<Duration>>,
    fields: Option<Vec<String>>,
}

impl Put {
    /// The store's own settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// The item expires after `ttl`, or never if that is `None`.
    #[must_use]
    pub fn ttl(mut self, ttl: impl Into<Option<Duration>>) -> Self {
        self.ttl = Some(ttl.into());
        self
    }

    /// Embeds these fields, which are paths as in [`Store::embedding`].
    #[must_use]
    pub fn embed(mut self, fields: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.fields = Some(strings(fields));
        self
    }

    /// Embeds nothing.
    #[must_use]
    pub fn without_embedding(mut self) -> Self {
        self.fields = Some(Vec::new());
        self
    }
}

impl Store {
    /// A store on a backend of your own.
    pub fn new(backend: impl StoreBackend) -> Self {
        Self::with_defaults(Arc::new(backend))
    }

    pub(super) fn with_defaults(backend: Arc<dyn StoreBackend>) -> Self {
        Store { backend, embed: None, fields: Arc::new([]), ttl: None, refresh_on_read: false }
    }

    /// Turns on similarity search. `embed` gives one vector for each text. It is called for the `fields` of each item
    /// that is put, and for each query.
    ///
    /// A field is a path: `text`, `author.name`, `parts[0]`, `parts[-1]`, `parts[*].text`, `notes.*`, or `$` for the
    /// whole value.
    #[must_use]
    pub fn embedding(
        mut self,
        fields: impl IntoIterator<Item = impl AsRef<str>>,
        embed: impl Fn(&[String]) -> Result<Vec<Vec<f32>>, BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.fields = strings(fields).into();
        self.embed = Some(Arc::new(embed));
        self
    }

    /// Items put through this handle expire after `ttl`, unless their [`Put`] says otherwise.
    #[must_use]
    pub fn ttl(mut self, ttl: Duration) -> Self {
        self.ttl = Some(ttl);
        self
    }

    /// Whether an item's TTL starts again when a get or a search through this handle returns it. Off by default.
    #[must_use]
    pub fn refresh_on_read(mut self, refresh: bool) -> Self {
        self.refresh_on_read = refresh;
        self
    }

    /// The value under `key`, if there is one.
    pub fn get<T: DeserializeOwned>(
        &self,
        namespace: impl IntoIterator<Item = impl AsRef<str>>,
        key: &str,
    ) -> Result<Option<T>, StoreError> {
        Ok(self.item(namespace, key)?.map(|item| item.value))
    }

    /// The value under `key` with its times, if there is one.
    pub fn item<T: DeserializeOwned>(
        &self,
        namespace: impl IntoIterator<Item = impl AsRef<str>>,
        key: &str,
    ) -> Result<Option<Item<T>>, StoreError> {
        let (key, now) = (key::encode(&strings(namespace), key)?, now());
        let found = self.backend.scan(&key[..]..&key::after(&key)[..], 1, now).map_err(StoreError::Backend)?;
        Ok(self.deliver(found.into_iter().map(|(key, entry)| Found { key, entry, score: None }), now)?.pop())
    }

    /// Writes `value` under `key`, in place of what was there.
    ///
    /// # Errors
    /// [`StoreError::Unstorable`] if JSON cannot hold the value as it is, as with NaN or `Some(None)`.
    pub fn put<T: Serialize + ?Sized>(
        &self,
        namespace: impl IntoIterator<Item = impl AsRef<str>>,
        key: &str,
        value: &T,
    ) -> Result<(), StoreError> {
        self.put_with(namespace, key, value, Put::new())
    }

    /// Like [`put`](Self::put), with a TTL or embedded fields of the item's own.
    pub fn put_with<T: Serialize + ?Sized>(
        &self,
        namespace: impl IntoIterator<Item = impl AsRef<str>>,
        key: &str,
        value: &T,
        options: Put,
    ) -> Result<(), StoreError> {
        self.write(&strings(namespace), key, &pack::json(&value).map_err(StoreError::Unstorable)?, &options)
    }

    /// Removes the item under `key`, if there is one.
    pub fn delete(&self, namespace: impl IntoIterator<Item = impl AsRef<str>>, key: &str) -> Result<(), StoreError> {
        self.backend.delete(&key::encode(&strings(namespace), key)?).map_err(StoreError::Backend)
    }

    pub(super) fn write(&self, namespace: &[String], key: &str, value: &Value, put: &Put) -> Result<(), StoreError> {
        let key = key::encode(namespace, key)?;
        let texts = embedding::texts(value, put.fields.as_deref().unwrap_or(&self.fields))?;
        let vectors = if texts.is_empty() { Vec::new() } else { embedding::pack(&self.vectors(&texts)?) };
        let ttl = put.ttl.unwrap_or(self.ttl).filter(|ttl| *ttl <= FOREVER).map(whole_micros);
        let now = now();
        let expires_at = ttl.map(|ttl| now + ttl);
        let entry = Entry { value: value.to_string(), vectors, created_at: now, updated_at: now, ttl, expires_at };
        self.backend.put(&key, entry).map_err(StoreError::Backend)
    }

    pub(super) fn vectors(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, StoreError> {
        embedding::unit_vectors(self.embed.as_deref().ok_or(StoreError::NoEmbedding)?, texts)
    }

    /// Decodes what a read found, and refreshes its TTLs.
    pub(super) fn deliver<T: DeserializeOwned>(
        &self,
        found: impl Iterator<Item = Found>,
        now: SystemTime,
    ) -> Result<Vec<Item<T>>, StoreError> {
        let (mut items, mut to_refresh) = (Vec::new(), Vec::new());
        for Found { key: encoded, entry, score } in found {
            let (namespace, key) = key::decode(&encoded)?;
            let value = match serde_json::from_str(&entry.value) {
                Ok(value) => value,
                Err(source) => return Err(StoreError::WrongType { namespace, key, source }),
            };
            items.push(Item {
                namespace,
                key,
                value,
                created_at: entry.created_at,
                updated_at: entry.updated_at,
                score,
            });
            if self.refresh_on_read && entry.ttl.is_some() {
                to_refresh.push(encoded);
            }
        }
        if !to_refresh.is_empty() {
            self.backend.refresh(&to_refresh, now).map_err(StoreError::Backend)?;
        }
        Ok(items)
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").field("fields", &self.fields).field("ttl", &self.ttl).finish_non_exhaustive()
    }
}

/// An entry that a read selected.
pub(super) struct Found {
    pub key: Vec<u8>,
    pub entry: Entry,
    pub score: Option<f32>,
}

/// The present time, as precisely as every backend keeps it.
pub(super) fn now() -> SystemTime {
    UNIX_EPOCH + whole_micros(UNIX_EPOCH.elapsed().unwrap_or_default())
}

fn whole_micros(duration: Duration) -> Duration {
    Duration::new(duration.as_secs(), duration.subsec_micros() * 1000)
}
