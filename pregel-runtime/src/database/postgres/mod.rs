//! Blocking calls to a PostgreSQL server, safe on any thread: the work is done on a runtime of our own.

mod options;

use std::error::Error as _;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use deadpool_postgres::{Hook, HookError, Manager, Object, Pool, PoolError};
use tokio_postgres::Row;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{FromSql, ToSql};

use super::{Error, Schema};
pub use options::PostgresOptions;

/// Serializes the creation of tables. "PREGEL" in ASCII.
const SCHEMA_LOCK: i64 = 0x5052_4547_454C;

/// Our statements re-read a row after waiting for its lock, which stricter isolation forbids.
///
/// Each is meant to walk an index. Left to itself, the planner scans a table that is still small, and a prepared
/// statement keeps that plan while the table grows.
///
/// With `synchronous_commit` off, a commit returns before it is on disk. Every other value waits at least for that.
const SESSION: &str = "SET default_transaction_isolation = 'read committed';
                       SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
                       SELECT set_config('synchronous_commit', 'on', false)
                       WHERE current_setting('synchronous_commit') = 'off'";

/// The parameters of a statement. They are owned, because it runs on another thread.
pub(crate) type Params = Vec<Box<dyn ToSql + Send + Sync>>;

macro_rules! params {
    ($($value:expr),* $(,)?) => { vec![$(Box::new($value)),*] };
}
pub(crate) use params;

pub(crate) struct Database {
    pool: Pool,
    timeout: Duration,
    runtime: Arc<Runtime>,
}

pub(crate) struct Reply {
    pub rows: Vec<Row>,
    /// Whether the statement had been sent before, on a connection that broke. It may then have run twice.
    pub repeated: bool,
}

impl Database {
    /// Connects, and creates the schema's tables if they are missing.
    pub fn connect(options: &PostgresOptions, schema: Schema) -> Result<Self, Error> {
        let database = Self::new(options, options.pool_size, options.timeout, Arc::new(Runtime::start()?))?;
        database.first_contact(options.timeout, move |client| install(client, schema))?;
        Ok(database)
    }

    /// One more connection to the same server, for statements that must not queue behind the others.
    pub fn side_connection(&self, options: &PostgresOptions, timeout: Duration) -> Result<Self, Error> {
        let side = Self::new(options, 1, timeout, self.runtime.clone())?;
        // Opened now, because later the server may have no connection to spare.
        side.first_contact(options.timeout, |_| async { Ok(()) })?;
        Ok(side)
    }

    /// Opens a connection for `work`. A failure is not retried: at the start, it is most likely a wrong setting.
    fn first_contact<F: Future<Output = Result<(), Error>> + Send>(
        &self,
        timeout: Duration,
        work: impl FnOnce(Object) -> F + Send + 'static,
    ) -> Result<(), Error> {
        let pool = self.pool.clone();
        self.runtime.wait(async move {
            let contact = async move {
                let client = pool.get().await.map_err(explain_pool)?;
                work(client).await
            };
            tokio::time::timeout(timeout, contact).await.map_err(|_| timed_out(timeout, None))?
        })
    }

    fn new(options: &PostgresOptions, size: usize, timeout: Duration, runtime: Arc<Runtime>) -> Result<Self, Error> {
        let (config, tls) = options.resolve()?;
        // The server gives up when we do, so that a statement reported as failed does not wait on and take effect later.
        let timeout_ms = timeout.as_millis().clamp(1, i32::MAX as u128);
        let settings: Arc<str> = format!("SET statement_timeout = {timeout_ms}; {SESSION}").into();
        let configure = Hook::async_fn(move |client: &mut deadpool_postgres::ClientWrapper, _| {
            let settings = settings.clone();
            Box::pin(async move { client.batch_execute(&settings).await.map_err(HookError::Backend) })
        });
        let pool = Pool::builder(Manager::new(config, tls)).max_size(size).post_create(configure).build();
        Ok(Database { pool: pool.map_err(failure)?, timeout, runtime })
    }

    /// Runs one statement, which must be safe to run twice: when a connection breaks, it is sent again on a new one.
    pub fn query(&self, sql: &'static str, params: Params) -> Result<Reply, Error> {
        let (pool, timeout) = (self.pool.clone(), self.timeout);
        self.runtime.wait(async move {
            let mut call = Call { sql, params, sent: 0, last_failure: None };
            let rows = tokio::time::timeout(timeout, call.persist(&pool)).await;
            let rows = rows.map_err(|_| timed_out(timeout, Some(&call)))??;
            Ok(Reply { rows, repeated: call.sent > 1 })
        })
    }
}

/// A column of a row. Unlike `Row::get`, it does not panic when somebody has altered the table.
pub(crate) fn column<'a, T: FromSql<'a>>(row: &'a Row, name: &str) -> Result<T, Error> {
    row.try_get(name).map_err(explain)
}

struct Call {
    sql: &'static str,
    params: Params,
    sent: u32,
    last_failure: Option<String>,
}

