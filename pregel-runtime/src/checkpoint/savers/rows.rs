//! What both database savers store in a column, and how they list threads.

use std::fmt::Display;

use crate::checkpoint::{Metadata, RecordKind, SaverError, ThreadFilter, ThreadInfo, ThreadStatus};
use crate::database::Error;

/// The most threads to fetch at a time.
const BATCH: usize = 1024;

impl From<Error> for SaverError {
    fn from(error: Error) -> Self {
        match error {
            Error::NewerFormat { found, .. } => Self::NewerFormat { found },
            Error::Failed(_) => Self::backend(error),
        }
    }
}

pub(super) fn corrupt(what: impl Display) -> SaverError {
    SaverError::backend(format!("the database is corrupt: {what}"))
}

pub(super) fn status_name(status: ThreadStatus) -> &'static str {
    match status {
        ThreadStatus::Running => "running",
        ThreadStatus::Paused => "paused",
        ThreadStatus::Failed => "failed",
        ThreadStatus::Crashed => "crashed",
        ThreadStatus::Done => "done",
    }
}

/// The status that a thread shows. One whose lease has lapsed is still stored as running.
pub(super) fn status(name: &str, lapsed: bool) -> Result<ThreadStatus, SaverError> {
    match serde_json::from_value(name.into()).map_err(corrupt)? {
        ThreadStatus::Running if lapsed => Ok(ThreadStatus::Crashed),
        status => Ok(status),
    }
}

pub(super) fn kind_code(kind: RecordKind) -> i16 {
    match kind {
        RecordKind::Checkpoint => 0,
        RecordKind::Note => 1,
    }
}

pub(super) fn kind(code: i16) -> Result<RecordKind, SaverError> {
    match code {
        0 => Ok(RecordKind::Checkpoint),
        1 => Ok(RecordKind::Note),
        _ => Err(corrupt(format_args!("a record has the unknown kind {code}"))),
    }
}

/// Ids and namespaces are stored as bytes, because neither database takes NUL in text.
pub(super) fn text(bytes: Vec<u8>) -> Result<String, SaverError> {
    String::from_utf8(bytes).map_err(corrupt)
}

pub(super) fn unsigned(number: i64) -> Result<u64, SaverError> {
    number.try_into().map_err(|_| corrupt("a sequence number is negative"))
}

/// Refuses metadata that nests too deeply to be parsed again. Stored, it would break every listing.
pub(super) fn check_metadata(metadata: &Metadata) -> Result<(), SaverError> {
    let again = serde_json::to_string(metadata).and_then(|json| serde_json::from_str::<Metadata>(&json));
    again.map(drop).map_err(|error| SaverError::backend(format!("the thread's metadata cannot be stored: {error}")))
}

/// Lists threads with one index scan for each status.
///
/// `fetch(status, from, limit)` gives the first threads that are stored under `status`, from the id `from` on.
pub(super) fn list(
    filter: &ThreadFilter,
    fetch: impl Fn(Option<&'static str>, Vec<u8>, usize) -> Result<Vec<ThreadInfo>, SaverError>,
) -> Result<Vec<ThreadInfo>, SaverError> {
    let lapsed = filter.statuses.contains(&ThreadStatus::Crashed).then_some(ThreadStatus::Running);
    let mut scans: Vec<_> = filter.statuses.iter().copied().chain(lapsed).map(status_name).map(Some).collect();
    scans.sort_unstable();
    scans.dedup();
    if scans.is_empty() {
        scans.push(None);
    }
    let after = |id: &str| [id.as_bytes(), &[0]].concat();
    let limit = filter.limit.unwrap_or(usize::MAX);
    let mut found = Vec::new();
    for status in scans {
        let enough = found.len().saturating_add(limit);
        let mut from = Some(filter.after.as_deref().map(after).unwrap_or_default());
        let mut batch = limit.min(BATCH);
        while let Some(start) = from.filter(|_| found.len() < enough) {
            let threads = fetch(status, start, batch)?;
            from = threads.get(batch - 1).map(|last| after(&last.id));
            found.extend(threads.into_iter().filter(|thread| filter.matches(thread)));
            batch = BATCH;
        }
    }
    found.sort_by(|a, b| a.id.cmp(&b.id));
    // A thread whose status changed between two scans can be in both.
    found.dedup_by(|a, b| a.id == b.id);
    found.truncate(limit);
    Ok(found)
}
