//! How each kind of channel takes a write.

use std::collections::BTreeSet;

use super::codec::Storable;
use super::{Add, Append, Cell, Codec, Data, Merge, Probe, Reduce, cell_mut, pack};
use crate::error::BoxError;
use crate::wiring::Kind;

/// Moves a write into a value, and says whether that changed it.
pub type Fold = fn(&mut dyn Cell, &mut dyn Cell) -> Result<bool, BoxError>;

/// Turns the stored bytes of one version of a type into those of the next.
pub type Migration = fn(&[u8]) -> Result<Vec<u8>, String>;

/// The typed half of one channel.
#[derive(Clone, Copy)]
pub struct Ops {
    pub(crate) value: &'static Codec,
    pub(crate) write: &'static Codec,
    pub(crate) fold: Fold,
    /// Gives an empty cell its default.
    pub(crate) start: Option<fn(&mut dyn Cell)>,
    /// Folds a later write into an earlier one. It leaves the later one in its cell if it cannot.
    pub(crate) combine: Option<Fold>,
    /// Gives an empty cell the write that adds nothing.
    pub(crate) nothing: Option<fn(&mut dyn Cell)>,
    /// Whether checkpoints hold the writes and not the value.
    pub(crate) replay: bool,
    pub(crate) migrations: &'static [Migration],
    /// Whether an untracked channel's input is stored all the same, for a replay of `__start__`.
    pub(crate) stores_input: bool,
    /// Whether a reducer's start is a version that a subscriber which has never run has yet to see.
    pub(crate) start_triggers: bool,
}

/// A list whose items a topic collects.
#[diagnostic::on_unimplemented(message = "a topic holds a `Vec`, not `{Self}`")]
pub trait List {
    const FOLD: Fold;
}

impl<T: 'static> List for Vec<T> {
    const FOLD: Fold = |value, write| {
        let Some(items) = cell_mut::<Self>(write).take().filter(|items| !items.is_empty()) else { return Ok(false) };
        match cell_mut::<Self>(value) {
            Some(list) => list.extend(items),
            empty => *empty = Some(items),
        }
        Ok(true)
    };
}

#[diagnostic::on_unimplemented(message = "a barrier takes names, so its type is `String`, not `{Self}`")]
pub trait BarrierName {}

impl BarrierName for String {}

#[diagnostic::on_unimplemented(message = "a barrier's `names` channel holds a `Vec<String>`, not `{Self}`")]
pub trait BarrierNames {}

impl BarrierNames for Vec<String> {}

impl Ops {
    /// A channel whose write replaces its value.
    pub const fn replacing(codec: &'static Codec) -> Self {
        Self::folding(codec, codec, |value, write| {
            value.take_from(write);
            Ok(true)
        })
    }

    pub const fn folding(value: &'static Codec, write: &'static Codec, fold: Fold) -> Self {
        let (start, combine, nothing) = (None, None, None);
        Ops {
            value,
            write,
            fold,
            start,
            combine,
            nothing,
            replay: false,
            migrations: &[],
            stores_input: false,
            start_triggers: false,
        }
    }

    pub const fn topic<T: List>(codec: &'static Codec, accumulate: bool) -> Self {
        Ops { combine: Some(T::FOLD), replay: accumulate, ..Self::folding(codec, codec, T::FOLD) }
    }

    /// `Name` is the type that the barrier was declared with, and `Names` that of the channel with its names.
    pub const fn barrier<Name: BarrierName, Names: BarrierNames>() -> Self {
        #[cfg(not(feature = "schema"))]
        use super::Fallback as _;
        type Arrived = BTreeSet<String>;
        let names =
            &const { Codec::stored::<Arrived>().probed(Probe::<Arrived>::DEBUG, Probe::<Arrived>::EQUAL, None) };
        let name = &const {
            Codec::stored::<String>().probed(Probe::<String>::DEBUG, Probe::<String>::EQUAL, Probe::<String>::SCHEMA)
        };
        Self::folding(names, name, |value, write| {
            let name = cell_mut::<String>(write).take();
            Ok(name.is_some_and(|name| cell_mut::<BTreeSet<String>>(value).get_or_insert_default().insert(name)))
        })
    }

