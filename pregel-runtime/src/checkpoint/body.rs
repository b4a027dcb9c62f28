//! A record's bytes: a format version, a checksum and MessagePack. They are made only when someone looks at them.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::record::{Checkpoint, Note, corrupt};
use super::{FORMAT_VERSION, Record, RecordKind, SaverError};
use crate::error::Error;

/// What a [`Record`] holds. It derefs to its bytes, and converts from and into them.
///
/// The runtime encodes it on the first look. A saver that keeps records in memory and never looks pays nothing for
/// their bytes, and its clones are cheap.
#[derive(Clone)]
pub struct Body {
    bytes: OnceLock<Vec<u8>>,
    /// Absent if it came as bytes, or they may have been changed.
    content: Option<Content>,
}

#[derive(Clone)]
enum Content {
    Checkpoint(Arc<Checkpoint>),
    Note(Arc<(u64, Note)>),
}

impl Deref for Body {
    type Target = Vec<u8>;

    fn deref(&self) -> &Vec<u8> {
        self.bytes.get_or_init(|| match &self.content {
            Some(Content::Checkpoint(checkpoint)) => {
                seal(checkpoint.head.seq(), &**checkpoint, checkpoint.weigh() + 24)
            }
            Some(Content::Note(note)) => seal(note.0, &note.1, note.1.weigh() + 16),
            None => Vec::new(),
        })
    }
}

impl DerefMut for Body {
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        *self = Vec::from(std::mem::replace(self, Vec::new().into())).into();
        self.bytes.get_mut().expect("it has just been given bytes")
    }
}

impl From<Vec<u8>> for Body {
    fn from(bytes: Vec<u8>) -> Self {
        Body { bytes: bytes.into(), content: None }
    }
}

impl From<Body> for Vec<u8> {
    fn from(body: Body) -> Self {
        let _made = body.len();
        body.bytes.into_inner().unwrap_or_default()
    }
}

impl PartialEq for Body {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Body {}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl Content {
    #[inline]
    fn record(self, seq: u64, namespace: &str, kind: RecordKind) -> Record {
        Record {
            seq,
            namespace: namespace.to_owned(),
            kind,
            body: Body { bytes: OnceLock::new(), content: Some(self) },
        }
    }
}

impl Checkpoint {
    #[inline]
    pub(crate) fn record(self, namespace: &str) -> Record {
        Self::shared_record(Arc::new(self), namespace)
    }

    #[inline]
    pub(super) fn shared_record(self: Arc<Self>, namespace: &str) -> Record {
        let seq = self.head.seq();
        Content::Checkpoint(self).record(seq, namespace, RecordKind::Checkpoint)
    }
}

impl Note {
    #[inline]
    pub(crate) fn record(self, seq: u64, namespace: &str) -> Record {
        Content::Note(Arc::new((seq, self))).record(seq, namespace, RecordKind::Note)
    }
}

/// The format version, then a checksum of the rest that also covers the record's place.
const HEADER: usize = 9;

/// `room` is a guess at the size.
pub(crate) fn seal(seq: u64, content: &impl Serialize, room: usize) -> Vec<u8> {
    let mut body = Vec::with_capacity(HEADER + room);
    body.resize(HEADER, FORMAT_VERSION as u8);
    rmp_serde::encode::write(&mut body, content).expect("a record holds only plain data");
    let sum = xxh3_64_with_seed(&body[HEADER..], seq);
    body[1..HEADER].copy_from_slice(&sum.to_le_bytes());
    body
}

pub(crate) fn unseal<T: DeserializeOwned>(seq: u64, body: &[u8]) -> Result<T, Error> {
    let (header, content) = body.split_at_checked(HEADER).ok_or_else(|| corrupt(seq, "it is cut short"))?;
    if u32::from(header[0]) > FORMAT_VERSION {
        return Err(SaverError::NewerFormat { found: header[0].into() }.into());
    }
    if header[0] == 0 || header[1..] != xxh3_64_with_seed(content, seq).to_le_bytes() {
        return Err(corrupt(seq, "its checksum is wrong"));
    }
    let mut reader = rmp_serde::Deserializer::from_read_ref(content);
    reader.set_max_depth(256);
    T::deserialize(&mut reader).map_err(|error| corrupt(seq, error))
}

/// What a record can hold.
pub(crate) trait Held: Sized {
    fn open(record: &Record) -> Result<Self, Error>;
}

impl Held for Note {
    fn open(record: &Record) -> Result<Self, Error> {
        match &record.body.content {
            Some(Content::Note(note)) if note.0 == record.seq => Ok(note.1.clone()),
            _ => unseal(record.seq, &record.body),
        }
    }
}

impl Held for Checkpoint {
    fn open(record: &Record) -> Result<Self, Error> {
        const HUGE: u64 = 1 << 60;
        let checkpoint: Checkpoint = match &record.body.content {
            Some(Content::Checkpoint(checkpoint)) => Checkpoint::clone(checkpoint),
            _ => unseal(record.seq, &record.body)?,
        };
        // Its numbers must be fit to count and search with.
        let head = &checkpoint.head;
        let largest = head.step.unsigned_abs().max(head.weight).max(head.threshold);
        if head.seq() != record.seq || head.from > record.seq || largest >= HUGE {
            return Err(corrupt(record.seq, "its numbers are out of range"));
        }
        Ok(checkpoint)
    }
}

pub(crate) fn open<T: Held>(record: &Record) -> Result<T, Error> {
    T::open(record)
}
