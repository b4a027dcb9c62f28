//! The store's methods for async code: each runs the blocking one off the executor.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Item, Namespaces, Put, Search, Store, StoreError, strings};
use crate::channel::pack;

/// A view of a [`Store`] whose methods do not stall a tokio executor.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), pregel_runtime::store::StoreError> {
/// let store = pregel_runtime::store::Store::memory().to_async();
/// store.put(["users", "ada"], "visits", &3).await?;
/// assert_eq!(store.get(["users", "ada"], "visits").await?, Some(3));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct AsyncStore(Store);

impl Store {
    /// The same store, for async code.
    pub fn to_async(&self) -> AsyncStore {
        AsyncStore(self.clone())
    }
}

// These are not `async fn`s, whose futures would hold the caller's iterators and references and often not be `Send`.
impl AsyncStore {
    /// See [`Store::get`].
    pub fn get<T: DeserializeOwned + Send + 'static>(
        &self,
        namespace: impl IntoIterator<Item = impl AsRef<str>>,
        key: &str,
    ) -> impl Future<Output = Result<Option<T>, StoreError>> + Send {
        let (namespace, key) = (strings(namespace), key.to_owned());
        self.run(move |store| store.get(namespace, &key))
    }

    /// See [`Store::item`].
    pub fn item<T: DeserializeOwned + Send + 'static>(
        &self,
        namespace: impl IntoIterator<Item = impl AsRef<str>>,
        key: &str,
    ) -> impl Future<Output = Result<Option<Item<T>>, StoreError>> + Send {
        let (namespace, key) = (strings(namespace), key.to_owned());
        self.run(move |store| store.item(namespace, &key))
    }

    /// See [`Store::put`].
    pub fn put<T: Serialize + ?Sized>(
        &self,
        namespace: impl IntoIterator<Item = impl AsRef<str>>,
        key: &str,
        value: &T,
    ) -> impl Future<Output = Result<(), StoreError>> + Send {
        self.put_with(namespace, key, value, Put::new())
    }

    /// See [`Store::put_with`].
    pub fn put_with<T: Serialize + ?Sized>(
        &self,
        namespace: impl IntoIterator<Item = impl AsRef<str>>,
        key: &str,
        value: &T,
        options: Put,
    ) -> impl Future<Output = Result<(), StoreError>> + Send {
        let (namespace, key, value) = (strings(namespace), key.to_owned(), pack::json(&value));
        self.run(move |store| store.write(&namespace, &key, &value.map_err(StoreError::Unstorable)?, &options))
    }

    /// See [`Store::delete`].
    pub fn delete(
        &self,
        namespace: impl IntoIterator<Item = impl AsRef<str>>,
        key: &str,
    ) -> impl Future<Output = Result<(), StoreError>> + Send {
        let (namespace, key) = (strings(namespace), key.to_owned());
        self.run(move |store| store.delete(namespace, &key))
    }

    /// See [`Store::search`].
    pub fn search<T: DeserializeOwned + Send + 'static>(
        &self,
        search: Search,
    ) -> impl Future<Output = Result<Vec<Item<T>>, StoreError>> + Send {
        self.run(move |store| store.search(search))
    }

    /// See [`Store::list_namespaces`].
    pub fn list_namespaces(
        &self,
        query: Namespaces,
    ) -> impl Future<Output = Result<Vec<Vec<String>>, StoreError>> + Send {
        self.run(move |store| store.list_namespaces(query))
    }

    async fn run<R: Send + 'static>(
        &self,
        call: impl FnOnce(&Store) -> Result<R, StoreError> + Send + 'static,
    ) -> Result<R, StoreError> {
        if !self.0.backend.blocks() && self.0.embed.is_none() {
            return call(&self.0);
        }
        let store = self.0.clone();
        match tokio::task::spawn_blocking(move || call(&store)).await {
            Ok(result) => result,
            Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            Err(error) => Err(StoreError::Backend(error.into())),
        }
    }
}
