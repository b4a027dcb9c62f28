//! A serializer that writes nothing. It refuses what the format would lose, and takes a value's fingerprint.

use std::cell::Cell;

use serde::ser::{self, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// How deep lists, maps, structs and enums may nest in a stored value.
pub(crate) const MAX_NESTING: usize = 100;

type Outcome<T = ()> = Result<T, serde::de::value::Error>;

/// The format that a value is bound for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    MessagePack,
    Json,
}

/// The least number of bytes that a value's encoding takes.
pub(super) fn survey(value: &dyn erased_serde::Serialize, format: Format, max: usize) -> Result<usize, String> {
    Ok(Pass { format, max, bytes: Cell::new(0), fingerprint: None }.over(value)?.bytes.get())
}

/// A hash of every scalar, with its Rust type and the names of all that it sits in. It leaves out the order of items,
/// which a set or map may change.
pub(super) fn fingerprint(value: &dyn erased_serde::Serialize, max: usize) -> Result<Option<u64>, String> {
    let pass = Pass { format: Format::MessagePack, max, bytes: Cell::new(0), fingerprint: Some(Cell::new(0)) };
    Ok(pass.over(value)?.fingerprint.map(Cell::into_inner))
}

pub(super) fn too_large(max: usize) -> String {
    format!("it is larger than the limit `value_bytes` of {max}; `Limits` can raise it")
}

struct Pass {
    format: Format,
    max: usize,
    bytes: Cell<usize>,
    /// Absent unless it is asked for.
    fingerprint: Option<Cell<u64>>,
}

impl Pass {
    fn over(self, value: &dyn erased_serde::Serialize) -> Result<Self, String> {
        value.serialize(Guard { pass: &self, path: 0, depth: 0, in_some: false }).map_err(|error| error.to_string())?;
        Ok(self)
    }
}

#[derive(Clone, Copy)]
struct Guard<'a> {
    pass: &'a Pass,
    /// A hash of all that the value sits in.
    path: u64,
    depth: usize,
    /// Whether the value sits directly in a `Some`, where a nil would read back as `None`.
    in_some: bool,
}

fn refuse<T>(reason: impl std::fmt::Display) -> Outcome<T> {
    Err(ser::Error::custom(reason))
}

impl Guard<'_> {
    fn under(self, label: &str) -> Self {
        match self.pass.fingerprint {
            Some(_) => Guard { path: xxh3_64_with_seed(label.as_bytes(), self.path), ..self },
            None => self,
        }
    }

    /// Counts one item, which takes `bytes` or more when it is encoded.
    fn count(self, kind: &str, content: &[u8], bytes: usize) -> Outcome {
        let bytes = self.pass.bytes.get().saturating_add(bytes);
        if bytes > self.pass.max {
            return refuse(too_large(self.pass.max));
        }
        self.pass.bytes.set(bytes);
        if let Some(sum) = &self.pass.fingerprint {
            sum.set(sum.get().wrapping_add(xxh3_64_with_seed(content, self.under(kind).path)));
        }
        Ok(())
    }

    fn deeper(self) -> Outcome<Self> {
        if self.depth == MAX_NESTING {
            return refuse(format_args!("it nests deeper than the limit of {MAX_NESTING} levels"));
        }
        Ok(Guard { depth: self.depth + 1, ..self })
    }

    fn open(self, name: &str) -> Outcome<Self> {
        self.count(name, &[], 1)?;
        Ok(Guard { in_some: false, ..self.deeper()?.under(name) })
    }

    /// JSON gives such a variant two levels, and its reader takes no more than 128.
    fn open_variant(self, name: &str, variant: &str) -> Outcome<Self> {
        let outer = if self.pass.format == Format::Json { self.deeper()? } else { self };
        outer.under(name).open(variant)
    }

    fn nil(self, kind: &str) -> Outcome {
        if self.in_some {
            return refuse(
                "it holds a `Some` around `None`, `()` or null, which would come back as `None`; use an enum",
            );
        }
        self.count(kind, &[], 1)
    }

    fn float(self, value: f64, bits: &[u8]) -> Outcome {
        if self.pass.format == Format::Json && !value.is_finite() {
            return refuse(format_args!("JSON cannot hold the number {value}"));
        }
        self.count("float", bits, 1 + bits.len())
    }
}

