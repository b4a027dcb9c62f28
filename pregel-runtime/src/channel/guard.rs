//! A serializer that writes nothing and refuses what would not come back as it was.

use serde::ser::{self, Error as _, Serialize, Serializer};

/// How deep lists, maps, structs and enums may nest in a stored value.
pub(crate) const MAX_NESTING: usize = 100;

type Outcome<T = ()> = Result<T, serde::de::value::Error>;

#[derive(Clone, Copy)]
pub(super) struct Guard {
    depth: usize,
    /// Whether the value sits directly in a `Some`, where a nil would read back as `None`.
    in_some: bool,
    /// Whether the value is bound for JSON, which has no NaN or infinity.
    json: bool,
}

impl Guard {
    pub(super) fn check(value: &dyn erased_serde::Serialize, json: bool) -> Result<(), String> {
        value.serialize(Guard { depth: 0, in_some: false, json }).map_err(|error| error.to_string())
    }

    fn nested(self) -> Outcome<Self> {
        if self.depth == MAX_NESTING {
            return Err(ser::Error::custom(format_args!("it nests deeper than the limit of {MAX_NESTING} levels")));
        }
        Ok(Guard { depth: self.depth + 1, in_some: false, ..self })
    }

    fn nil(self) -> Outcome {
        if self.in_some {
            let reason = "it holds a `Some` around `None`, `()` or null, which would come back as `None`; use an enum";
            return Err(serde::de::value::Error::custom(reason));
        }
        Ok(())
    }
}

macro_rules! accept {
    ($($method:ident($type:ty)),*) => {$(
        fn $method(self, _: $type) -> Outcome {
            Ok(())
        }
    )*};
}

macro_rules! open {
    ($($method:ident($($type:ty),*)),*) => {$(
        fn $method(self, $(_: $type),*) -> Outcome<Self> {
            self.nested()
        }
    )*};
}

type Name = &'static str;

impl Serializer for Guard {
    type Ok = ();
    type Error = serde::de::value::Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    accept! {
        serialize_bool(bool), serialize_char(char), serialize_str(&str), serialize_bytes(&[u8]),
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64), serialize_i128(i128),
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64), serialize_u128(u128)
    }

    open! {
        serialize_seq(Option<usize>), serialize_tuple(usize), serialize_tuple_struct(Name, usize),
        serialize_tuple_variant(Name, u32, Name, usize), serialize_map(Option<usize>), serialize_struct(Name, usize),
        serialize_struct_variant(Name, u32, Name, usize)
    }

    fn serialize_f32(self, value: f32) -> Outcome {
        self.serialize_f64(value.into())
    }

    fn serialize_f64(self, value: f64) -> Outcome {
        if self.json && !value.is_finite() {
            return Err(Self::Error::custom(format_args!("JSON cannot hold the number {value}")));
        }
        Ok(())
    }

    fn serialize_none(self) -> Outcome {
        self.nil()
    }

    fn serialize_unit(self) -> Outcome {
        self.nil()
    }

    fn serialize_unit_struct(self, _: Name) -> Outcome {
        if self.json { self.nil() } else { Ok(()) }
    }

    fn serialize_unit_variant(self, _: Name, _: u32, _: Name) -> Outcome {
        Ok(())
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Outcome {
        value.serialize(Guard { in_some: true, ..self })
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Outcome {
        value.serialize(Guard { in_some: self.in_some, ..self.nested()? })
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(self, _: Name, _: u32, _: Name, value: &T) -> Outcome {
        value.serialize(self.nested()?)
    }

    fn is_human_readable(&self) -> bool {
        self.json
    }
}

macro_rules! compound {
    ($($trait:ident { $($method:ident($($key:ty)?)),* })*) => {$(
        impl ser::$trait for Guard {
            type Ok = ();
            type Error = serde::de::value::Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $key,)? value: &T) -> Outcome {
                value.serialize(*self)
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
    SerializeStruct { serialize_field(Name) }
    SerializeStructVariant { serialize_field(Name) }
}
