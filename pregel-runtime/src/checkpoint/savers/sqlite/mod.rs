//! Threads in a SQLite file.

mod reads;
mod writes;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::leases::Leases;
use super::rows;
use crate::checkpoint::{Claim, Commit, FORMAT_VERSION, Query, Record, Saver, SaverError, ThreadFilter, ThreadInfo};
use crate::database::sqlite::Database;
use crate::database::{Schema, unique};

const SCHEMA: Schema = Schema { part: "checkpoints", version: FORMAT_VERSION, create: include_str!("schema.sql") };

/// A saver in a SQLite file, which several processes on one machine can share. Its clones share their connections.
///
/// A commit is on disk when it returns. Commits that arrive together share one transaction.
///
/// ```
/// use pregel_runtime::checkpoint::{Saver, SqliteSaver};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("threads.db");
/// let saver = SqliteSaver::open(path)?;
/// assert_eq!(saver.thread("order-7")?, None);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct SqliteSaver {
    leases: Arc<Leases>,
    database: Arc<Database>,
}

impl SqliteSaver {
    /// Opens the file, or creates it.
    ///
    /// # Errors
    /// If the file is not a database, is corrupt, belongs to another application or has a newer format. It is then left
    /// as it was.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, SaverError> {
        let database = Arc::new(Database::open(path.as_ref(), SCHEMA)?);
        Ok(SqliteSaver { leases: Arc::new(Leases::start(database.clone())?), database })
    }
}

impl Saver for SqliteSaver {
    fn claim(&self, thread: &str, create: bool) -> Result<Claim, SaverError> {
        self.leases.settle(thread);
        let (id, token) = (thread.as_bytes().to_vec(), unique());
        let claim = self.database.write(move |connection| writes::claim(connection, &id, token, create))??;
        self.leases.hold(thread, token);
        Ok(claim)
    }

    fn commit(&self, thread: &str, commit: Commit) -> Result<(), SaverError> {
        rows::check_metadata(&commit.metadata)?;
        let (id, token, releases) = (thread.as_bytes().to_vec(), commit.token, commit.release.is_some());
        self.database.write(move |connection| writes::commit(connection, &id, &commit))??;
        if releases {
            self.leases.ended(token);
        }
        Ok(())
    }

    fn abandon(&self, thread: &str, token: u64) {
        self.leases.abandon(thread, token);
    }

    fn share(&self, thread: &str, token: u64, lease: Duration) -> Result<u64, SaverError> {
        let id = thread.as_bytes().to_vec();
        let head = self.database.write(move |connection| writes::share(connection, &id, token, lease))?;
        self.leases.ended(token);
        head
    }

    fn read(&self, thread: &str, query: &Query<'_>) -> Result<Vec<Record>, SaverError> {
        self.database.read(|connection| reads::records(connection, thread, query))?
    }

    fn thread(&self, thread: &str) -> Result<Option<ThreadInfo>, SaverError> {
        self.leases.settle(thread);
        let first = self.database.read(|connection| reads::threads(connection, None, thread.as_bytes(), 1))??;
        Ok(first.into_iter().find(|info| info.id == thread))
    }

    fn threads(&self, filter: &ThreadFilter) -> Result<Vec<ThreadInfo>, SaverError> {
        rows::list(filter, |status, from, limit| {
            self.database.read(|connection| reads::threads(connection, status, &from, limit))?
        })
    }

    fn delete(&self, thread: &str, token: u64) -> Result<(), SaverError> {
        let id = thread.as_bytes().to_vec();
        self.database.write(move |connection| writes::delete(connection, &id, token))??;
        self.leases.ended(token);
        Ok(())
    }
}

/// The outer error is SQLite's, and undoes a transaction. The inner one is a refusal, made before anything is written.
type Outcome<T> = rusqlite::Result<Result<T, SaverError>>;

impl fmt::Debug for SqliteSaver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SqliteSaver").field(&self.database.path()).finish()
    }
}
