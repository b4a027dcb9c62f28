//! What `#[task]` and `#[entrypoint]` generate calls to.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};

use crate::channel::{Codec, Value};
use crate::engine::view::AnyValue;
use crate::error::BoxError;
use crate::task::{Call, Caller, Fatal, Final, Task, TaskContext};

/// Asks what a concrete return type is: an inherent const that applies hides the one of [`Neither`].
pub struct Returned<R>(PhantomData<R>);

impl<T, E> Returned<Result<T, E>> {
    pub const IS_RESULT: bool = true;
}

impl<T, S> Returned<Final<T, S>> {
    pub const IS_FINAL: bool = true;
}

pub trait Neither {
    const IS_RESULT: bool = false;
    const IS_FINAL: bool = false;
}

impl<R> Neither for Returned<R> {}

/// A return type without its `Result`, if it `IS` one.
pub trait Outcome<const IS: bool> {
    type Value;
    type Error;

    fn into_result(self) -> Result<Self::Value, Self::Error>;
}

impl<T> Outcome<false> for T {
    type Value = T;
    type Error = std::convert::Infallible;

    fn into_result(self) -> Result<T, Self::Error> {
        Ok(self)
    }
}

impl<T, E> Outcome<true> for Result<T, E> {
    type Value = T;
    type Error = E;

    fn into_result(self) -> Self {
        self
    }
}

/// What an entrypoint gives its caller and what it saves, which differ if it `IS` a [`Final`].
pub trait Ending<const IS: bool> {
    type Output;
    type Saved;

    fn output(self) -> Self::Output;

    fn both(self) -> (Self::Output, Self::Saved)
    where
        Self::Output: Clone;
}

impl<T> Ending<false> for T {
    type Output = T;
    type Saved = T;

    fn output(self) -> T {
        self
    }

    fn both(self) -> (T, T)
    where
        T: Clone,
    {
        (self.clone(), self)
    }
}

impl<T, S> Ending<true> for Final<T, S> {
    type Output = T;
    type Saved = S;

    fn output(self) -> T {
        self.output
    }

    fn both(self) -> (T, S) {
        (self.output, self.save)
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a task's argument",
    label = "needs `Serialize`, since a call is known by its arguments",
    note = "add `#[derive(serde::Serialize)]` to it, or mark the parameter `#[untracked]`"
)]
pub trait Tracked {
    fn track(self) -> AnyValue;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + Send + Sync + 'static> Tracked for T {
    fn track(self) -> AnyValue {
        AnyValue::new(self)
    }
}

/// An argument that is no part of what its call is known by.
pub struct Untracked<T>(pub T);

impl<T> Serialize for Untracked<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_unit()
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a task's result",
    label = "needs `Clone`, `Serialize` and `Deserialize`",
    note = "a result is stored in the thread; add `#[derive(Clone, serde::Serialize, serde::Deserialize)]` to it"
)]
pub trait TaskResult {
    const CODEC: Codec;
}

#[diagnostic::do_not_recommend]
impl<T: Clone + Serialize + DeserializeOwned + Send + Sync + 'static> TaskResult for T {
    const CODEC: Codec = Codec::stored::<T>();
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a task's error",
    label = "its error must convert into `Box<dyn Error + Send + Sync>`",
    note = "implement `std::error::Error` for it"
)]
pub trait TaskError {
    fn boxed(self) -> BoxError;
}

#[diagnostic::do_not_recommend]
impl<E: Into<BoxError>> TaskError for E {
    fn boxed(self) -> BoxError {
        self.into()
    }
}

pub fn argument<T: 'static>(input: &[AnyValue], index: usize) -> &T {
    input[index].get().expect("`#[task]` takes out the types that it put in")
}

pub fn task_context<C: 'static>(task: &TaskContext) -> Result<&C, BoxError> {
    let lacking = || format!("it takes a run context of type `{}`, which this run lacks", std::any::type_name::<C>());
    let context = task.origin.lent.as_ref().unwrap_or(&task.origin.host.options.context);
    context.downcast_ref().ok_or_else(|| Fatal::new(lacking()).into())
}

pub fn task_result<T: Send + Sync + 'static>(value: T) -> Value {
    Box::new(Some(value))
}

pub fn call_task<T: Send + 'static, C: Caller>(ctx: &C, task: &'static Task, input: Vec<AnyValue>) -> Call<T, C> {
    Call::of(ctx.task(), task, input)
}
