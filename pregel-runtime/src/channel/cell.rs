//! One shape for every value that the engine moves: an `Option<T>` whose `T` it does not know.

use std::any::Any;

/// What a channel or payload can hold.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the type of a channel or payload",
    note = "it must be `Clone + Send + Sync + 'static`; wrap it in an `Arc` if it cannot be cloned"
)]
pub trait Data: Clone + Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Clone + Send + Sync + 'static> Data for T {}

/// An `Option<T>`: a channel's field, a write or a payload.
pub trait Cell: Any + Send + Sync {
    /// The `T`.
    fn peek(&self) -> Option<&dyn Any>;
    /// Drops the `T`.
    fn clear(&mut self);
    /// Moves the contents of a cell of the same type into this one.
    fn take_from(&mut self, other: &mut dyn Cell);
}

/// A cell of its own. An emptied one is used again, so that a warm step does not allocate.
pub type Value = Box<dyn Cell>;

impl<T: Send + Sync + 'static> Cell for Option<T> {
    fn peek(&self) -> Option<&dyn Any> {
        self.as_ref().map(|value| value as &dyn Any)
    }

    fn clear(&mut self) {
        *self = None;
    }

    fn take_from(&mut self, other: &mut dyn Cell) {
        *self = cell_mut::<T>(other).take();
    }
}

const CHECKED: &str = "`graph!` checks every type that reaches a cell";

#[inline]
pub(crate) fn cell_ref<T: 'static>(cell: &dyn Cell) -> &Option<T> {
    (cell as &dyn Any).downcast_ref().expect(CHECKED)
}

#[inline]
pub(crate) fn cell_mut<T: 'static>(cell: &mut dyn Cell) -> &mut Option<T> {
    (cell as &mut dyn Any).downcast_mut().expect(CHECKED)
}

/// A graph's state struct, by position.
pub trait Channels: Any + Send + Sync {
    /// One field.
    fn cell(&self, channel: usize) -> &dyn Cell;
    /// One field, to change.
    fn cell_mut(&mut self, channel: usize) -> &mut dyn Cell;
    /// Empties every field.
    fn reset(&mut self);
}
