//! What a running task knows of itself, and what it can do besides returning.

use std::collections::HashMap;
use std::fmt;
use std::future::poll_fn;
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use serde::Serialize;

use super::{Executor, Flow, Halt, Host, Options, Session, Watch};
use crate::checkpoint::Metadata;
use crate::checkpoint::record::{Blob, Note};
use crate::engine::view::{AnyNode, AnyValue, Untyped};
use crate::engine::{Namespace, Position, TaskId};
use crate::error::{At, Error};
use crate::event::{Emitted, Event, Part, Speaker, StreamMode, ToolEvent};
use crate::lock;
use crate::sched::{Permits, wait, yield_now};
use crate::store::Store;

/// The running task, for a blocking node. It derefs to [`TaskContext`].
///
/// ```
/// # use pregel_runtime::prelude::*;
/// #[node(subscribe = "files", write = "count")]
/// fn index(files: &[String], ctx: &Ctx) -> usize {
///     for file in files {
///         ctx.emit(format!("indexed {file}"));
///     }
///     files.len()
/// }
///
/// assert_eq!(index(&["a".into()], &Ctx::detached()), 1);
/// ```
#[derive(Clone, Debug)]
pub struct Ctx(pub(crate) Arc<TaskContext>);

/// The running task, for an `async` node. It is a [`Ctx`] whose waits are futures.
#[derive(Clone, Debug)]
pub struct AsyncCtx(pub(crate) Arc<TaskContext>);

/// What [`Ctx`] and [`AsyncCtx`] have in common.
pub struct TaskContext {
    pub(crate) origin: Origin,
    seen: Mutex<Seen>,
}

/// Which attempt of which task this is.
#[derive(Clone)]
pub(crate) struct Origin {
    pub(crate) host: Arc<Host>,
    pub(crate) namespace: Namespace,
    pub(crate) at: At,
    pub(crate) node: &'static str,
    pub(crate) key: &'static str,
    /// Its node, and its place among the step's Sends. A detached context has none.
    pub(crate) planned: Option<(AnyNode, Option<u32>)>,
    pub(crate) id: TaskId,
    pub(crate) position: Position,
    pub(crate) attempt: u32,
    pub(crate) depth: usize,
    /// The numbers of the call's first step, and of the first that is past its limit.
    pub(crate) steps: (i64, i64),
    pub(crate) modes: StreamMode,
    pub(crate) watch: Option<Arc<Watch>>,
    /// Absent if this level stores nothing.
    pub(crate) memory: Option<Arc<StepMemory>>,
    /// Whether an earlier call or attempt may have left checkpoints of its nested runs.
    pub(crate) may_resume: bool,
    /// The run context, if it is not the call's but one that a parent lent.
    pub(crate) lent: Option<super::AnyContext>,
    /// The full path of its graph.
    pub(crate) path: fn() -> &'static str,
}

/// What the tasks of one level can look up and add to while its step lasts.
pub(crate) struct StepMemory {
    /// The level's namespace, as stored.
    pub(crate) namespace: String,
    pub(crate) calls: Results,
    /// How many bytes of results have been stored in this step.
    noted: AtomicU64,
}

/// The results of durable tasks.
pub(crate) type Results = Mutex<HashMap<TaskId, Blob>>;

impl StepMemory {
    pub(crate) fn new(namespace: String) -> Self {
        StepMemory { namespace, calls: Mutex::default(), noted: AtomicU64::new(0) }
    }

    /// Keeps a result for the rest of the step, and queues it for the saver.
    pub(crate) fn store(&self, session: &Session, id: TaskId, result: Blob) {
        const RECORD: u64 = 48;
        self.noted.fetch_add(result.bytes.len() as u64 + RECORD, Relaxed);
        session.journal.note(&self.namespace, Note::Call(id, result.clone()));
        session.progress();
        lock(&self.calls).insert(id, result);
    }

    /// Forgets the step's results, and gives the bytes that they add to loading the thread.
    pub(crate) fn end_step(&self) -> u64 {
        lock(&self.calls).clear();
        self.noted.swap(0, Relaxed)
    }
}

/// What an attempt has done so far.
#[derive(Default)]
struct Seen {
    /// How it will end, whatever its function returns.
    halt: Option<Halt>,
    /// How often each question, durable task or nested run has come up.
    counts: HashMap<TaskId, u64>,
    /// What its messages share, from the first on.
    speaker: Option<Arc<Speaker>>,
    answered: bool,
    /// How many durable tasks it has called.
    calls: u16,
    /// Its place under `max_concurrency`, which all that it waits for shares.
    lent: Option<Arc<Permits>>,
}

impl TaskContext {
    pub(crate) fn new(origin: Origin) -> Self {
        TaskContext { origin, seen: Mutex::default() }
    }

