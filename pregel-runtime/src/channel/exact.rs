//! The standard types that always come back from their bytes as they were, so that nothing needs checking first.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use serde::Serialize;

use super::Probe;

/// The short ways of one type.
#[derive(Clone, Copy)]
pub struct Shortcut {
    pub(super) most_bytes: fn(&dyn Any) -> Option<usize>,
    /// Gives nothing if the value may take more than this many bytes.
    pub(super) encode: fn(&dyn Any, usize) -> Option<Vec<u8>>,
}

/// No type of a user's can have it, and none of these nests deeper than its own name does.
pub trait Exact: Serialize + 'static {
    /// No fewer bytes than it takes, and less than twice as many.
    fn most_bytes(&self) -> usize;
}

macro_rules! exact {
    ($([$($parameter:ident),*] $type:ty: |$value:pat_param| $bytes:expr;)*) => {$(
        impl<$($parameter: Exact),*> Exact for $type {
            #[inline]
            fn most_bytes(&self) -> usize {
                let $value = self;
                $bytes
            }
        }
    )*};
}

#[inline]
fn number(value: i128) -> usize {
    match value {
        -32..128 => 1,
        -0x8000..0x10000 => 3,
        _ => 9,
    }
}

/// What holds this many bytes or items, apart from them.
#[inline]
fn frame(length: usize) -> usize {
    if length < 16 { 1 } else { 5 }
}

fn items<'a, T: Exact>(items: impl ExactSizeIterator<Item = &'a T>) -> usize {
    frame(items.len()) + items.map(T::most_bytes).sum::<usize>()
}

exact! {
    [] bool: |_| 1; [] f32: |_| 5; [] f64: |_| 9;
    [] u8: |&n| number(n.into()); [] u16: |&n| number(n.into()); [] u32: |&n| number(n.into());
    [] i8: |&n| number(n.into()); [] i16: |&n| number(n.into()); [] i32: |&n| number(n.into());
    [] u64: |&n| number(n.into()); [] usize: |&n| number(n as i128);
    [] i64: |&n| number(n.into()); [] isize: |&n| number(n as i128);
    [] String: |text| frame(text.len()) + text.len();
    [T] Vec<T>: |list| items(list.iter());
    [T] VecDeque<T>: |list| items(list.iter());
    [T] BTreeSet<T>: |set| items(set.iter());
    [T] HashSet<T>: |set| items(set.iter());
    [K, V] BTreeMap<K, V>: |map| items(map.keys()) + map.values().map(V::most_bytes).sum::<usize>();
    [K, V] HashMap<K, V>: |map| items(map.keys()) + map.values().map(V::most_bytes).sum::<usize>();
    [A, B] (A, B): |(a, b)| 1 + a.most_bytes() + b.most_bytes();
}

impl<T: Exact> Probe<T> {
    pub const EXACT: Option<Shortcut> =
        Some(Shortcut { most_bytes: |value| value.downcast_ref().map(T::most_bytes), encode: encode::<T> });
}

fn encode<T: Exact>(value: &dyn Any, max: usize) -> Option<Vec<u8>> {
    let value: &T = value.downcast_ref()?;
    let mut bytes = Vec::with_capacity(Some(value.most_bytes()).filter(|&most| most <= max)?);
    value.serialize(&mut super::pack::writer(&mut bytes)).ok()?;
    Some(bytes)
}

#[cfg(test)]
mod tests {
    use super::super::{Codec, pack};
    use super::*;

    fn check<T: Exact + Clone + Send + Sync + serde::de::DeserializeOwned>(value: T) {
        let checked = pack::encode(&Codec::stored::<T>(), &value, usize::MAX).unwrap();
        assert_eq!(encode::<T>(&value, usize::MAX).as_ref(), Some(&checked));
        assert!((checked.len()..2 * checked.len()).contains(&value.most_bytes()), "{checked:?}");
        assert_eq!(encode::<T>(&value, checked.len() - 1), None);
    }

    #[test]
    fn the_short_way_gives_the_bytes_of_the_checked_one() {
        for shift in 0..64 {
            let edges = [(1_u64 << shift) - 1, 1 << shift];
            edges.into_iter().for_each(|n| check((n, n.cast_signed().wrapping_neg())));
            check(edges.map(|n| (n as i32, (n as u8, n as i16))).to_vec());
        }
        for length in [0, 15, 16, 31, 32, 255, 256, 70_000] {
            check("é\0".chars().cycle().take(length).collect::<String>());
            check((0..length).map(|n| ((n, n % 2 == 0), n.to_string())).collect::<BTreeMap<_, _>>());
            check(vec![VecDeque::from([f64::NAN, -0.0]); length]);
            check((0..length).collect::<HashSet<_>>());
        }
    }
}