impl Call {
    async fn persist(&mut self, pool: &Pool) -> Result<Vec<Row>, Error> {
        let mut pause = Duration::from_millis(5);
        loop {
            match self.attempt(pool).await {
                Ok(rows) => return Ok(rows),
                Err(PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)))
                    if is_connection_failure(&error) =>
                {
                    self.last_failure = Some(causes(&error));
                }
                Err(error) => return Err(explain_pool(error)),
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(250));
        }
    }

    async fn attempt(&mut self, pool: &Pool) -> Result<Vec<Row>, PoolError> {
        let mut in_use = InUse(None);
        let client = in_use.0.insert(pool.get().await?);
        let statement = client.prepare_cached(self.sql).await?;
        let params: Vec<&(dyn ToSql + Sync)> = self.params.iter().map(|param| &**param as _).collect();
        self.sent += 1;
        let rows = client.query(&statement, &params).await?;
        drop(in_use.0.take());
        Ok(rows)
    }
}

/// Closes its connection when dropped: after a failure or a timeout, it may be dead or still busy.
struct InUse(Option<Object>);

impl Drop for InUse {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}

fn is_connection_failure(error: &tokio_postgres::Error) -> bool {
    let passing = [
        SqlState::ADMIN_SHUTDOWN,
        SqlState::CRASH_SHUTDOWN,
        SqlState::CANNOT_CONNECT_NOW,
        SqlState::IDLE_SESSION_TIMEOUT,
        SqlState::TOO_MANY_CONNECTIONS,
    ];
    match error.code() {
        Some(code) => passing.contains(code),
        None => error.is_closed() || error.source().is_some_and(|source| source.is::<std::io::Error>()),
    }
}

async fn install(mut client: Object, schema: Schema) -> Result<(), Error> {
    let transaction = client.transaction().await.map_err(explain)?;
    transaction.execute("SELECT pg_advisory_xact_lock($1)", &[&SCHEMA_LOCK]).await.map_err(explain)?;
    // `IF NOT EXISTS` would need the right to create tables even when they exist.
    let exists = "SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'pregel_format'";
    if transaction.query_opt(exists, &[]).await.map_err(explain)?.is_none() {
        let create = "CREATE TABLE pregel_format (part text PRIMARY KEY, version bigint NOT NULL)";
        transaction.batch_execute(create).await.map_err(explain)?;
    }
    let version = "SELECT version FROM pregel_format WHERE part = $1";
    let row = transaction.query_opt(version, &[&schema.part]).await.map_err(explain)?;
    if !schema.is_installed(row.map(|row| column(&row, "version")).transpose()?)? {
        transaction.batch_execute(schema.create).await.map_err(explain)?;
        let record = "INSERT INTO pregel_format VALUES ($1, $2)";
        transaction.execute(record, &[&schema.part, &i64::from(schema.version)]).await.map_err(explain)?;
    }
    transaction.commit().await.map_err(explain)
}

/// A tokio runtime that may be waited on and dropped inside another. `block_on` and a plain drop would panic there.
struct Runtime(Option<tokio::runtime::Runtime>);

impl Runtime {
    fn start() -> Result<Self, Error> {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).thread_name("pregel-postgres").enable_all().build();
        Ok(Runtime(Some(runtime.map_err(failure)?)))
    }

    fn wait<R: Send + 'static>(
        &self,
        work: impl Future<Output = Result<R, Error>> + Send + 'static,
    ) -> Result<R, Error> {
        let (sender, receiver) = mpsc::sync_channel(1);
        if let Some(runtime) = &self.0 {
            runtime.spawn(async move { sender.send(work.await).is_ok() });
        }
        receiver.recv().map_err(|_| failure("the task that talks to the server panicked"))?
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

pub(crate) fn failure(reason: impl std::fmt::Display) -> Error {
    Error::failed(format!("PostgreSQL: {reason}"))
}

fn timed_out(timeout: Duration, call: Option<&Call>) -> Error {
    let cause = call.and_then(|call| call.last_failure.as_ref()).map(|cause| format!(" ({cause})")).unwrap_or_default();
    let doubt = if call.is_some_and(|call| call.sent > 0) { "; the statement may have taken effect" } else { "" };
    failure(format_args!("no answer within {timeout:?}{cause}{doubt}"))
}

/// The driver's own message is as short as "db error". The rest is in its sources.
fn causes(error: &tokio_postgres::Error) -> String {
    let chain = std::iter::successors(Some(error as &dyn std::error::Error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn explain(error: tokio_postgres::Error) -> Error {
    let io = error.source().and_then(|source| source.downcast_ref::<std::io::Error>());
    let advice = match io.and_then(|io| io.get_ref()?.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(_)) => {
            "; name the server's root certificate with sslrootcert=FILE, or do without TLS with sslmode=disable"
        }
        _ => "",
    };
    failure(format_args!("{}{advice}", causes(&error)))
}

fn explain_pool(error: PoolError) -> Error {
    match error {
        PoolError::Backend(error) | PoolError::PostCreateHook(HookError::Backend(error)) => explain(error),
        other => failure(other),
    }
}