    fn detached() -> Arc<Self> {
        let host = Host::new(Arc::new(Options::new(Arc::new(()))), Executor::Threads, None);
        Arc::new(Self::new(Origin {
            namespace: Namespace::ROOT,
            at: At { graph: "", step: 0 },
            node: "",
            key: "",
            planned: None,
            id: host.seed(),
            position: Position::default(),
            attempt: 1,
            depth: 0,
            steps: (0, host.options.recursion_limit as i64),
            modes: StreamMode::NONE,
            watch: None,
            memory: None,
            may_resume: false,
            path: || "",
            lent: None,
            host,
        }))
    }

    /// The node's name in its graph.
    pub fn node(&self) -> &'static str {
        self.origin.node
    }

    /// The task's id. It is the same after a retry, a pause or a crash, so it serves as an idempotency key.
    pub fn id(&self) -> TaskId {
        self.origin.id
    }

    /// The subgraph that it runs in.
    pub fn namespace(&self) -> &Namespace {
        &self.origin.namespace
    }

    /// The thread, if the run has one.
    pub fn thread(&self) -> Option<&str> {
        self.origin.host.options.thread.as_deref()
    }

    /// The labels of the call.
    pub fn metadata(&self) -> &Metadata {
        &self.origin.host.options.metadata
    }

    /// The attempt, from 1.
    pub fn attempt(&self) -> u32 {
        self.origin.attempt
    }

    /// The superstep's number, which goes on across the calls on a thread.
    pub fn step(&self) -> i64 {
        self.origin.at.step
    }

    /// How many supersteps this call has finished, `__start__` included.
    pub fn steps_done(&self) -> usize {
        usize::try_from(self.step() - self.origin.steps.0).unwrap_or(0)
    }

    /// How many supersteps fit in the recursion limit, this one included. At 1 the run must end with this step.
    pub fn steps_remaining(&self) -> usize {
        usize::try_from(self.origin.steps.1 - self.step()).unwrap_or(0)
    }

    /// Whether the run was cancelled or a timeout has passed. Once this has said so, the task's writes are dropped.
    pub fn is_cancelled(&self) -> bool {
        self.origin.host.check(self.origin.watch.as_ref()).map_err(|halt| self.halt(*halt)).is_err()
    }

    /// Shows progress, which restarts the idle timeout. Every event that a node emits does the same.
    pub fn heartbeat(&self) {
        if let Some(watch) = &self.origin.watch {
            watch.beat();
        }
    }

    /// Whether anyone listens to this mode, so that a costly event is worth making.
    pub fn is_streaming(&self, mode: StreamMode) -> bool {
        self.origin.modes.intersects(mode)
    }

    fn store(&self) -> Result<&Store, Error> {
        let reason = || format!("node `{}` uses the store; give the graph one with `store(..)`", self.node());
        self.origin
            .host
            .options
            .store
            .as_ref()
            .ok_or_else(|| Error::Invalid { graph: self.origin.at.graph, reason: reason() })
    }

    /// An id for the next thing under this label. Equal things are told apart by their order alone.
    pub(crate) fn next_id(&self, label: &[u8]) -> (TaskId, u64) {
        let kind = self.origin.id.derive(label, 0);
        let mut seen = lock(&self.seen);
        let count = seen.counts.entry(kind).or_default();
        *count += 1;
        (kind.derive(&[], *count), *count)
    }

    /// Makes the attempt end this way, even if its function goes on and returns `Ok`.
    pub(crate) fn halt(&self, halt: Halt) {
        let mut seen = lock(&self.seen);
        seen.halt = Some(match seen.halt.take() {
            Some(earlier) => earlier.and(halt),
            None => halt,
        });
    }

    /// Stops the attempt because something inside it stopped, and gives the error that its function sees.
    pub(crate) fn pass_up(&self, halt: Halt, graph: &'static str) -> Error {
        let error = match &halt {
            Halt::Failed(error) => error.clone(),
            Halt::Paused(questions) => Error::Paused { graph, questions: questions.len() },
            Halt::Drained => Error::Drained,
            Halt::Cancelled | Halt::Parent(_) => Error::Cancelled,
        };
        self.halt(halt);
        error
    }

    /// Refuses a blocking wait in the middle of this task's own future, where it would stall the executor.
    pub(crate) fn check_may_block(&self, wait: &str, instead: &str) -> Result<(), Error> {
        if !self.origin.host.is_polling_here() {
            return Ok(());
        }
        let reason = format!("node `{}` is async, so {wait} would block its executor; {instead}", self.node());
        Err(Error::Invalid { graph: self.origin.at.graph, reason })
    }

    /// The number of its next call of a durable task.
    pub(super) fn next_call(&self) -> u16 {
        let mut seen = lock(&self.seen);
        seen.calls = seen.calls.saturating_add(1);
        seen.calls
    }

    /// Where the results of its durable tasks are found again.
    pub(super) fn results(&self) -> &Results {
        self.origin.memory.as_ref().map_or_else(|| &self.origin.host.durable().unstored, |memory| &memory.calls)
    }

    /// The permits of what runs inside it, if the run has a limit.
    pub(super) fn lend(&self) -> Option<Arc<Permits>> {
        let outer = self.origin.host.permits.as_ref()?;
        Some(lock(&self.seen).lent.get_or_insert_with(|| Permits::new(1, Some(outer.clone()))).clone())
    }

    /// How the attempt ends, given how its function did.
    pub(crate) fn settle<T>(&self, result: Flow<T>) -> Flow<T> {
        lock(&self.seen).halt.take().map_or(result, |halt| Err(Box::new(halt)))
    }

    /// Whether its result depends on a person's answer.
    pub(crate) fn was_answered(&self) -> bool {
        lock(&self.seen).answered
    }

    pub(crate) fn note_answered(&self) {
        lock(&self.seen).answered = true;
    }

    /// Sends a part, and waits while the consumer is too far behind. Says whether anyone listens.
    pub(crate) async fn send(&self, mode: StreamMode, part: impl FnOnce() -> Part<Untyped>) -> bool {
        self.send_at(self.origin.position, mode, part).await
    }

    pub(super) async fn send_at(
        &self,
        position: Position,
        mode: StreamMode,
        part: impl FnOnce() -> Part<Untyped>,
    ) -> bool {
        self.heartbeat();
        let Some(events) = self.origin.host.events.as_ref().filter(|_| self.is_streaming(mode)) else { return false };
        events.push(Event { namespace: self.origin.namespace.clone(), position, part: part() });
        poll_fn(|cx| events.poll_room(cx.waker())).await;
        true
    }

    fn emitted<T>(&self, value: T) -> Emitted<T> {
        let Origin { node, id: task, attempt, .. } = self.origin;
        Emitted { value, node, step: self.step(), task, attempt, speaker: None }
    }

    fn custom(&self, value: impl Serialize + Send + Sync + 'static) -> Part<Untyped> {
        Part::Custom(self.emitted(AnyValue::new(value)))
    }

    fn message(&self, value: impl Serialize + Send + Sync + 'static) -> Part<Untyped> {
        let (thread, planned) = (&self.origin.host.options.thread, self.origin.planned);
        let speaker = || Arc::new(Speaker { thread: thread.clone(), labels: self.metadata().clone(), planned });
        let speaker = Some(lock(&self.seen).speaker.get_or_insert_with(speaker).clone());
        Part::Message(Emitted { speaker, ..self.emitted(AnyValue::new(value)) })
    }

    fn tool(&self, event: ToolEvent) -> Part<Untyped> {
        Part::Tool(Box::new(self.emitted(event)))
    }
}

