//! Group commit. One caller at a time leads: it writes every waiting change in one transaction, with one fsync.

use std::any::Any;
use std::path::Path;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rusqlite::Connection;

use super::{explain, failure};
use crate::database::Error;

type Output = Box<dyn Any + Send>;
type Change = Box<dyn Fn(&Connection) -> rusqlite::Result<Output> + Send>;

pub(super) struct Writer {
    connection: Mutex<Connection>,
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    /// Empty unless `has_leader`.
    waiting: Vec<Job>,
    has_leader: bool,
}

struct Job {
    change: Change,
    caller: SyncSender<Message>,
}

enum Message {
    Lead,
    Done(Result<Output, Error>),
}

impl Job {
    fn tell(&self, message: Message) {
        // The caller listens until it has been told `Done`, unless it panicked.
        let _ = self.caller.send(message);
    }
}

/// Passes the lead on when dropped, so that even a panic strands nobody.
struct Leading<'a>(&'a Writer);

impl Drop for Leading<'_> {
    fn drop(&mut self) {
        let mut queue = self.0.queue();
        match queue.waiting.first() {
            Some(next) => next.tell(Message::Lead),
            None => queue.has_leader = false,
        }
    }
}

impl Writer {
    pub fn new(connection: Connection) -> Self {
        Writer { connection: Mutex::new(connection), queue: Mutex::default() }
    }

    pub fn write<R: Send + 'static>(
        &self,
        path: &Path,
        change: impl Fn(&Connection) -> rusqlite::Result<R> + Send + 'static,
    ) -> Result<R, Error> {
        let (caller, inbox) = sync_channel(1);
        let job = Job { change: Box::new(move |connection| Ok(Box::new(change(connection)?))), caller };
        let mut queue = self.queue();
        if !std::mem::replace(&mut queue.has_leader, true) {
            job.tell(Message::Lead);
        }
        queue.waiting.push(job);
        drop(queue);
        loop {
            match inbox.recv().map_err(|_| failure(path, "the thread that was writing panicked"))? {
                Message::Lead => self.lead(path),
                Message::Done(output) => return Ok(*output?.downcast().expect("a job's output is what it returned")),
            }
        }
    }

    fn lead(&self, path: &Path) {
        let _leading = Leading(self);
        let connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let jobs = std::mem::take(&mut self.queue().waiting);
        run(&connection, &jobs, path);
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Answers every job. If they fail together, each half is tried apart, so that only those at fault fail in the end.
fn run(connection: &Connection, jobs: &[Job], path: &Path) {
    let execute = |sql| connection.prepare_cached(sql)?.execute([]);
    let fail = |error| jobs.iter().for_each(|job| job.tell(Message::Done(Err(explain(path, &error)))));
    if let Err(error) = execute("BEGIN IMMEDIATE") {
        return fail(error);
    }
    let rollback = Rollback(connection);
    let outputs: rusqlite::Result<Vec<_>> = jobs.iter().map(|job| (job.change)(connection)).collect();
    let outputs = outputs.and_then(|outputs| execute("COMMIT").map(|_| outputs));
    drop(rollback);
    match outputs {
        Ok(outputs) => jobs.iter().zip(outputs).for_each(|(job, output)| job.tell(Message::Done(Ok(output)))),
        Err(error) if jobs.len() == 1 => fail(error),
        Err(_) => jobs.chunks(jobs.len().div_ceil(2)).for_each(|half| run(connection, half, path)),
    }
}

/// Undoes the transaction when dropped, unless it was committed or SQLite has undone it already.
struct Rollback<'a>(&'a Connection);

impl Drop for Rollback<'_> {
    fn drop(&mut self) {
        if !self.0.is_autocommit() {
            // If this fails, so does the next `BEGIN`, which reports it.
            let _ = self.0.execute_batch("ROLLBACK");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs the statements as one group. Gives which succeeded, the table's rows, and the number of commits.
    fn group(statements: &[&'static str]) -> (Vec<bool>, String, i64) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        let connection = Connection::open(&path).unwrap();
        connection.execute_batch("CREATE TABLE t (n INTEGER PRIMARY KEY)").unwrap();
        // Bytes 24 to 27 of the header count the transactions that changed the file.
        let commits = || i64::from(std::fs::read(&path).unwrap()[27]);
        let before = commits();
        let job = |&sql: &&'static str| {
            let (caller, inbox) = sync_channel(1);
            (Job { change: Box::new(move |connection| Ok(Box::new(connection.execute_batch(sql)?))), caller }, inbox)
        };
        let (jobs, inboxes): (Vec<_>, Vec<_>) = statements.iter().map(job).unzip();
        run(&connection, &jobs, &path);
        let succeeded = inboxes.iter().map(|inbox| matches!(inbox.try_recv().unwrap(), Message::Done(Ok(_)))).collect();
        let rows = connection.query_row("SELECT group_concat(n) FROM t", [], |row| row.get(0)).unwrap();
        (succeeded, rows, commits() - before)
    }

    #[test]
    fn a_group_is_one_commit() {
        let outcome = group(&["INSERT INTO t VALUES (1)", "INSERT INTO t VALUES (2)", "INSERT INTO t VALUES (3)"]);
        assert_eq!(outcome, (vec![true; 3], "1,2,3".into(), 1));
    }

    #[test]
    fn a_failed_change_is_undone_and_fails_no_other() {
        let half_done = "INSERT INTO t VALUES (2); INSERT INTO t VALUES (1)";
        let (succeeded, rows, _) = group(&["INSERT INTO t VALUES (1)", half_done, "INSERT INTO t VALUES (3)"]);
        assert_eq!((succeeded, rows), (vec![true, false, true], "1,3".into()));
    }
}
