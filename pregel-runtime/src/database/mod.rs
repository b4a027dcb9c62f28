//! What the savers, stores and caches on a database share: connections, transactions and the stored format's version.

#[cfg(feature = "postgres")]
pub(crate) mod postgres;
#[cfg(feature = "sqlite")]
pub(crate) mod sqlite;

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::SystemTime;

/// The tables of one part, such as the store. The table `pregel_format` has a row with the version of each part.
#[derive(Clone, Copy)]
pub(crate) struct Schema {
    pub part: &'static str,
    pub version: u32,
    pub create: &'static str,
}

impl Schema {
    /// Whether the tables exist, given the part's row in `pregel_format`.
    fn is_installed(&self, stored: Option<i64>) -> Result<bool, Error> {
        match stored.map(|version| u32::try_from(version).unwrap_or(0)) {
            None => Ok(false),
            Some(found) if found == self.version => Ok(true),
            Some(found) if found > self.version => Err(Error::NewerFormat { found, supported: self.version }),
            Some(_) => Err(Error::failed(format!("the format version of the {} tables is corrupt", self.part))),
        }
    }
}

/// Why a database could not be used.
#[derive(Clone, Debug)]
pub(crate) enum Error {
    NewerFormat {
        found: u32,
        supported: u32,
    },
    /// The message is complete: it includes its causes.
    Failed(Arc<str>),
}

impl Error {
    pub fn failed(message: impl Into<Arc<str>>) -> Self {
        Self::Failed(message.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NewerFormat { found, supported } => write!(
                f,
                "the database has format version {found}, and this release reads up to {supported}; \
                 upgrade pregel-runtime"
            ),
            Self::Failed(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for Error {}

/// A count or a sequence number as a database takes it. Nothing stored lies beyond the greatest.
pub(crate) fn signed(number: impl TryInto<i64>) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

/// 63 random bits, to tell one claim or commit from all others without asking the database.
pub(crate) fn unique() -> u64 {
    RandomState::new().hash_one((std::process::id(), SystemTime::now())) >> 1
}
