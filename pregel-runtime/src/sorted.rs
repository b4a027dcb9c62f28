//! Serializes a value with the items of each `HashSet` in a fixed order, so that equal values give equal bytes.
//!
//! Serde has no kind for sets. But it hands a set to `collect_seq` whole, where the name of its type tells.

use serde::ser::{self, Serialize, Serializer};

/// A value that serializes the same in every process.
pub(crate) struct Sorted<T>(pub(crate) T);

/// A serializer, or one of its lists, maps or structs, whose members are [`Sorted`].
struct Sorting<S>(S);

impl<T: Serialize> Serialize for Sorted<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(Sorting(out))
    }
}

fn is_hash_set<T>() -> bool {
    std::any::type_name::<T>().split('<').next().is_some_and(|path| path.ends_with("::HashSet"))
}

type Name = &'static str;

macro_rules! scalars {
    ($($method:ident($($name:ident: $type:ty),*))*) => {$(
        fn $method(self, $($name: $type),*) -> Result<S::Ok, S::Error> {
            self.0.$method($($name),*)
        }
    )*};
}

macro_rules! wrappers {
    ($($method:ident($($name:ident: $type:ty),*))*) => {$(
        fn $method<T: Serialize + ?Sized>(self, $($name: $type,)* value: &T) -> Result<S::Ok, S::Error> {
            self.0.$method($($name,)* &Sorted(value))
        }
    )*};
}

macro_rules! compounds {
    ($($compound:ident = $method:ident($($name:ident: $type:ty),*))*) => {$(
        type $compound = Sorting<S::$compound>;

        fn $method(self, $($name: $type),*) -> Result<Self::$compound, S::Error> {
            self.0.$method($($name),*).map(Sorting)
        }
    )*};
}

impl<S: Serializer> Serializer for Sorting<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<S::Ok, S::Error> {
        let items = items.into_iter().map(Sorted);
        if !is_hash_set::<I>() {
            return self.0.collect_seq(items);
        }
        let mut items: Vec<_> = items.collect();
        // An item that does not serialize fails below.
        items.sort_by_cached_key(|item| rmp_serde::to_vec(item).ok());
        self.0.collect_seq(items)
    }

    fn is_human_readable(&self) -> bool {
        self.0.is_human_readable()
    }

    scalars! {
        serialize_bool(it: bool) serialize_char(it: char) serialize_str(it: &str) serialize_bytes(it: &[u8])
        serialize_i8(it: i8) serialize_i16(it: i16) serialize_i32(it: i32) serialize_i64(it: i64)
        serialize_u8(it: u8) serialize_u16(it: u16) serialize_u32(it: u32) serialize_u64(it: u64)
        serialize_i128(it: i128) serialize_u128(it: u128) serialize_f32(it: f32) serialize_f64(it: f64)
        serialize_none() serialize_unit() serialize_unit_struct(name: Name)
        serialize_unit_variant(name: Name, index: u32, variant: Name)
    }

    wrappers! {
        serialize_some()
        serialize_newtype_struct(name: Name)
        serialize_newtype_variant(name: Name, index: u32, variant: Name)
    }

    compounds! {
        SerializeSeq = serialize_seq(length: Option<usize>)
        SerializeMap = serialize_map(length: Option<usize>)
        SerializeTuple = serialize_tuple(length: usize)
        SerializeTupleStruct = serialize_tuple_struct(name: Name, length: usize)
        SerializeStruct = serialize_struct(name: Name, length: usize)
        SerializeTupleVariant = serialize_tuple_variant(name: Name, index: u32, variant: Name, length: usize)
        SerializeStructVariant = serialize_struct_variant(name: Name, index: u32, variant: Name, length: usize)
    }
}

macro_rules! members {
    ($($compound:ident { $($method:ident($($field:ident)?))* })*) => {$(
        impl<S: ser::$compound> ser::$compound for Sorting<S> {
            type Ok = S::Ok;
            type Error = S::Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($field: Name,)? value: &T) -> Result<(), S::Error> {
                self.0.$method($($field,)? &Sorted(value))
            })*

            fn end(self) -> Result<S::Ok, S::Error> {
                self.0.end()
            }
        }
    )*};
}

members! {
    SerializeSeq { serialize_element() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeStruct { serialize_field(field) }
    SerializeTupleVariant { serialize_field() }
    SerializeStructVariant { serialize_field(field) }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, HashSet};

    use serde_json::json;

    use super::Sorted;

    #[test]
    fn sets_are_sorted_at_any_depth_and_lists_are_not() {
        #[derive(serde::Serialize)]
        enum Outer {
            Both { sets: BTreeMap<u8, Option<Vec<HashSet<u8>>>>, list: Vec<u8> },
        }

        let value = Outer::Both { sets: [(1, Some(vec![(0..50).collect(), [0].into()]))].into(), list: vec![2, 1] };
        let ordered: Vec<u8> = (0..50).collect();
        assert_eq!(json!(Sorted(value)), json!({"Both": {"sets": {"1": [ordered, [0]]}, "list": [2, 1]}}));
    }
}
