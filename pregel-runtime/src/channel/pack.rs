//! Values as MessagePack with field names. What is written is first shown to come back.

use std::any::Any;
use std::collections::BTreeSet;
use std::io;

use rmp::Marker;
use serde::Serialize;

use super::guard::{Guard, MAX_NESTING};
use super::{Codec, Value};
use crate::error::contain;

fn write_to(out: impl io::Write, value: &dyn erased_serde::Serialize) -> Result<(), String> {
    value.serialize(&mut rmp_serde::Serializer::new(out).with_struct_map()).map_err(|error| error.to_string())
}

/// Counts bytes, and stops a value that is too large before any memory is spent on it.
struct Scale {
    bytes: usize,
    max: usize,
}

impl io::Write for Scale {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes += bytes.len();
        if self.bytes > self.max { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn guarded<T>(code: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    contain(code).unwrap_or_else(|message| Err(format!("its serde impl panicked: {message}")))
}

fn shown<'a>(codec: &Codec, value: &'a dyn Any) -> Result<&'a dyn erased_serde::Serialize, String> {
    codec.show(value).ok_or_else(|| "its type does not implement `Serialize`".to_owned())
}

fn measure(value: &dyn erased_serde::Serialize, max: usize) -> Result<usize, String> {
    Guard::check(value, false)?;
    let mut scale = Scale { bytes: 0, max };
    let written = write_to(&mut scale, value);
    if scale.bytes > max {
        return Err(format!("it is larger than the limit `value_bytes` of {max}; `Limits` can raise it"));
    }
    written.map(|()| scale.bytes)
}

/// How many bytes [`encode`] would give.
pub(crate) fn size(codec: &Codec, value: &dyn Any, max: usize) -> Result<usize, String> {
    guarded(|| measure(shown(codec, value)?, max))
}

/// The bytes of a value that need not be read back.
pub(crate) fn bytes(value: &dyn erased_serde::Serialize, max: usize) -> Result<Vec<u8>, String> {
    guarded(|| {
        let mut bytes = Vec::with_capacity(measure(value, max)?);
        write_to(&mut bytes, value).map(|()| bytes)
    })
}

pub(crate) fn encode(codec: &Codec, value: &dyn Any, max: usize) -> Result<Vec<u8>, String> {
    let bytes = bytes(shown(codec, value)?, max)?;
    guarded(|| codec.parse(&mut reader(&bytes)).map_err(|error| format!("it cannot be read back: {error}")))?;
    Ok(bytes)
}

fn reader(bytes: &[u8]) -> rmp_serde::Deserializer<rmp_serde::decode::ReadRefReader<'_, [u8]>> {
    let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
    // An enum variant with fields takes two levels here and one in the guard.
    reader.set_max_depth(2 * MAX_NESTING + 2);
    reader
}

fn decode_noting(codec: &Codec, bytes: &[u8]) -> Result<(Value, Vec<String>), String> {
    let mut ignored = Vec::new();
    let mut note = |path: serde_ignored::Path<'_>| ignored.push(path.to_string());
    let value = guarded(|| {
        codec.parse(serde_ignored::Deserializer::new(&mut reader(bytes), &mut note)).map_err(|error| error.to_string())
    })?;
    Ok((value, ignored))
}

/// Reads a value, and refuses to drop a stored field that its type no longer has.
pub(crate) fn decode(codec: &Codec, bytes: &[u8]) -> Result<Value, String> {
    let Ok((value, ignored)) = decode_noting(codec, bytes) else { return decode_comparing(codec, bytes) };
    if let (false, Some(read)) = (ignored.is_empty(), value.peek()) {
        // A field that the type writes and does not read, such as a tag, is no loss.
        let (_, harmless) = decode_noting(codec, &self::bytes(shown(codec, read)?, usize::MAX)?)?;
        let field = |path: &String| path.rsplit('.').next().map(str::to_owned);
        let harmless: std::collections::HashSet<_> = harmless.iter().map(field).collect();
        if let Some(lost) = ignored.iter().find(|path| !harmless.contains(&field(path))) {
            return Err(would_lose(lost));
        }
    }
    Ok(value)
}

/// `serde_ignored` fails on a map whose keys are tuples, structs or bytes. Such a value is written again instead, and
/// must still have each name that was stored.
#[cold]
fn decode_comparing(codec: &Codec, bytes: &[u8]) -> Result<Value, String> {
    let value = guarded(|| codec.parse(&mut reader(bytes)).map_err(|error| error.to_string()))?;
    let again = self::bytes(shown(codec, value.peek().ok_or("it is empty")?)?, usize::MAX)?;
    let (mut stored, mut kept) = (BTreeSet::new(), BTreeSet::new());
    collect_names(bytes, &mut stored);
    collect_names(&again, &mut kept);
    stored.difference(&kept).next().map_or(Ok(value), |lost| Err(would_lose(lost)))
}

fn would_lose(field: &str) -> String {
    format!("its stored field `{field}` would be lost")
}

/// Collects the text keys of every map in the value that `bytes` starts with, and gives its length.
fn collect_names<'a>(bytes: &'a [u8], names: &mut BTreeSet<&'a str>) -> usize {
    let (mut end, items, is_map) = opening(bytes);
    for _ in 0..items {
        if is_map {
            names.extend(rmp::decode::read_str_from_slice(&bytes[end..]).map(|(name, _)| name));
            end += collect_names(&bytes[end..], names);
        }
        end += collect_names(&bytes[end..], names);
    }
    end
}

/// A value as JSON, unless that would change it.
pub(crate) fn json(value: &dyn erased_serde::Serialize) -> Result<serde_json::Value, String> {
    guarded(|| {
        Guard::check(value, true)?;
        serde_json::to_value(value).map_err(|error| error.to_string())
    })
}

/// Bytes that are equal for equal values, whatever the order of their maps.
pub(crate) fn canonical(value: &dyn erased_serde::Serialize, max: usize) -> Result<Vec<u8>, String> {
    let mut bytes = bytes(value, max)?;
    sort_maps(&mut bytes);
    Ok(bytes)
}

/// Of the value that `bytes` starts with: its length up to its items, how many it has, and whether they are entries.
fn opening(bytes: &[u8]) -> (usize, usize, bool) {
    let count = |width: usize| bytes[1..=width].iter().fold(0, |count, &byte| count << 8 | usize::from(byte));
    match Marker::from_u8(bytes[0]) {
        Marker::FixArray(items) => (1, items.into(), false),
        Marker::Array16 => (3, count(2), false),
        Marker::Array32 => (5, count(4), false),
        Marker::FixMap(items) => (1, items.into(), true),
        Marker::Map16 => (3, count(2), true),
        Marker::Map32 => (5, count(4), true),
        _ => (rmp::decode::MessageLen::len_of(bytes).unwrap_or(bytes.len()), 0, false),
    }
}

/// Sorts the entries of every map in the value that `bytes` starts with, and gives its length.
fn sort_maps(bytes: &mut [u8]) -> usize {
    let (header, items, is_map) = opening(bytes);
    let (mut end, mut entries) = (header, Vec::new());
    for _ in 0..items {
        let start = end;
        end += sort_maps(&mut bytes[end..]);
        if is_map {
            end += sort_maps(&mut bytes[end..]);
            entries.push(start..end);
        }
    }
    if !entries.is_sorted_by_key(|entry| &bytes[entry.clone()]) {
        entries.sort_by_key(|entry| &bytes[entry.clone()]);
        let sorted: Vec<u8> = entries.into_iter().flat_map(|entry| &bytes[entry]).copied().collect();
        bytes[header..end].copy_from_slice(&sorted);
    }
    end
}
