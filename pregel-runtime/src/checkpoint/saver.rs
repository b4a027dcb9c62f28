//! What a storage backend does: it keeps one log of opaque records per thread, and lets one run own it at a time.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::Body;

/// Labels on a thread or a checkpoint, to find it by.
pub type Metadata = BTreeMap<String, serde_json::Value>;

/// The version of the stored format. A saver keeps it with its tables and refuses a newer one.
pub const FORMAT_VERSION: u32 = 1;

/// The greatest sequence number, which fits a signed 64-bit column.
pub const MAX_SEQ: u64 = i64::MAX as u64;

/// Stores threads. The same trait serves both drivers: its methods block, and the tokio driver calls them off the
/// executor.
///
/// Any text is a valid thread id, namespace or metadata key.
pub trait Saver: Send + Sync + 'static {
    /// Takes ownership of a thread and marks it [`Running`](ThreadStatus::Running).
    ///
    /// The saver keeps the claim alive until it is released or abandoned, however long that takes. The claim of a
    /// process that died lapses.
    ///
    /// # Errors
    /// [`SaverError::Busy`] if a live claim exists. [`SaverError::UnknownThread`] if the thread does not exist and
    /// `create` is false.
    fn claim(&self, thread: &str, create: bool) -> Result<Claim, SaverError>;

    /// Applies all of `commit` durably, or none of it.
    ///
    /// # Errors
    /// [`SaverError::ClaimLost`] unless the thread's claim is still `commit.token` and its head is still
    /// `commit.expected_head`.
    fn commit(&self, thread: &str, commit: Commit) -> Result<(), SaverError>;

    /// Stops keeping a claim alive, after a failure to release it. The thread then shows as crashed. Never blocks.
    fn abandon(&self, thread: &str, token: u64);

    /// The records that match, in order of `seq`. An unknown thread has none.
    fn read(&self, thread: &str, query: &Query<'_>) -> Result<Vec<Record>, SaverError>;

    /// One thread, if it exists.
    fn thread(&self, thread: &str) -> Result<Option<ThreadInfo>, SaverError>;

    /// The threads that match, in bytewise order of their ids.
    fn threads(&self, filter: &ThreadFilter) -> Result<Vec<ThreadInfo>, SaverError>;

    /// Removes a claimed thread with all its records.
    ///
    /// # Errors
    /// [`SaverError::ClaimLost`] unless the thread's claim is still `token`.
    fn delete(&self, thread: &str, token: u64) -> Result<(), SaverError>;

    /// Lets any process that knows `token` commit under that claim, and gives the thread's head. This saver stops
    /// keeping the claim alive, and it lasts for `lease` from now, which a commit does not shorten. Any process may call
    /// this again, even after the claim has lapsed. Only remote runs need it.
    ///
    /// # Errors
    /// [`SaverError::ClaimLost`] unless the thread's claim is still `token`.
    fn share(&self, thread: &str, token: u64, lease: Duration) -> Result<u64, SaverError> {
        let _ = (thread, token, lease);
        Err(SaverError::backend("it does not implement `Saver::share`, which a remote run needs"))
    }

    /// Whether a call can wait for a disk or a network. If not, the drivers call it in place.
    fn blocks(&self) -> bool {
        true
    }
}

/// One entry of a thread's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Its place in the thread, from 1 to [`MAX_SEQ`], unique over all namespaces. There can be gaps.
    pub seq: u64,
    /// The subgraph that it belongs to. Empty for the root graph.
    pub namespace: String,
    /// What it holds.
    pub kind: RecordKind,
    /// Bytes that only the runtime reads.
    pub body: Body,
}

/// What a record holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    /// The boundary between two supersteps.
    Checkpoint,
    /// Something that happened in the step after the latest checkpoint of its namespace, such as a task's result.
    Note,
}

/// Which records to read. Without `namespace` or `kind`, any will do.
#[derive(Clone, Debug)]
pub struct Query<'a> {
    /// Only those of exactly this namespace.
    pub namespace: Option<&'a str>,
    /// Only those of this kind.
    pub kind: Option<RecordKind>,
    /// Only those in this range, which ends at [`MAX_SEQ`] or below and may be empty.
    pub seqs: RangeInclusive<u64>,
    /// Whether to start from the greatest `seq` and go down.
    pub newest_first: bool,
    /// The most to return.
    pub limit: Option<usize>,
}

impl Query<'_> {
    /// Every record, oldest first.
    pub const ALL: Query<'static> =
        Query { namespace: None, kind: None, seqs: 0..=MAX_SEQ, newest_first: false, limit: None };

    /// Whether `record` passes the filters.
    pub fn matches(&self, record: &Record) -> bool {
        self.seqs.contains(&record.seq)
            && self.namespace.is_none_or(|namespace| namespace == record.namespace)
            && self.kind.is_none_or(|kind| kind == record.kind)
    }
}