macro_rules! emitters {
    ($($(#[$doc:meta])* $name:ident($value:ty) => $mode:ident, $part:ident;)*) => {
        impl Ctx {$(
            $(#[$doc])*
            pub fn $name(&self, value: $value) {
                wait(self.0.send(StreamMode::$mode, || self.0.$part(value)));
            }
        )*}

        impl AsyncCtx {$(
            $(#[$doc])*
            pub async fn $name(&self, value: $value) {
                if self.0.send(StreamMode::$mode, || self.0.$part(value)).await {
                    // The consumer may be the task that polls this node.
                    yield_now().await;
                }
            }
        )*}
    };
}

emitters! {
    /// Sends a value to the `CUSTOM` stream while the node runs. It waits if the consumer has fallen behind.
    emit(impl Serialize + Send + Sync + 'static) => CUSTOM, custom;
    /// Sends a [`MessageChunk`](crate::MessageChunk), or a message type of your own, to the `MESSAGES` stream.
    emit_message(impl Serialize + Send + Sync + 'static) => MESSAGES, message;
    /// Sends the progress of a tool call to the `TOOLS` stream.
    emit_tool(ToolEvent) => TOOLS, tool;
}

impl Ctx {
    /// A context outside any run, for a unit test. Its events go nowhere and its questions get no answer.
    pub fn detached() -> Self {
        Self(TaskContext::detached())
    }

    /// The graph's store. It is an error if the graph has none.
    pub fn store(&self) -> Result<&Store, Error> {
        self.0.store()
    }
}

impl AsyncCtx {
    /// A context outside any run, for a unit test. Its events go nowhere and its questions get no answer.
    pub fn detached() -> Self {
        Self(TaskContext::detached())
    }

    /// The graph's store. It is an error if the graph has none.
    #[cfg(feature = "tokio")]
    pub fn store(&self) -> Result<crate::store::AsyncStore, Error> {
        self.0.store().map(Store::to_async)
    }

    /// The same task's context for blocking code, such as a closure in `spawn_blocking`. Its methods block, so it
    /// must not be used on the executor.
    pub fn blocking(&self) -> Ctx {
        Ctx(self.0.clone())
    }
}

macro_rules! shared {
    ($($type:ident),*) => {$(
        impl Deref for $type {
            type Target = TaskContext;

            fn deref(&self) -> &TaskContext {
                &self.0
            }
        }

        impl From<&$type> for Arc<TaskContext> {
            fn from(ctx: &$type) -> Self {
                ctx.0.clone()
            }
        }
    )*};
}

shared!(Ctx, AsyncCtx);

impl fmt::Debug for TaskContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskContext").field("node", &self.node()).field("step", &self.step()).finish_non_exhaustive()
    }
}
