//! The ways in which a task, and with it its step and its graph, can stop short.

use crate::engine::Ask;
use crate::engine::view::Interrupt;
use crate::error::Error;
use crate::observe::Ending;

pub(crate) type Flow<T = ()> = Result<T, Box<Halt>>;

pub(crate) enum Halt {
    Failed(Error),
    /// A parent command.
    Parent(Vec<Ask>),
    /// The run was cancelled, or a timeout further out passed.
    Cancelled,
    Drained,
    /// With no questions, at a breakpoint.
    Paused(Vec<Interrupt>),
}

impl Halt {
    /// Of the ways in which a step's tasks stopped, the lowest decides how the step does.
    pub(crate) fn rank(&self) -> u8 {
        match self {
            Self::Failed(Error::WrongAnswer { .. }) => 0,
            Self::Failed(_) => 1,
            Self::Parent(_) => 2,
            Self::Cancelled => 3,
            Self::Drained => 4,
            Self::Paused(_) => 5,
        }
    }

    /// How spans and metrics name a result.
    pub(crate) fn ending<T>(result: &Flow<T>) -> Ending<'_> {
        match result.as_ref().map_err(|halt| &**halt) {
            Ok(_) | Err(Self::Parent(_)) => Ending::Done,
            Err(Self::Failed(error)) => Ending::Failed(error),
            Err(Self::Cancelled) => Ending::Cancelled,
            Err(Self::Drained) => Ending::Drained,
            Err(Self::Paused(_)) => Ending::Paused,
        }
    }

    /// As the error of a call that cannot pause.
    #[allow(clippy::boxed_local, reason = "a halt travels boxed")]
    pub(crate) fn into_error(self: Box<Self>) -> Box<Error> {
        Box::new(match *self {
            Self::Failed(error) => error,
            Self::Drained => Error::Drained,
            Self::Cancelled | Self::Parent(_) | Self::Paused(_) => Error::Cancelled,
        })
    }

    /// How a step ends in which one task stopped like this and a later one like `later`.
    pub(crate) fn and(self, later: Halt) -> Halt {
        match (self, later) {
            (Self::Paused(mut questions), Self::Paused(more)) => {
                questions.extend(more);
                Self::Paused(questions)
            }
            (Self::Parent(mut asks), Self::Parent(more)) => {
                asks.extend(more);
                Self::Parent(asks)
            }
            (earlier, later) => std::cmp::min_by_key(earlier, later, Halt::rank),
        }
    }
}

impl From<Error> for Box<Halt> {
    #[cold]
    fn from(error: Error) -> Self {
        Box::new(Halt::Failed(error))
    }
}

impl From<Box<Error>> for Box<Halt> {
    #[cold]
    fn from(error: Box<Error>) -> Self {
        (*error).into()
    }
}