    const fn built_in<T: Default + 'static>(codec: &'static Codec, fold: Fold, replay: bool) -> Self {
        let default: fn(&mut dyn Cell) = |cell| start(cell, T::default());
        let ops = Self::folding(codec, codec, fold);
        Ops { start: Some(default), nothing: Some(default), combine: Some(fold), replay, ..ops }
    }

    pub const fn append<T: Append + 'static>(codec: &'static Codec) -> Self {
        Self::built_in::<T>(codec, |value, write| reduce::<T, T, _>(value, write, T::fold), true)
    }

    pub const fn add<T: Add + 'static>(codec: &'static Codec) -> Self {
        Self::built_in::<T>(codec, |value, write| reduce::<T, T, _>(value, write, T::fold), false)
    }

    pub const fn merge<T: Merge + 'static>(codec: &'static Codec) -> Self {
        Self::built_in::<T>(codec, |value, write| reduce::<T, T, _>(value, write, T::fold), true)
    }

    pub const fn own<T: Reduce + 'static>(value: &'static Codec, write: &'static Codec) -> Self {
        let ops = Self::folding(value, write, |value, write| reduce::<T, T::Write, _>(value, write, T::reduce));
        let combine: Fold = |earlier, later| {
            let later = cell_mut::<T::Write>(later);
            if let Some(earlier) = cell_mut::<T::Write>(earlier) {
                *later = later.take().and_then(|later| T::combine(earlier, later));
            }
            Ok(true)
        };
        Ops { combine: Some(combine), replay: T::REPLAY, ..ops }
    }

    pub const fn starting(mut self, start: fn(&mut dyn Cell)) -> Self {
        self.start = Some(start);
        self
    }

    pub const fn replayed(mut self) -> Self {
        self.replay = true;
        self
    }

    pub const fn like_langgraph(self, stores_input: bool, start_triggers: bool) -> Self {
        Ops { stores_input, start_triggers, ..self }
    }

    pub const fn migrating(mut self, migrations: &'static [Migration]) -> Self {
        self.migrations = migrations;
        self
    }

    /// Takes one write. `first` says that it is the channel's first of this step.
    #[inline]
    pub(crate) fn take(
        &self,
        kind: &Kind<'_>,
        value: &mut dyn Cell,
        write: &mut dyn Cell,
        first: bool,
        overwrite: bool,
    ) -> Result<bool, BoxError> {
        if overwrite || kind.is_single_writer() {
            value.take_from(write);
            return Ok(true);
        }
        if first && kind.lasts_one_step() {
            value.clear();
        }
        (self.fold)(value, write)
    }

    /// Puts a cell back to its default, or empties it.
    pub(crate) fn restart(&self, value: &mut dyn Cell) {
        match self.start {
            Some(start) => start(value),
            None => value.clear(),
        }
    }

    /// The codec of a write's value.
    pub(crate) fn codec(&self, overwrite: bool) -> &'static Codec {
        if overwrite { self.value } else { self.write }
    }
}

/// A function that folds a `W` into a `T`. `Form` tells its signatures apart.
#[diagnostic::on_unimplemented(
    message = "this function cannot fold a `{W}` into a `{T}`",
    note = "a reducer is `fn(&mut {T}, {W})`, which may return `Result<(), E>`, or `fn({T}, {W}) -> {T}`",
    note = "if its writes have a type of their own, name it: `#[reduce(function, write = Type)]`"
)]
pub trait Reducer<T, W, Form> {
    fn fold(self, value: &mut Option<T>, write: W) -> Result<(), BoxError>;
}

impl<T, W, F: Fn(&mut T, W)> Reducer<T, W, [(); 0]> for F {
    fn fold(self, value: &mut Option<T>, write: W) -> Result<(), BoxError> {
        value.as_mut().map(|value| self(value, write)).ok_or_else(|| EMPTY.into())
    }
}

impl<T, W, E: Into<BoxError>, F: Fn(&mut T, W) -> Result<(), E>> Reducer<T, W, (E,)> for F {
    #[inline]
    fn fold(self, value: &mut Option<T>, write: W) -> Result<(), BoxError> {
        self(value.as_mut().ok_or(EMPTY)?, write).map_err(Into::into)
    }
}

impl<T, W, F: Fn(T, W) -> T> Reducer<T, W, [(); 1]> for F {
    fn fold(self, value: &mut Option<T>, write: W) -> Result<(), BoxError> {
        *value = Some(self(value.take().ok_or(EMPTY)?, write));
        Ok(())
    }
}

const EMPTY: &str = "the reducer has no value to fold into";

#[inline]
pub fn reduce<T: 'static, W: 'static, Form>(
    value: &mut dyn Cell,
    write: &mut dyn Cell,
    reducer: impl Reducer<T, W, Form>,
) -> Result<bool, BoxError> {
    let Some(write) = cell_mut::<W>(write).take() else { return Ok(false) };
    reducer.fold(cell_mut(value), write).map(|()| true)
}

pub fn start<T: 'static>(cell: &mut dyn Cell, value: T) {
    *cell_mut(cell) = Some(value);
}

pub fn migrate<Old: Data + Storable, New: Data + Storable>(
    bytes: &[u8],
    function: fn(Old) -> New,
) -> Result<Vec<u8>, String> {
    let old = cell_mut::<Old>(&mut *pack::decode(&Codec::stored::<Old>(), bytes)?).take();
    let new =
        crate::error::contain(|| old.map(function)).map_err(|panic| format!("its migration panicked: {panic}"))?;
    pack::encode(&Codec::stored::<New>(), new.peek().ok_or("it is empty")?, usize::MAX)
}