macro_rules! integers {
    ($($method:ident($type:ty)),*) => {$(
        fn $method(self, value: $type) -> Outcome {
            self.count(stringify!($type), &value.to_le_bytes(), 1)
        }
    )*};
}

type Name = &'static str;

impl Serializer for Guard<'_> {
    type Ok = ();
    type Error = serde::de::value::Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    integers! {
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64), serialize_i128(i128),
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64), serialize_u128(u128)
    }

    fn serialize_bool(self, value: bool) -> Outcome {
        self.count("bool", &[value.into()], 1)
    }

    fn serialize_char(self, value: char) -> Outcome {
        self.count("char", &u32::from(value).to_le_bytes(), 2)
    }

    fn serialize_str(self, value: &str) -> Outcome {
        self.count("str", value.as_bytes(), 1 + value.len())
    }

    fn serialize_bytes(self, value: &[u8]) -> Outcome {
        self.count("bytes", value, 1 + value.len())
    }

    fn serialize_f32(self, value: f32) -> Outcome {
        self.float(value.into(), &value.to_le_bytes())
    }

    fn serialize_f64(self, value: f64) -> Outcome {
        self.float(value, &value.to_le_bytes())
    }

    fn serialize_none(self) -> Outcome {
        self.nil("None")
    }

    fn serialize_unit(self) -> Outcome {
        self.nil("()")
    }

    fn serialize_unit_struct(self, name: Name) -> Outcome {
        match self.pass.format {
            Format::Json => self.nil(name),
            Format::MessagePack => self.count(name, &[], 1),
        }
    }

    fn serialize_unit_variant(self, name: Name, _: u32, variant: Name) -> Outcome {
        self.count(name, variant.as_bytes(), 1 + variant.len())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Outcome {
        // A transparent struct can chain `Some`s with nothing else between them.
        let inner = if self.in_some { self.deeper()? } else { self };
        value.serialize(Guard { in_some: true, ..inner.under("Some") })
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: Name, value: &T) -> Outcome {
        value.serialize(self.deeper()?.under(name))
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, name: Name, _: u32, variant: Name, value: &T) -> Outcome {
        value.serialize(self.under(name).open(variant)?)
    }

    fn serialize_seq(self, _: Option<usize>) -> Outcome<Self> {
        self.open("list")
    }

    fn serialize_tuple(self, _: usize) -> Outcome<Self> {
        self.open("tuple")
    }

    fn serialize_map(self, _: Option<usize>) -> Outcome<Self> {
        self.open("map")
    }

    fn serialize_tuple_struct(self, name: Name, _: usize) -> Outcome<Self> {
        self.open(name)
    }

    fn serialize_struct(self, name: Name, _: usize) -> Outcome<Self> {
        self.open(name)
    }

    fn serialize_tuple_variant(self, name: Name, _: u32, variant: Name, _: usize) -> Outcome<Self> {
        self.open_variant(name, variant)
    }

    fn serialize_struct_variant(self, name: Name, _: u32, variant: Name, _: usize) -> Outcome<Self> {
        self.open_variant(name, variant)
    }
}

macro_rules! compound {
    ($($trait:ident { $($method:ident($($field:ident)?)),* })*) => {$(
        impl ser::$trait for Guard<'_> {
            type Ok = ();
            type Error = serde::de::value::Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($field: Name,)? value: &T) -> Outcome {
                $(self.serialize_str($field)?;)?
                value.serialize((*self)$(.under($field))?)
            })*

            fn end(self) -> Outcome {
                Ok(())
            }
        }
    )*};
}

compound! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key(), serialize_value() }
    SerializeStruct { serialize_field(field) }
    SerializeStructVariant { serialize_field(field) }
}
