//! Turns a value into JSON, refusing what JSON would silently change.

use serde::ser::{self, Error as _, Serialize};
use serde_json::{Error, Value};

/// How deeply the lists and maps of a stored value may nest.
pub const MAX_DEPTH: usize = 100;

pub(super) fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Value, Error> {
    value.serialize(Check { depth: 0, in_some: false })?;
    serde_json::to_value(value)
}

/// Walks a value and writes nothing.
#[derive(Clone, Copy)]
struct Check {
    depth: usize,
    /// Whether the value at hand is directly inside a `Some`, where a null would be read as `None`.
    in_some: bool,
}

impl Check {
    fn nest(self, levels: usize) -> Result<Self, Error> {
        let depth = self.depth + levels;
        if depth > MAX_DEPTH {
            return Err(Error::custom(format_args!("it nests more than {MAX_DEPTH} levels deep")));
        }
        Ok(Check { depth, in_some: false })
    }
}

macro_rules! accept {
    ($($method:ident($($argument:ty),*);)*) => {$(
        fn $method(self, $(_: $argument),*) -> Result<(), Error> {
            Ok(())
        }
    )*};
}

macro_rules! nest {
    ($($method:ident($($argument:ty),*) by $levels:literal;)*) => {$(
        fn $method(self, $(_: $argument),*) -> Result<Self, Error> {
            self.nest($levels)
        }
    )*};
}

impl ser::Serializer for Check {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    accept! {
        serialize_bool(bool); serialize_char(char); serialize_str(&str); serialize_bytes(&[u8]);
        serialize_i8(i8); serialize_i16(i16); serialize_i32(i32); serialize_i64(i64); serialize_i128(i128);
        serialize_u8(u8); serialize_u16(u16); serialize_u32(u32); serialize_u64(u64); serialize_u128(u128);
        serialize_unit_variant(&'static str, u32, &'static str);
    }

    nest! {
        serialize_seq(Option<usize>) by 1;
        serialize_tuple(usize) by 1;
        serialize_tuple_struct(&'static str, usize) by 1;
        serialize_map(Option<usize>) by 1;
        serialize_struct(&'static str, usize) by 1;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) by 2;
        serialize_struct_variant(&'static str, u32, &'static str, usize) by 2;
    }

    fn serialize_f32(self, number: f32) -> Result<(), Error> {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> Result<(), Error> {
        if number.is_finite() { Ok(()) } else { Err(Error::custom(format_args!("{number} would come back as null"))) }
    }

    fn serialize_unit(self) -> Result<(), Error> {
        if self.in_some { Err(Error::custom("`Some` of a null value would come back as `None`")) } else { Ok(()) }
    }

    fn serialize_none(self) -> Result<(), Error> {
        self.serialize_unit()
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<(), Error> {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        value.serialize(Check { in_some: true, ..self })
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self.nest(1)?)
    }
}

macro_rules! visit_members {
    ($($compound:ident { $($method:ident($($name:ty)?)),* })*) => {$(
        impl ser::$compound for Check {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Result<(), Error> {
                value.serialize(*self)
            })*

            fn end(self) -> Result<(), Error> {
                Ok(())
            }
        }
    )*};
}

visit_members! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key(), serialize_value() }
    SerializeStruct { serialize_field(&'static str) }
    SerializeStructVariant { serialize_field(&'static str) }
}
