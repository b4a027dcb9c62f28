//! Walks MessagePack bytes without decoding them. `rmp`'s own walker panics at an extension type.

use rmp::Marker;

/// The start of one item.
struct Head {
    /// Its own bytes, without those of the items in it.
    length: usize,
    /// The items in it. A map has two for each entry.
    items: usize,
    is_map: bool,
}

/// The head that `bytes` starts with, if it is all there.
#[inline]
fn head(bytes: &[u8]) -> Option<Head> {
    let number = |width| Some(bytes.get(1..=width)?.iter().fold(0, |sum: usize, &byte| sum << 8 | usize::from(byte)));
    let sized = |width: usize, extra: usize| number(width)?.checked_add(1 + width + extra);
    let marker = Marker::from_u8(*bytes.first()?);
    let (length, count) = match marker {
        Marker::FixPos(_) | Marker::FixNeg(_) | Marker::Null | Marker::True | Marker::False => (1, 0),
        Marker::U8 | Marker::I8 => (2, 0),
        Marker::U16 | Marker::I16 | Marker::FixExt1 => (3, 0),
        Marker::FixExt2 => (4, 0),
        Marker::U32 | Marker::I32 | Marker::F32 => (5, 0),
        Marker::FixExt4 => (6, 0),
        Marker::U64 | Marker::I64 | Marker::F64 => (9, 0),
        Marker::FixExt8 => (10, 0),
        Marker::FixExt16 => (18, 0),
        Marker::FixStr(length) => (1 + usize::from(length), 0),
        Marker::Str8 | Marker::Bin8 => (sized(1, 0)?, 0),
        Marker::Str16 | Marker::Bin16 => (sized(2, 0)?, 0),
        Marker::Str32 | Marker::Bin32 => (sized(4, 0)?, 0),
        Marker::Ext8 => (sized(1, 1)?, 0),
        Marker::Ext16 => (sized(2, 1)?, 0),
        Marker::Ext32 => (sized(4, 1)?, 0),
        Marker::FixArray(count) | Marker::FixMap(count) => (1, count.into()),
        Marker::Array16 | Marker::Map16 => (3, number(2)?),
        Marker::Array32 | Marker::Map32 => (5, number(4)?),
        Marker::Reserved => return None,
    };
    let is_map = matches!(marker, Marker::FixMap(_) | Marker::Map16 | Marker::Map32);
    (length <= bytes.len()).then_some(Head { length, items: count.checked_mul(1 + usize::from(is_map))?, is_map })
}

/// The length of the item that `bytes` starts with, if it is all there and nests no deeper than `depth`.
pub(super) fn length(bytes: &[u8], depth: usize) -> Option<usize> {
    let head = head(bytes)?;
    (0..head.items).try_fold(head.length, |end, _| Some(end + length(&bytes[end..], depth.checked_sub(1)?)?))
}

/// Sorts the entries of every map in the item that `bytes` starts with, and gives its length.
pub(super) fn sort_maps(bytes: &mut [u8]) -> Option<usize> {
    let head = head(bytes)?;
    let (mut start, mut end, mut entries) = (head.length, head.length, Vec::new());
    for item in 0..head.items {
        end += sort_maps(&mut bytes[end..])?;
        if head.is_map && item % 2 == 1 {
            entries.push(std::mem::replace(&mut start, end)..end);
        }
    }
    if !entries.is_sorted_by_key(|entry| &bytes[entry.clone()]) {
        entries.sort_by_key(|entry| &bytes[entry.clone()]);
        let sorted: Vec<u8> = entries.into_iter().flat_map(|entry| &bytes[entry]).copied().collect();
        bytes[head.length..end].copy_from_slice(&sorted);
    }
    Some(end)
}