/// Ownership of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Claim {
    /// Tells this claim from every other on the same thread id, even across a deletion.
    pub token: u64,
    /// The head of the last commit. 0 for a new thread.
    pub head: u64,
    /// The status before this claim. `None` if the claim created the thread.
    pub previous: Option<ThreadStatus>,
}

/// One transaction on a claimed thread.
#[derive(Clone, Debug, Default)]
pub struct Commit {
    /// The claim.
    pub token: u64,
    /// The head that the thread must have.
    pub expected_head: u64,
    /// The head that it has afterwards. No record has a greater `seq`.
    pub head: u64,
    /// Records to remove first.
    pub remove: Vec<RangeInclusive<u64>>,
    /// Records to add, in order of `seq`. Each `seq` is free, but may lie below `expected_head`.
    pub records: Vec<Record>,
    /// Keys to set in the thread's metadata. Others stay.
    pub metadata: Metadata,
    /// Ends the claim and leaves the thread in this status, which is never `Running`.
    pub release: Option<ThreadStatus>,
}

/// Where a thread stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ThreadStatus {
    /// A live run owns it.
    Running,
    /// It has work left, and stopped on purpose: a question, a breakpoint, an update, a drain or a cancellation.
    Paused,
    /// Its last run ended with an error.
    Failed,
    /// Its owner died or lost its claim.
    Crashed,
    /// Nothing is left to run.
    Done,
}

/// A thread, without its contents.
#[derive(Clone, Debug, PartialEq)]
pub struct ThreadInfo {
    /// Its id.
    pub id: String,
    /// Where it stands. A `Running` thread whose claim has lapsed shows as `Crashed`.
    pub status: ThreadStatus,
    /// Its labels.
    pub metadata: Metadata,
    /// When it was first claimed.
    pub created_at: SystemTime,
    /// When it was last claimed or committed to.
    pub updated_at: SystemTime,
}

/// Which threads to list. The default is all of them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ThreadFilter {
    /// Only those in one of these statuses, unless it is empty.
    pub statuses: Vec<ThreadStatus>,
    /// Only those that have each of these keys with an equal value.
    pub metadata: Metadata,
    /// Only those whose id is greater than this one.
    pub after: Option<String>,
    /// The most to return.
    pub limit: Option<usize>,
}

impl ThreadFilter {
    /// Every thread.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a status to those that match.
    #[must_use]
    pub fn status(mut self, status: ThreadStatus) -> Self {
        self.statuses.push(status);
        self
    }

    /// Keeps the threads whose metadata has `value` under `key`.
    #[must_use]
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }

    /// Starts after this id, which is the last of the previous page.
    #[must_use]
    pub fn after(mut self, id: impl Into<String>) -> Self {
        self.after = Some(id.into());
        self
    }

    /// Returns at most `limit` threads.
    #[must_use]
    pub fn limit(mut self, limit: usize) -> Self {
        self.limit = Some(limit);
        self
    }

    /// Whether `thread` passes the filters.
    pub fn matches(&self, thread: &ThreadInfo) -> bool {
        (self.statuses.is_empty() || self.statuses.contains(&thread.status))
            && self.after.as_ref().is_none_or(|after| thread.id > *after)
            && self.metadata.iter().all(|(key, value)| thread.metadata.get(key) == Some(value))
    }
}

/// Why a saver could not do what was asked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum SaverError {
    /// Another run owns the thread.
    Busy,
    /// The thread does not exist.
    UnknownThread,
    /// The claim lapsed and another run took the thread.
    ClaimLost,
    /// The database was written by a later release.
    NewerFormat {
        /// The format version in the database.
        found: u32,
    },
    /// The database failed, or is not one of ours.
    Backend(Arc<dyn std::error::Error + Send + Sync>),
}

impl SaverError {
    /// Wraps a failure of the database.
    pub fn backend(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Backend(error.into().into())
    }
}

impl fmt::Display for SaverError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Busy => f.write_str("another run owns the thread; wait for it to end"),
            Self::UnknownThread => f.write_str("the thread does not exist"),
            Self::ClaimLost => f.write_str("this run's claim lapsed and another run took the thread"),
            Self::NewerFormat { found } => write!(
                f,
                "the database has format version {found}, and this release reads up to {FORMAT_VERSION}; \
                 upgrade pregel-runtime"
            ),
            Self::Backend(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for SaverError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Backend(error) => error.source(),
            _ => None,
        }
    }
}
