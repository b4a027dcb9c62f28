//! Watches a value being decoded, and lists the stored fields that its type passes over.
//!
//! `serde_ignored` does this job only for maps whose keys are scalars, and fails on all others.

use std::cell::{Cell, RefCell};
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

#[derive(Default)]
pub(super) struct Unread<'de> {
    /// The latest text. Where a value is passed over, that is its field's name.
    text: Cell<&'de str>,
    pub(super) fields: RefCell<Vec<&'de str>>,
}

impl<'de> Unread<'de> {
    pub(super) fn watch<T>(&self, inner: T) -> Watched<'_, 'de, T> {
        Watched(inner, self)
    }
}

/// Any party to decoding. It passes each call on, and watches the parties that the call brings in.
pub(super) struct Watched<'a, 'de, T>(T, &'a Unread<'de>);

macro_rules! with_visitor {
    ($($method:ident($($name:ident: $type:ty),*)),*) => {$(
        fn $method<V: Visitor<'de>>(self, $($name: $type,)* visitor: V) -> Result<V::Value, Self::Error> {
            self.0.$method($($name,)* self.1.watch(visitor))
        }
    )*};
}

type Name = &'static str;
type Names = &'static [&'static str];

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Watched<'_, 'de, D> {
    type Error = D::Error;

    with_visitor! {
        deserialize_any(), deserialize_bool(), deserialize_char(), deserialize_f32(), deserialize_f64(),
        deserialize_i8(), deserialize_i16(), deserialize_i32(), deserialize_i64(), deserialize_i128(),
        deserialize_u8(), deserialize_u16(), deserialize_u32(), deserialize_u64(), deserialize_u128(),
        deserialize_str(), deserialize_string(), deserialize_bytes(), deserialize_byte_buf(), deserialize_identifier(),
        deserialize_option(), deserialize_unit(), deserialize_seq(), deserialize_map(), deserialize_tuple(len: usize),
        deserialize_unit_struct(name: Name), deserialize_newtype_struct(name: Name),
        deserialize_tuple_struct(name: Name, len: usize), deserialize_struct(name: Name, fields: Names),
        deserialize_enum(name: Name, variants: Names)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.1.fields.borrow_mut().push(self.1.text.get());
        self.0.deserialize_ignored_any(visitor)
    }

    fn is_human_readable(&self) -> bool {
        self.0.is_human_readable()
    }
}

macro_rules! scalars {
    ($($method:ident($($value:ident: $type:ty)?)),*) => {$(
        fn $method<E: serde::de::Error>(self, $($value: $type)?) -> Result<V::Value, E> {
            self.0.$method($($value)?)
        }
    )*};
}

macro_rules! compounds {
    ($($method:ident($trait:ident)),*) => {$(
        fn $method<A: $trait<'de>>(self, access: A) -> Result<V::Value, A::Error> {
            self.0.$method(self.1.watch(access))
        }
    )*};
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Watched<'_, 'de, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(f)
    }

    scalars! {
        visit_none(), visit_unit(), visit_bool(v: bool), visit_char(v: char), visit_f32(v: f32), visit_f64(v: f64),
        visit_i8(v: i8), visit_i16(v: i16), visit_i32(v: i32), visit_i64(v: i64), visit_i128(v: i128),
        visit_u8(v: u8), visit_u16(v: u16), visit_u32(v: u32), visit_u64(v: u64), visit_u128(v: u128),
        visit_str(v: &str), visit_bytes(v: &[u8]), visit_borrowed_bytes(v: &'de [u8])
    }

    compounds! {
        visit_some(Deserializer), visit_newtype_struct(Deserializer),
        visit_seq(SeqAccess), visit_map(MapAccess), visit_enum(EnumAccess)
    }

    fn visit_borrowed_str<E: serde::de::Error>(self, text: &'de str) -> Result<V::Value, E> {
        self.1.text.set(text);
        self.0.visit_borrowed_str(text)
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Watched<'_, 'de, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(self.1.watch(from))
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Watched<'_, 'de, A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        self.0.next_element_seed(self.1.watch(seed))
    }

    fn size_hint(&self) -> Option<usize> {
        self.0.size_hint()
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Watched<'_, 'de, A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        self.0.next_key_seed(self.1.watch(seed))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        self.0.next_value_seed(self.1.watch(seed))
    }

    fn size_hint(&self) -> Option<usize> {
        self.0.size_hint()
    }
}

impl<'a, 'de, A: EnumAccess<'de>> EnumAccess<'de> for Watched<'a, 'de, A> {
    type Error = A::Error;
    type Variant = Watched<'a, 'de, A::Variant>;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self::Variant), A::Error> {
        self.0.variant_seed(seed).map(|(name, variant)| (name, self.1.watch(variant)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Watched<'_, 'de, A> {
    type Error = A::Error;

    with_visitor! { tuple_variant(len: usize), struct_variant(fields: Names) }

    fn unit_variant(self) -> Result<(), A::Error> {
        self.0.unit_variant()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        self.0.newtype_variant_seed(self.1.watch(seed))
    }
}
