//! Everything that can go wrong at run time.

use std::any::Any;
use std::error::Error as StdError;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use crate::checkpoint::SaverError;

/// Any error, boxed.
pub type BoxError = Box<dyn StdError + Send + Sync>;

/// The step in which something failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct At {
    /// The graph, which is the subgraph if it failed inside one.
    pub graph: &'static str,
    /// The superstep's number.
    pub step: i64,
}

/// Why a run or a state call failed. The step that failed is not applied, and the handle stays usable.
#[derive(Clone)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are described by their variants")]
pub enum Error {
    /// A node or router returned `source`. [`Error::downcast_ref`] gets it back.
    NodeFailed { at: At, node: &'static str, source: Arc<dyn StdError + Send + Sync> },
    /// A node or router panicked.
    NodePanicked { at: At, node: &'static str, message: String },
    /// An attempt ran past its timeout, or made no progress for its idle timeout.
    NodeTimedOut { at: At, node: &'static str, after: Duration, idle: bool },
    /// A superstep ran past the step timeout.
    StepTimedOut { at: At, after: Duration },
    /// A parameter that is not an `Option` met an empty channel.
    EmptyRead { at: At, node: &'static str, channel: &'static str },
    /// Two tasks wrote a single-writer channel, or overwrote a reducer, in one step.
    WriteConflict { at: At, channel: &'static str, nodes: [&'static str; 2] },
    /// A reducer or barrier refused a write.
    WriteRefused { at: At, channel: &'static str, source: Arc<dyn StdError + Send + Sync> },
    /// The run took more supersteps than its limit.
    RecursionLimit { at: At, limit: usize },
    /// The run ended while a join into `node` still waited for `missing`.
    UnmetJoin { at: At, node: &'static str, missing: Vec<&'static str> },
    /// A node returned a parent command, and the graph is not mounted in another.
    NoParent { at: At, node: &'static str },
    /// One of the [`Limits`](crate::Limits) was passed.
    LimitPassed { at: At, limit: &'static str, max: usize },
    /// `finished()` was called on a run that paused. Also what a paused nested run gives to its node.
    Paused { graph: &'static str, questions: usize },
    /// `finished()` found a required output empty, or a subgraph ended without one that its parent shares.
    EmptyOutput { graph: &'static str, channel: &'static str },
    /// The run was cancelled. Its thread can be continued.
    Cancelled,
    /// The run stopped between steps because a drain was requested. Its thread can be continued.
    Drained,
    /// The input wrote no channel, or there is nothing to continue.
    EmptyInput { graph: &'static str },
    /// An input, update, name or option was not usable.
    Invalid { graph: &'static str, reason: String },
    /// A v3 projection was full when its next item came. It has given all the items before that one.
    Lagged { graph: &'static str, capacity: usize },
    /// The call needs a saver.
    NoSaver,
    /// The graph has a saver and the call names no thread.
    NoThread,
    /// Another run owns the thread.
    ThreadBusy { thread: String },
    /// The thread has no checkpoint.
    UnknownThread { thread: String },
    /// The thread has no such checkpoint.
    UnknownCheckpoint { thread: String, checkpoint: String },
    /// An answer was given, and no question with that id, or none at all, is pending.
    NoPendingInterrupt { id: Option<String> },
    /// One answer was given to several pending questions.
    AmbiguousResume { pending: Vec<String> },
    /// An answer does not have the type that the node asked for. The question is still pending.
    WrongAnswer { node: &'static str, expected: &'static str, reason: String },
    /// An update names no node, and the last step did not have exactly one.
    AmbiguousUpdate { graph: &'static str, candidates: Vec<&'static str> },
    /// A value would not come back from storage as it is. `name` is its channel, node or task.
    Unstorable { graph: &'static str, name: &'static str, reason: String },
    /// The thread holds a value or pending work, under `name`, that this graph cannot take. It is untouched.
    Mismatch { graph: &'static str, name: String, reason: String },
    /// A stored record is damaged or missing.
    Corrupt { seq: u64, reason: String },
    /// The saver failed.
    Saver(SaverError),
    /// The cache failed.
    Cache(Arc<dyn StdError + Send + Sync>),
}

impl Error {
    /// The first error of type `E` among this one's causes.
    ///
    /// ```
    /// # use pregel_runtime::prelude::*;
    /// #[node(subscribe = "text", write = "number")]
    /// fn parse(text: &str) -> Result<u8, std::num::ParseIntError> {
    ///     text.parse()
    /// }
    /// graph! { Parser { channels { #[input] text: String, #[output] number: u8 } nodes { parse } } }
    ///
    /// let error = Parser::new().invoke(ParserInput { text: "x".into() }).unwrap_err();
    /// assert!(error.downcast_ref::<std::num::ParseIntError>().is_some());
    /// ```
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        std::iter::successors(self.source(), |error| (*error).source()).find_map(|error| error.downcast_ref())
    }

    /// The name of its variant, such as `"NodeFailed"`, for logs and protocols.
    pub fn name(&self) -> &'static str {
        macro_rules! name {
            ($($variant:ident)*) => { match self { $(Self::$variant { .. } => stringify!($variant),)* } };
        }
        name! {
            NodeFailed NodePanicked NodeTimedOut StepTimedOut EmptyRead WriteConflict WriteRefused RecursionLimit
            UnmetJoin NoParent LimitPassed Paused EmptyOutput Cancelled Drained EmptyInput Invalid Lagged NoSaver
            NoThread ThreadBusy UnknownThread UnknownCheckpoint NoPendingInterrupt AmbiguousResume WrongAnswer
            AmbiguousUpdate Unstorable Mismatch Corrupt Saver Cache
        }
    }

    /// Whether the call does not fit the thread. That is no failure of a node, so nothing retries or handles it.
    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self, Self::WrongAnswer { .. } | Self::Mismatch { .. })
    }

    pub(crate) fn of_saver(error: SaverError, thread: &str) -> Self {
        match error {
            SaverError::Busy => Self::ThreadBusy { thread: thread.to_owned() },
            SaverError::UnknownThread => Self::UnknownThread { thread: thread.to_owned() },
            error => Self::Saver(error),
        }
    }
}

/// An `anyhow` or `eyre` report. Its source is the error inside, with that error's own type.
pub(crate) struct Report(pub(crate) Box<dyn AsRef<dyn StdError + Send + Sync> + Send + Sync>);

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt((*self.0).as_ref(), f)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt((*self.0).as_ref(), f)
    }
}

impl StdError for Report {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some((*self.0).as_ref())
    }
}

/// Runs users' code, and gives the message of its panic as an error.
#[inline]
pub(crate) fn contain<T>(code: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(code)).map_err(panic_message)
}

#[cold]
fn panic_message(panic: Box<dyn Any + Send>) -> String {
    let text = panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("(no message)").to_owned()
}

fn list(names: &[impl AsRef<str>]) -> String {
    names.iter().map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for At {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "graph `{}`, step {}", self.graph, self.step)
    }
}

/// The name and the message, because this is what `unwrap` and a failed `main` show.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {self}", self.name())?;
        // The message already has the first cause.
        let causes = std::iter::successors(self.source(), |error| (*error).source());
        causes.skip(1).try_for_each(|cause| write!(f, "\n  caused by: {cause}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NodeFailed { at, node, source } => write!(f, "{at}: node `{node}` failed: {source}"),
            Self::NodePanicked { at, node, message } => write!(f, "{at}: node `{node}` panicked: {message}"),
            Self::NodeTimedOut { at, node, after, idle: false } => {
                write!(f, "{at}: node `{node}` ran past its timeout of {after:?}")
            }
            Self::NodeTimedOut { at, node, after, idle: true } => {
                write!(f, "{at}: node `{node}` made no progress for {after:?}; call `heartbeat` while it works")
            }
            Self::StepTimedOut { at, after } => write!(f, "{at}: the step ran past its timeout of {after:?}"),
            Self::EmptyRead { at, node, channel } => write!(
                f,
                "{at}: node `{node}` reads channel `{channel}`, which is empty; \
                 take an `Option` or give the channel a default"
            ),
            Self::WriteConflict { at, channel, nodes: [first, second] } => write!(
                f,
                "{at}: `{first}` and `{second}` both set channel `{channel}`; \
                 let one task set it, or fold their writes with `#[reduce(..)]`"
            ),
            Self::WriteRefused { at, channel, source } => {
                write!(f, "{at}: channel `{channel}` refused a write: {source}")
            }
            Self::RecursionLimit { at, limit } => write!(
                f,
                "{at}: the run passed its limit of {limit} supersteps; end the loop or raise `recursion_limit`"
            ),
            Self::UnmetJoin { at, node, missing } => write!(
                f,
                "{at}: the run ended while `{node}` still waited for {}; \
                 make every path reach the join, or mark the node `#[wait_across_runs]`",
                list(missing)
            ),
            Self::NoParent { at, node } => {
                write!(f, "{at}: node `{node}` returned a parent command, but this graph is not a node of another")
            }
            Self::LimitPassed { at, limit, max } => {
                write!(f, "{at}: the limit `{limit}` of {max} was passed; `Limits` can raise it")
            }
            Self::Paused { graph, questions: 0 } => {
                write!(f, "graph `{graph}` paused at a breakpoint; go on with `Command::proceed`")
            }
            Self::Paused { graph, questions } => {
                write!(f, "graph `{graph}` paused with {questions} question(s); answer with `Command::resume`")
            }
            Self::EmptyOutput { graph, channel } => write!(
                f,
                "graph `{graph}` ended with output `{channel}` empty; mark it `#[output(optional)]` if that is right"
            ),
            Self::Cancelled => f.write_str("the run was cancelled"),
            Self::Drained => f.write_str("the run was drained before its next step"),
            Self::EmptyInput { graph } => {
                write!(f, "graph `{graph}` was given no input and has no checkpoint to go on from")
            }
            Self::Invalid { graph, reason } => write!(f, "graph `{graph}`: {reason}"),
            Self::Lagged { graph, capacity } => write!(
                f,
                "graph `{graph}`: a projection fell more than {capacity} items behind and has ended; \
                 read it sooner, raise the run's `capacity`, or make the run `paced`"
            ),
            Self::NoSaver => f.write_str("this call needs stored threads; give the graph a saver with `saver(..)`"),
            Self::NoThread => {
                f.write_str("the graph has a saver, so the call needs a thread; name one with `thread(..)`")
            }
            Self::ThreadBusy { thread } => write!(f, "thread {thread:?} is owned by another run; wait for it to end"),
            Self::UnknownThread { thread } => write!(f, "thread {thread:?} has no checkpoint; start it with an input"),
            Self::UnknownCheckpoint { thread, checkpoint } => {
                write!(f, "thread {thread:?} has no checkpoint {checkpoint} in this graph")
            }
            Self::NoPendingInterrupt { id: None } => f.write_str("an answer was given, but no question is pending"),
            Self::NoPendingInterrupt { id: Some(id) } => write!(f, "no pending question has the id {id}"),
            Self::AmbiguousResume { pending } => {
                write!(f, "several questions are pending ({}); answer by id with `Command::answer`", list(pending))
            }
            Self::WrongAnswer { node, expected, reason } => {
                write!(f, "node `{node}` asked for a `{expected}`, and the answer is not one: {reason}")
            }
            Self::AmbiguousUpdate { graph, candidates } if candidates.is_empty() => {
                write!(f, "graph `{graph}`: no node has run, so the update must name one with `as_node`")
            }
            Self::AmbiguousUpdate { graph, candidates } => {
                write!(f, "graph `{graph}`: {} ran last, so the update must name one with `as_node`", list(candidates))
            }
            Self::Unstorable { graph, name, reason } => {
                write!(f, "graph `{graph}`: the value for `{name}` cannot be stored: {reason}")
            }
            Self::Mismatch { graph, name, reason } => {
                write!(f, "the stored thread does not fit graph `{graph}` at `{name}`: {reason}")
            }
            Self::Corrupt { seq, reason } => write!(f, "record {seq} of the thread is damaged: {reason}"),
            Self::Saver(error) => write!(f, "the saver failed: {error}"),
            Self::Cache(error) => write!(f, "the cache failed: {error}"),
        }
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        match self {
            Self::NodeFailed { source, .. } if source.is::<Report>() => source.source(),
            Self::NodeFailed { source, .. } | Self::WriteRefused { source, .. } | Self::Cache(source) => {
                Some(&**source)
            }
            Self::Saver(error) => Some(error),
            _ => None,
        }
    }
}

impl From<SaverError> for Error {
    fn from(error: SaverError) -> Self {
        Self::Saver(error)
    }
}
