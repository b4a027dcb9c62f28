//! The built-in reducers, and the ways to write past one.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, Hash};
use std::time::Duration;

use crate::error::BoxError;

/// Replaces a reducer's value. It beats every other write of its step, and two in one step conflict.
///
/// ```
/// # use pregel_runtime::prelude::*;
/// #[node(write = "log")]
/// fn forget() -> Overwrite<Vec<String>> {
///     Overwrite(Vec::new())
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overwrite<T>(pub T);

/// A write to a reducer whose writes are `W` and whose value is `T`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change<W, T = W> {
    /// Fold this into the value.
    Add(W),
    /// Replace the value.
    Overwrite(T),
}

impl<W, T> From<W> for Change<W, T> {
    fn from(write: W) -> Self {
        Self::Add(write)
    }
}

/// A type that is its own reducer, for a channel marked `#[reduce]`.
///
/// ```
/// # use pregel_runtime::{BoxError, Reduce};
/// #[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
/// struct Best(u32);
///
/// impl Reduce for Best {
///     type Write = u32;
///
///     fn reduce(&mut self, score: u32) -> Result<(), BoxError> {
///         self.0 = self.0.max(score);
///         Ok(())
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not implement `Reduce`",
    note = "name a reducer, as in `#[reduce(append)]` or `#[reduce(my_function)]`"
)]
pub trait Reduce {
    /// What a node returns.
    type Write;

    /// Whether checkpoints store the writes, which loading folds again, and not the whole value. `reduce` must
    /// then give the same result every time, in every later version of the program.
    const REPLAY: bool = false;

    /// Folds one write in. An error refuses the step.
    fn reduce(&mut self, write: Self::Write) -> Result<(), BoxError>;

    /// Makes `earlier` stand for both writes, or gives `later` back. A subgraph uses this to hand back its
    /// additions as one write.
    fn combine(earlier: &mut Self::Write, later: Self::Write) -> Option<Self::Write> {
        let _ = earlier;
        Some(later)
    }
}

/// What `#[reduce(append)]` works on.
#[diagnostic::on_unimplemented(
    message = "`#[reduce(append)]` does not work on `{Self}`",
    note = "it takes a `Vec`, `VecDeque` or `String`; for another type name a function of your own"
)]
pub trait Append: Default {
    /// Folds one write in.
    fn fold(&mut self, write: Self) -> Result<(), BoxError>;
}

/// What `#[reduce(add)]` works on.
#[diagnostic::on_unimplemented(
    message = "`#[reduce(add)]` does not work on `{Self}`",
    note = "it takes a number or a `Duration`; use `append` for a list or string, or name a function of your own"
)]
pub trait Add: Default {
    /// Folds one write in.
    fn fold(&mut self, write: Self) -> Result<(), BoxError>;
}

/// What `#[reduce(merge)]` works on.
#[diagnostic::on_unimplemented(
    message = "`#[reduce(merge)]` does not work on `{Self}`",
    note = "it takes a map or a set; for another type name a function of your own"
)]
pub trait Merge: Default {
    /// Folds one write in.
    fn fold(&mut self, write: Self) -> Result<(), BoxError>;
}

macro_rules! extending {
    ($($trait:ident for [$($generics:tt)*] $type:ty;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> $trait for $type {
            #[inline]
            fn fold(&mut self, write: Self) -> Result<(), BoxError> {
                self.extend(write);
                Ok(())
            }
        }
    )*};
}

extending! {
    Append for [T] Vec<T>;
    Append for [T] VecDeque<T>;
    Merge for [K: Eq + Hash, V, S: BuildHasher + Default] HashMap<K, V, S>;
    Merge for [K: Eq + Hash, S: BuildHasher + Default] HashSet<K, S>;
    Merge for [K: Ord, V] BTreeMap<K, V>;
    Merge for [K: Ord] BTreeSet<K>;
    Merge for [] serde_json::Map<String, serde_json::Value>;
}

#[diagnostic::do_not_recommend]
impl Append for String {
    fn fold(&mut self, write: Self) -> Result<(), BoxError> {
        self.push_str(&write);
        Ok(())
    }
}

macro_rules! adding {
    ($sum:expr => $($type:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl Add for $type {
            #[inline]
            fn fold(&mut self, write: Self) -> Result<(), BoxError> {
                let sum: fn(Self, Self) -> Option<Self> = $sum;
                *self = sum(*self, write).ok_or_else(|| format!("{self:?} + {write:?} overflows"))?;
                Ok(())
            }
        }
    )*};
}

adding!(Self::checked_add => i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, Duration);
adding!(|a, b| Some(a + b) => f32, f64);
