//! Values as MessagePack with field names. What is written is first shown to come back as it was.
//!
//! Types are asked for their human-readable form. Inside a flattened struct or a tagged or untagged enum, serde reads
//! that form whatever the format says, so the compact one of an `IpAddr` would not come back.

use std::any::Any;
use std::collections::HashSet;
use std::io;

use rmp_serde::config::{DefaultConfig, HumanReadableConfig, StructMapConfig};
use serde::Serialize;

use super::guard::{Format, MAX_NESTING, fingerprint, survey, too_large};
use super::unread::Unread;
use super::{Codec, Value, wire};
use crate::error::contain;

/// An enum variant with fields takes two levels in the bytes and one in the guard.
const MAX_DEPTH: usize = 2 * MAX_NESTING;

/// Counts bytes, and passes on no more than `max`.
struct Scale<W> {
    out: W,
    bytes: usize,
    max: usize,
}

impl<W: io::Write> io::Write for Scale<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes += bytes.len();
        if self.bytes > self.max { Err(io::ErrorKind::FileTooLarge.into()) } else { self.out.write(bytes) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[inline]
pub(super) fn writer<W: io::Write>(
    out: W,
) -> rmp_serde::Serializer<W, HumanReadableConfig<StructMapConfig<DefaultConfig>>> {
    rmp_serde::Serializer::new(out).with_struct_map().with_human_readable()
}

/// Writes a value into what `make` gives for its least size. One that is far too large has taken no memory by then.
fn write<W: io::Write>(
    value: &dyn erased_serde::Serialize,
    max: usize,
    make: impl FnOnce(usize) -> W,
) -> Result<Scale<W>, String> {
    let mut scale = Scale { out: make(survey(value, Format::MessagePack, max)?), bytes: 0, max };
    match value.serialize(&mut writer(&mut scale)) {
        Ok(()) => Ok(scale),
        Err(_) if scale.bytes > max => Err(too_large(max)),
        Err(error) => Err(error.to_string()),
    }
}

fn buffer(least: usize) -> Vec<u8> {
    Vec::with_capacity(least + least / 16 + 8)
}

fn guarded<T>(code: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    contain(code).unwrap_or_else(|message| Err(format!("its serde impl panicked: {message}")))
}

fn shown<'a>(codec: &Codec, value: &'a dyn Any) -> Result<&'a dyn erased_serde::Serialize, String> {
    codec.show(value).ok_or_else(|| "its type does not implement `Serialize`".to_owned())
}

/// About how many bytes [`encode`] would give.
pub(crate) fn size(codec: &Codec, value: &dyn Any, max: usize) -> Result<usize, String> {
    if let Some(size) = codec.exact.and_then(|exact| (exact.most_bytes)(value)).filter(|&size| size <= max) {
        return Ok(size);
    }
    guarded(|| Ok(write(shown(codec, value)?, max, |_| io::sink())?.bytes))
}

/// The bytes of a value that need not be read back.
pub(crate) fn bytes(value: &dyn erased_serde::Serialize, max: usize) -> Result<Vec<u8>, String> {
    guarded(|| Ok(write(value, max, buffer)?.out))
}

const CHANGED: &str = "it would come back as another value; look for an untagged enum whose variants overlap, \
                       or a field that serde skips and `==` compares";

pub(crate) fn encode(codec: &Codec, value: &dyn Any, max: usize) -> Result<Vec<u8>, String> {
    if let Some(bytes) = codec.exact.and_then(|exact| (exact.encode)(value, max)) {
        return Ok(bytes);
    }
    guarded(|| {
        let bytes = write(shown(codec, value)?, max, buffer)?.out;
        let (read, _) = read(codec, &bytes).map_err(|error| format!("it cannot be read back: {error}"))?;
        let read = read.peek().ok_or(CHANGED)?;
        // `==` decides, unless the type has none or the value is not equal to itself, as with a NaN.
        let is_same = codec.equal(value, read)
            || !codec.equal(value, value)
                && fingerprint(shown(codec, read)?, max)? == fingerprint(shown(codec, value)?, max)?;
        if is_same { Ok(bytes) } else { Err(CHANGED.to_owned()) }
    })
}

/// The value, and the names of the stored fields that its type passed over.
fn read<'a>(codec: &Codec, bytes: &'a [u8]) -> Result<(Value, Vec<&'a str>), String> {
    let (mut reader, unread) = (rmp_serde::Deserializer::from_read_ref(bytes).with_human_readable(), Unread::default());
    let value = codec.parse(unread.watch(&mut reader)).map_err(|error| error.to_string())?;
    Ok((value, unread.fields.take()))
}

/// Reads a value, and refuses to drop a stored field that its type no longer has.
pub(crate) fn decode(codec: &Codec, bytes: &[u8]) -> Result<Value, String> {
    // The decoder does not count enums toward its own limit on depth, and hands a list's length to the type unchecked.
    if wire::length(bytes, MAX_DEPTH) != Some(bytes.len()) {
        return Err("its bytes are not one whole value, or nest too deeply".to_owned());
    }
    guarded(|| {
        let (value, unread) = read(codec, bytes)?;
        if let (false, Some(value)) = (unread.is_empty(), value.peek()) {
            // A field that the type writes and does not read, such as a tag, is no loss.
            let again = self::bytes(shown(codec, value)?, usize::MAX)?;
            let harmless: HashSet<_> = read(codec, &again)?.1.into_iter().collect();
            if let Some(lost) = unread.iter().find(|field| !harmless.contains(*field)) {
                return Err(format!("its stored field `{lost}` would be lost"));
            }
        }
        Ok(value)
    })
}

/// A value as JSON, unless that would change it.
pub(crate) fn json(value: &dyn erased_serde::Serialize) -> Result<serde_json::Value, String> {
    guarded(|| {
        survey(value, Format::Json, usize::MAX)?;
        serde_json::to_value(value).map_err(|error| error.to_string())
    })
}

/// Bytes that are equal for equal values, whatever the order of their maps.
pub(crate) fn canonical(value: &dyn erased_serde::Serialize, max: usize) -> Result<Vec<u8>, String> {
    let mut bytes = bytes(value, max)?;
    wire::sort_maps(&mut bytes).ok_or("its serde impl gives fewer items than it announces")?;
    Ok(bytes)
}
