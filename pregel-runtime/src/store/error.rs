//! Why a call on the store failed.

use std::error::Error;
use std::fmt;

use super::{BoxError, MAX_KEY_BYTES};

/// Why a call on the store failed.
#[derive(Debug)]
#[non_exhaustive]
pub enum StoreError {
    /// An item was given a namespace with no labels.
    EmptyNamespace,
    /// A namespace and key are together longer than [`MAX_KEY_BYTES`].
    KeyTooLong {
        /// Their size.
        bytes: usize,
    },
    /// The value would not come back from JSON as it is. Nothing was written.
    Unstorable(String),
    /// A stored value is not of the type that was asked for.
    WrongType {
        /// The item's namespace.
        namespace: Vec<String>,
        /// The item's key.
        key: String,
        /// What did not fit.
        source: serde_json::Error,
    },
    /// The JSON form of a filter is malformed.
    InvalidFilter(String),
    /// A path that names the fields to embed is malformed.
    InvalidField(String),
    /// A call needs an embedding function, and the store has none.
    NoEmbedding,
    /// The embedding function failed, or its vectors cannot be compared.
    Embedding(BoxError),
    /// The database failed, or is not one of ours.
    Backend(BoxError),
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EmptyNamespace => f.write_str("an item's namespace needs at least one label"),
            Self::KeyTooLong { bytes } => {
                write!(f, "the namespace and key take {bytes} bytes, and the limit is {MAX_KEY_BYTES}")
            }
            Self::Unstorable(error) => write!(f, "the value cannot be stored as JSON: {error}"),
            Self::WrongType { namespace, key, source } => {
                write!(f, "the item {key:?} in {namespace:?} is not of the type asked for: {source}")
            }
            Self::InvalidFilter(reason) => write!(f, "invalid filter: {reason}"),
            Self::InvalidField(path) => {
                write!(f, "{path:?} is not a field path; write one such as `text`, `author.name` or `parts[*].text`")
            }
            Self::NoEmbedding => {
                f.write_str("the store has no embedding function; give it one with `Store::embedding`")
            }
            Self::Embedding(error) => write!(f, "embedding failed: {error}"),
            Self::Backend(error) => error.fmt(f),
        }
    }
}

impl Error for StoreError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Embedding(error) | Self::Backend(error) => error.source(),
            _ => None,
        }
    }
}
