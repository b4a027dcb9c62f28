//! One SQLite file: a writer whose callers share transactions, and readers that do not wait for it.

mod open;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rusqlite::{Connection, ErrorCode};

use super::{Error, Schema, signed};
use writer::Writer;

const READERS: usize = 8;

pub(crate) struct Database {
    path: PathBuf,
    /// Opened when first needed. They are dropped before the writer, which as the last connection folds in the WAL.
    readers: [Mutex<Option<Connection>>; READERS],
    next_reader: AtomicUsize,
    writer: Writer,
}

impl Database {
    /// Opens or creates the file, and creates the schema's tables if they are missing.
    pub fn open(path: &Path, schema: Schema) -> Result<Self, Error> {
        if path == Path::new(":memory:") {
            return Err(Error::failed("`:memory:` is not a file; use `MemorySaver`, `MemoryCache` or `Store::memory`"));
        }
        // Readers open later, perhaps from another working directory. Nor is an absolute path ever taken for a URI.
        let path = std::path::absolute(path).map_err(|error| failure(path, error))?;
        let writer = Writer::new(open::writer(&path, schema)?);
        Ok(Database { path, readers: Default::default(), next_reader: AtomicUsize::new(0), writer })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Runs `query` on a connection that sees every commit so far.
    pub fn read<R>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<R>) -> Result<R, Error> {
        let mut reader = self.readers.iter().find_map(|reader| reader.try_lock().ok()).unwrap_or_else(|| {
            let next = self.next_reader.fetch_add(1, Ordering::Relaxed);
            self.readers[next % READERS].lock().unwrap_or_else(PoisonError::into_inner)
        });
        let connection = reader.take().map_or_else(|| open::reader(&self.path), Ok);
        connection.and_then(|connection| query(reader.insert(connection))).map_err(|error| explain(&self.path, &error))
    }

    /// Runs `change` in a transaction, and returns once that is on disk.
    ///
    /// An `Err` undoes the change. It may be undone and run again when a neighbour in the transaction fails, so an
    /// everyday refusal belongs inside the `Ok`, before anything is written.
    pub fn write<R: Send + 'static>(
        &self,
        change: impl Fn(&Connection) -> rusqlite::Result<R> + Send + 'static,
    ) -> Result<R, Error> {
        self.writer.write(&self.path, change)
    }
}

fn failure(path: &Path, reason: impl std::fmt::Display) -> Error {
    Error::failed(format!("SQLite database {}: {reason}", path.display()))
}

fn explain(path: &Path, error: &rusqlite::Error) -> Error {
    let advice = match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => "; another connection has held its write lock for too long",
        Some(ErrorCode::DatabaseCorrupt) => "; the file is corrupt, so restore it from a backup",
        Some(ErrorCode::CannotOpen) => "; check that its folder exists and can be written to",
        Some(ErrorCode::SystemIoFailure) => "; the disk may be full, over a limit or failing",
        _ => "",
    };
    failure(path, format_args!("{error}{advice}"))
}

/// A time as it is stored: microseconds since 1970.
pub(crate) fn micros(time: SystemTime) -> i64 {
    signed(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros())
}

/// The inverse of [`micros`].
pub(crate) fn time(micros: i64) -> SystemTime {
    UNIX_EPOCH.checked_add(Duration::from_micros(micros.unsigned_abs())).unwrap_or(UNIX_EPOCH)
}
