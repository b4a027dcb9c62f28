//! What can be done with the values of one type, as plain function pointers.

use std::any::{Any, TypeId};
use std::fmt::{self, Debug};
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::exact::Shortcut;
use super::{Cell, Data, Value, cell_mut};

type Show = fn(&dyn Any) -> &dyn erased_serde::Serialize;
type Parse = fn(&mut dyn erased_serde::Deserializer<'_>) -> Result<Value, erased_serde::Error>;
type Equal = fn(&dyn Any, &dyn Any) -> bool;
type Describe = fn(&dyn Any, &mut fmt::Formatter<'_>) -> fmt::Result;
#[cfg(feature = "schema")]
type Schema = fn(&mut schemars::SchemaGenerator) -> schemars::Schema;
#[cfg(not(feature = "schema"))]
type Schema = std::convert::Infallible;

/// The operations of one type. They are made once per type, however many graphs use it.
#[derive(Clone, Copy)]
pub struct Codec {
    type_id: TypeId,
    empty: fn() -> Value,
    clone_into: fn(&dyn Any, &mut dyn Cell),
    show: Option<Show>,
    parse: Option<Parse>,
    describe: Option<Describe>,
    equal: Option<Equal>,
    pub(super) exact: Option<Shortcut>,
    #[cfg_attr(not(feature = "schema"), expect(dead_code))]
    pub(crate) schema: Option<Schema>,
}

/// A type that can be in a checkpoint.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in a checkpoint",
    label = "needs `Serialize` and `Deserialize`",
    note = "add `#[derive(serde::Serialize, serde::Deserialize)]` to it, or mark the channel `#[untracked]`"
)]
pub trait Storable {
    const SHOW: Show;
    const PARSE: Parse;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Storable for T {
    const SHOW: Show = show::<T>;
    const PARSE: Parse = parse::<T>;
}

fn of<T: 'static>(value: &dyn Any) -> &T {
    value.downcast_ref().expect("a codec meets only values of its own type")
}

fn show<T: Serialize + 'static>(value: &dyn Any) -> &dyn erased_serde::Serialize {
    of::<T>(value)
}

fn parse<T: DeserializeOwned + Send + Sync + 'static>(
    from: &mut dyn erased_serde::Deserializer<'_>,
) -> Result<Value, erased_serde::Error> {
    Ok(Box::new(Some(erased_serde::deserialize::<T>(from)?)))
}

impl Codec {
    /// For a type with serde.
    pub const fn stored<T: Data + Storable>() -> Self {
        Self::untracked::<T>(Some(T::SHOW), Some(T::PARSE))
    }

    /// For a type that may lack it. The arguments come from [`Probe`].
    pub const fn untracked<T: Data>(show: Option<Show>, parse: Option<Parse>) -> Self {
        Codec {
            type_id: TypeId::of::<T>(),
            empty: || Box::new(None::<T>),
            clone_into: |value, cell| *cell_mut(cell) = Some(of::<T>(value).clone()),
            show,
            parse,
            describe: None,
            equal: None,
            exact: None,
            schema: None,
        }
    }

    /// Adds `Debug`, `PartialEq` and `JsonSchema`, from [`Probe`].
    pub const fn probed(self, describe: Option<Describe>, equal: Option<Equal>, schema: Option<Schema>) -> Self {
        Codec { describe, equal, schema, ..self }
    }

    /// Adds the short way to its bytes that a standard type has, from [`Probe`].
    pub const fn exact(self, exact: Option<Shortcut>) -> Self {
        Codec { exact, ..self }
    }

    /// Adds `PartialEq` alone, which is all that a payload needs.
    pub const fn compared(self, equal: Option<Equal>) -> Self {
        Codec { equal, ..self }
    }

    /// Whether the type has `Serialize`, and whether it has `Deserialize`.
    #[cfg(feature = "schema")]
    pub(crate) fn has_serde(&self) -> (bool, bool) {
        (self.show.is_some(), self.parse.is_some())
    }

    pub(crate) fn equal(&self, a: &dyn Any, b: &dyn Any) -> bool {
        self.equal.is_some_and(|equal| equal(a, b))
    }

    pub(crate) fn is_for_same_type(&self, other: &Codec) -> bool {
        self.type_id == other.type_id
    }

    pub(crate) fn empty(&self) -> Value {
        (self.empty)()
    }

    pub(crate) fn clone_into(&self, value: &dyn Any, cell: &mut dyn Cell) {
        (self.clone_into)(value, cell);
    }

    /// A cell with a clone of `value`, if there is one.
    pub(crate) fn duplicate(&self, value: Option<&dyn Any>) -> Value {
        let mut cell = self.empty();
        if let Some(value) = value {
            self.clone_into(value, &mut *cell);
        }
        cell
    }

    pub(crate) fn show<'a>(&self, value: &'a dyn Any) -> Option<&'a dyn erased_serde::Serialize> {
        self.show.map(|show| show(value))
    }

    pub(crate) fn parse<'de, D: serde::Deserializer<'de>>(&self, from: D) -> Result<Value, D::Error> {
        use serde::de::Error;
        let parse = self.parse.ok_or_else(|| D::Error::custom("its type does not implement `Deserialize`"))?;
        parse(&mut <dyn erased_serde::Deserializer<'_>>::erase(from)).map_err(D::Error::custom)
    }

    /// `value` through `Debug`, or else as JSON.
    pub(crate) fn describe(&self, value: &dyn Any, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.describe {
            Some(describe) => describe(value, f),
            None => {
                f.write_str(self.show(value).and_then(|v| serde_json::to_string(v).ok()).as_deref().unwrap_or(".."))
            }
        }
    }
}

/// Asks whether a concrete type has a trait: an inherent const that applies hides the one of [`Fallback`].
pub struct Probe<T>(PhantomData<T>);

impl<T: Serialize + 'static> Probe<T> {
    pub const SHOW: Option<Show> = Some(show::<T>);
}

impl<T: DeserializeOwned + Send + Sync + 'static> Probe<T> {
    pub const PARSE: Option<Parse> = Some(parse::<T>);
}

impl<T: Debug + 'static> Probe<T> {
    pub const DEBUG: Option<Describe> = Some(|value, f| of::<T>(value).fmt(f));
}

impl<T: PartialEq + 'static> Probe<T> {
    pub const EQUAL: Option<Equal> = Some(|a, b| of::<T>(a) == of::<T>(b));
}

#[cfg(feature = "schema")]
impl<T: schemars::JsonSchema> Probe<T> {
    pub const SCHEMA: Option<Schema> = Some(schemars::SchemaGenerator::subschema_for::<T>);
}

/// The answers of [`Probe`] for a type without the trait.
pub trait Fallback {
    const SHOW: Option<Show> = None;
    const PARSE: Option<Parse> = None;
    const DEBUG: Option<Describe> = None;
    const EQUAL: Option<Equal> = None;
    const EXACT: Option<Shortcut> = None;
    const SCHEMA: Option<Schema> = None;
}

impl<T> Fallback for Probe<T> {}
