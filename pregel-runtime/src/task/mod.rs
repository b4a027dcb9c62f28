//! What surrounds one node's run: its code, its context, its policies and the call that it belongs to.

#[allow(missing_docs, reason = "only generated code sees these")]
mod args;
mod baton;
mod caching;
mod context;
mod control;
mod durable;
mod halt;
mod host;
mod interrupt;
mod mount;
mod options;
mod pace;
mod policy;
#[allow(missing_docs, reason = "only generated code sees these")]
mod program;
mod session;
mod watch;

pub(crate) use args::Access;
pub use args::{Args, Fault, Out};
pub(crate) use baton::Baton;
pub(crate) use caching::CacheSlot;
pub use context::{AsyncCtx, Ctx, TaskContext};
pub(crate) use context::{Origin, Results, StepMemory};
pub use control::RunControl;
pub use durable::{Call, Caller, Final, Task, TaskBody};
pub(crate) use halt::{Flow, Halt};
#[cfg(feature = "tokio")]
pub(crate) use host::joined;
pub(crate) use host::{Executor, Host};
pub use interrupt::Interrupted;
pub(crate) use mount::Mount;
pub use options::Limits;
pub(crate) use options::Options;
pub(crate) use pace::{BRIEF, Stopwatch, TRIVIAL};
pub(crate) use policy::Attempts;
pub use policy::{CachePolicy, Fatal, Policy, Retry};
pub use program::{AnyContext, Blocking, Code, Lend, NodeCode, Program};
pub(crate) use program::{Async, NodePlan};
pub(crate) use session::Session;
pub(crate) use watch::Watch;
