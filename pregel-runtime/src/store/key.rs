//! A namespace and a key as one byte string, whose order is that of the labels and then the key.
//!
//! Each label is `LABEL`, its text with every NUL followed by `ESCAPE`, and a NUL. Then come `KEY` and the key's text.
//! So all that lies under a namespace is one range, in which its own items come first.

use std::ops::Range;

use super::StoreError;

/// The greatest size of a namespace and key together: their UTF-8, two bytes a label, and one more.
///
/// It is the same in every backend, and lies below what a PostgreSQL index holds.
pub const MAX_KEY_BYTES: usize = 2048;

const KEY: u8 = 1;
const LABEL: u8 = 2;
const ESCAPE: u8 = 0xFF;

fn labels_then(namespace: &[String], last: u8) -> Vec<u8> {
    let mut bytes = Vec::new();
    for label in namespace {
        bytes.push(LABEL);
        for byte in label.bytes() {
            bytes.push(byte);
            if byte == 0 {
                bytes.push(ESCAPE);
            }
        }
        bytes.push(0);
    }
    bytes.push(last);
    bytes
}

pub(super) fn encode(namespace: &[String], key: &str) -> Result<Vec<u8>, StoreError> {
    if namespace.is_empty() {
        return Err(StoreError::EmptyNamespace);
    }
    let mut bytes = labels_then(namespace, KEY);
    bytes.extend(key.as_bytes());
    if bytes.len() > MAX_KEY_BYTES { Err(StoreError::KeyTooLong { bytes: bytes.len() }) } else { Ok(bytes) }
}

pub(super) fn decode(bytes: &[u8]) -> Result<(Vec<String>, String), StoreError> {
    let corrupt = || StoreError::Backend("a key in the store is corrupt".into());
    let text = |bytes| String::from_utf8(bytes).map_err(|_| corrupt());
    let mut bytes = bytes.iter().copied().peekable();
    let mut namespace = Vec::new();
    while bytes.next_if_eq(&LABEL).is_some() {
        let mut label = Vec::new();
        while let Some(byte) = bytes.next()
            && (byte != 0 || bytes.next_if_eq(&ESCAPE).is_some())
        {
            label.push(byte);
        }
        namespace.push(text(label)?);
    }
    bytes.next_if_eq(&KEY).ok_or_else(corrupt)?;
    Ok((namespace, text(bytes.collect())?))
}

/// The keys of every item in `namespace` or below it.
pub(super) fn under(namespace: &[String]) -> Range<Vec<u8>> {
    labels_then(namespace, KEY)..labels_then(namespace, LABEL + 1)
}

/// Where the items of `namespace` itself end, and those of its children begin.
pub(super) fn children(namespace: &[String]) -> Vec<u8> {
    labels_then(namespace, LABEL)
}

/// The least key that is greater than `key`.
pub(super) fn after(key: &[u8]) -> Vec<u8> {
    [key, &[0]].concat()
}
