//! Memory across threads: JSON documents under a namespace and a key.
//!
//! [`Store`] holds every rule (filters, ranking, paging). A [`StoreBackend`] is only an ordered map beneath it.

#[cfg(feature = "tokio")]
mod asynchronous;
mod backend;
mod backends;
mod embedding;
mod error;
mod filter;
mod handle;
mod key;
mod namespaces;
mod page;
mod search;
pub mod suite;

#[cfg(feature = "tokio")]
pub use asynchronous::AsyncStore;
pub use backend::{Entry, StoreBackend};
pub use error::StoreError;
pub use filter::Filter;
pub use handle::{Item, Put, Store};
pub use key::MAX_KEY_BYTES;
pub use namespaces::Namespaces;
pub use search::Search;

use crate::error::BoxError;

fn strings(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    texts.into_iter().map(|text| text.as_ref().to_owned()).collect()
}
