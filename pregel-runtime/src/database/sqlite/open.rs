//! Opens connections, and writes nothing to a file until it is known to be ours or empty.

use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Transaction, TransactionBehavior};

use super::{explain, failure};
use crate::database::{Error, Schema};

/// "PRGL", in the file's header.
const APPLICATION_ID: i32 = 0x5052_474C;

/// How long to wait for another connection's lock.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

/// SQLite's own handler backs off to 100 ms, at which a process that commits without pause starves the others.
const BUSY_PAUSE: Duration = Duration::from_micros(500);

fn wait_for_lock(attempts: i32) -> bool {
    std::thread::sleep(BUSY_PAUSE);
    BUSY_PAUSE * attempts.unsigned_abs() < BUSY_TIMEOUT
}

fn connect(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    #[allow(unused_mut, reason = "only the newer of the accepted rusqlite releases need it")]
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.busy_handler(Some(wait_for_lock))?;
    // Otherwise a statement is compiled anew whenever a value that could change its plan is bound.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    Ok(connection)
}

pub(super) fn reader(path: &Path) -> rusqlite::Result<Connection> {
    let connection = connect(path, OpenFlags::empty())?;
    connection.pragma_update(None, "query_only", true)?;
    Ok(connection)
}

pub(super) fn writer(path: &Path, schema: Schema) -> Result<Connection, Error> {
    let sql = |error| explain(path, &error);
    // SQLite takes a file of one byte for an empty one, and would overwrite it.
    if size(path) == 1 {
        return Err(failure(path, "file is not a database"));
    }
    let connection = connect(path, OpenFlags::SQLITE_OPEN_CREATE).map_err(sql)?;
    let installed = inspect(&connection, path, schema).inspect_err(|_| leave_untouched(&connection, path))?;
    let mode = enter_wal(&connection).map_err(sql)?;
    if mode != "wal" {
        return Err(failure(path, "its file system does not support write-ahead logging"));
    }
    // A short log is soon written over from its start, and syncing is quicker when the file does not grow.
    let settings = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
                    PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 4194304;";
    connection.execute_batch(settings).map_err(sql)?;
    if !installed {
        let transaction = Transaction::new_unchecked(&connection, TransactionBehavior::Immediate).map_err(sql)?;
        // Another process may have won the race for the lock.
        if !inspect(&transaction, path, schema)? {
            install(&transaction, schema).map_err(sql)?;
        }
        transaction.commit().map_err(sql)?;
    }
    Ok(connection)
}

/// Whether the schema's tables exist. An error if the file is not for us to write.
fn inspect(connection: &Connection, path: &Path, schema: Schema) -> Result<bool, Error> {
    let sql = |error| explain(path, &error);
    let identify = "SELECT application_id, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id";
    match connection.query_row(identify, [], |row| Ok((row.get(0)?, row.get(1)?))).map_err(sql)? {
        (0, 0_i64) => Ok(false),
        (APPLICATION_ID, _) => {
            let version = "SELECT version FROM pregel_format WHERE part = ?1";
            schema.is_installed(connection.query_row(version, [schema.part], |row| row.get(0)).optional().map_err(sql)?)
        }
        _ => Err(failure(path, "it belongs to another application; choose another file")),
    }
}

/// Closing the last connection would fold a log that somebody left behind into the file.
fn leave_untouched(connection: &Connection, path: &Path) {
    let mut log = path.as_os_str().to_owned();
    log.push("-wal");
    // The refusal is the error to report, whether or not this works.
    let _ = connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, size(log.as_ref()) > 0);
}

fn size(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

/// The switch upgrades a read lock, and for that SQLite reports a conflict at once instead of calling the busy handler.
fn enter_wal(connection: &Connection) -> rusqlite::Result<String> {
    let deadline = Instant::now() + BUSY_TIMEOUT;
    loop {
        match connection.query_row("PRAGMA journal_mode = WAL", [], |row| row.get(0)) {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && Instant::now() < deadline => {
                std::thread::sleep(BUSY_PAUSE);
            }
            result => return result,
        }
    }
}

fn install(connection: &Connection, schema: Schema) -> rusqlite::Result<()> {
    connection.pragma_update(None, "application_id", APPLICATION_ID)?;
    connection.execute_batch(
        "CREATE TABLE IF NOT EXISTS pregel_format (part TEXT PRIMARY KEY, version INTEGER NOT NULL) WITHOUT ROWID",
    )?;
    connection.execute("INSERT INTO pregel_format VALUES (?1, ?2)", (schema.part, schema.version))?;
    connection.execute_batch(schema.create)
}
