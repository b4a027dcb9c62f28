//! Durable tasks: functions that a node calls, whose results are kept for as long as its step lasts.

mod call;
mod ending;
mod run;
mod turns;

use std::pin::Pin;
use std::sync::{Arc, OnceLock};

pub use call::{Call, Caller};
pub use ending::Final;

use super::{AsyncCtx, Ctx, Flow, Policy, Results};
use crate::channel::{Codec, Value};
use crate::engine::view::AnyValue;
use crate::error::{BoxError, Error};

/// How a call ends. Its caller may handle the inner error, and has to stop for the outer one.
type Ended<T> = Flow<Result<T, Error>>;

/// What the durable tasks of all levels of a run share.
#[derive(Default)]
pub(super) struct Shared {
    /// The results at the levels that store nothing, for the retries within the root's current step.
    pub(super) unstored: Results,
    turns: Arc<turns::Turns>,
}

/// What `#[task]` knows of a function.
#[doc(hidden)]
pub struct Task {
    pub name: &'static str,
    /// What its results are stored under: its module's path and its name.
    pub key: &'static str,
    pub result: Codec,
    pub body: TaskBody,
    pub cache_key: Option<fn(&[AnyValue]) -> AnyValue>,
    pub policy: fn() -> Policy,
    pub prepared: OnceLock<Policy>,
}

type Pending<'a> = Pin<Box<dyn Future<Output = Result<Value, BoxError>> + Send + 'a>>;

#[doc(hidden)]
#[derive(Clone, Copy)]
pub enum TaskBody {
    Sync(fn(&[AnyValue], &Ctx) -> Result<Value, BoxError>),
    Async(for<'a> fn(&'a [AnyValue], &'a AsyncCtx) -> Pending<'a>),
}
