//! Random values of every shape that serde has. Two are the same if their `Debug` texts are.

use std::collections::{BTreeMap, HashSet};
use std::ffi::CString;
use std::fmt;
use std::net::IpAddr;
use std::time::Duration;

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// It has no `PartialEq`, so the runtime must judge it by what serde shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Sample {
    Unit,
    Nothing(()),
    UnitStruct(Option<Marker>),
    Integers(i8, u16, i64, u64),
    Wide { signed: i128, unsigned: u128 },
    Floats(Single, Double),
    Char(char),
    Text(String),
    Bytes(CString),
    Newtype(Meters),
    Options(Option<Option<Box<Sample>>>),
    List(Vec<Sample>),
    Set(Set),
    Keyed(BTreeMap<(i8, Option<bool>), Sample>, BTreeMap<u64, Duration>),
    Internal(Internal),
    Adjacent(Adjacent),
    Untagged(Untagged),
    Flat(Flat),
    Json(Value),
    Lossy(Lossy),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Marker;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Meters(u32);

#[derive(Clone, Serialize, Deserialize)]
pub struct Single(pub f32);

#[derive(Clone, Serialize, Deserialize)]
pub struct Double(pub f64);

#[derive(Clone, Serialize, Deserialize)]
pub struct Set(HashSet<u16>);

impl fmt::Debug for Single {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_bits().fmt(f)
    }
}

impl fmt::Debug for Double {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_bits().fmt(f)
    }
}

impl fmt::Debug for Set {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        std::collections::BTreeSet::from_iter(&self.0).fmt(f)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum Internal {
    Empty,
    Host { address: IpAddr, load: Double },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "t", content = "c")]
pub enum Adjacent {
    Empty,
    Pair(u8, Box<Sample>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Untagged {
    Integer(i64),
    Float(Double),
    Text(String),
    Point { x: u8 },
    Null,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flat {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    id: Option<u8>,
    #[serde(flatten)]
    host: Internal,
}

/// Values that the stored form cannot tell from others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Lossy {
    Overlapping(Overlapping),
    Unread {
        #[serde(skip_deserializing)]
        count: u8,
    },
    Unwritten {
        #[serde(skip_serializing)]
        #[allow(dead_code, reason = "that it is lost is the point")]
        count: u8,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Overlapping {
    Small(u8),
    Float(f64),
    Large(u64),
    Wide(i128),
    Short { a: u8 },
    Long { a: u8, b: u8 },
}

fn text(rng: &mut Rng) -> String {
    let length = [0, 1, 31, 32, 256][rng.usize(..5)];
    (0..length).map(|_| if rng.bool() { rng.char(..) } else { ['\0', '"', '\\', 'é'][rng.usize(..4)] }).collect()
}

fn double(rng: &mut Rng, finite: bool) -> Double {
    let nan = f64::from_bits(f64::INFINITY.to_bits() | rng.u64(1..));
    let edges =
        [-0.0, 0.0, 1.0, 1e20, 5e-324, f64::MAX, f64::from_bits(rng.u64(..)), nan, f64::INFINITY, -f64::INFINITY];
    Double(rng.choice(edges).filter(|value| !finite || value.is_finite()).unwrap_or(0.1))
}

fn internal(rng: &mut Rng, finite: bool) -> Internal {
    let address = if rng.bool() { rng.u32(..).to_be_bytes().into() } else { rng.u128(..).to_be_bytes().into() };
    if rng.u8(..4) == 0 { Internal::Empty } else { Internal::Host { address, load: double(rng, finite) } }
}

impl Sample {
    /// A value that must be stored. If it is `for_json`, it must be taken as an answer too.
    pub fn random(rng: &mut Rng, depth: u32, for_json: bool) -> Self {
        let inner = |rng: &mut Rng| Sample::random(rng, depth - 1, for_json);
        let shifted = |rng: &mut Rng| rng.u64(..) >> rng.u32(..64);
        match rng.u8(..if depth == 0 { 15 } else { 22 }) {
            0 => Self::Unit,
            1 => Self::Nothing(()),
            2 => Self::UnitStruct((!for_json && rng.bool()).then_some(Marker)),
            3 => Self::Integers(rng.i8(..), rng.u16(..), !shifted(rng).cast_signed(), shifted(rng)),
            4 if for_json => Self::Wide { signed: rng.i64(..).into(), unsigned: rng.u64(..).into() },
            4 => Self::Wide { signed: [i128::MIN, -1, rng.i128(..)][rng.usize(..3)], unsigned: !(rng.u128(..) >> 1) },
            5 => {
                let single = f32::from_bits(rng.u32(..) | if rng.bool() { f32::INFINITY.to_bits() } else { 0 });
                Self::Floats(Single(if for_json && !single.is_finite() { -0.0 } else { single }), double(rng, for_json))
            }
            6 => Self::Char(if rng.bool() { rng.char(..) } else { '\0' }),
            7 => Self::Text(text(rng)),
            8 => Self::Bytes(CString::new(Vec::from_iter((0..rng.usize(..300)).map(|_| rng.u8(1..)))).unwrap()),
            9 => Self::Newtype(Meters(rng.u32(..))),
            10 => Self::Set(Set((0..rng.usize(..20)).map(|_| rng.u16(..)).collect())),
            11 => Self::Internal(internal(rng, for_json)),
            12 => Self::Flat(Flat { id: rng.bool().then_some(1), host: internal(rng, for_json) }),
            13 => Self::Untagged(match rng.u8(..5) {
                0 => Untagged::Integer(rng.i64(..)),
                1 => Untagged::Float(double(rng, for_json)),
                2 => Untagged::Text(text(rng)),
                3 => Untagged::Point { x: rng.u8(..) },
                _ => Untagged::Null,
            }),
            14 => Self::Json(json!([u64::MAX, i64::MIN, double(rng, true).0, null, { text(rng): [[], {}] }])),
            15 => Self::Options(rng.bool().then(|| Some(Box::new(inner(rng))))),
            16 => {
                // In a JSON value the content may come before its tag, and serde's buffer has no 128-bit integers and
                // does not parse integer keys.
                let has = |content: &Sample, variant| format!("{content:?}").contains(variant);
                let fits = |content: &Sample| !(for_json && (has(content, "Wide") || has(content, "Keyed")));
                let content = (!rng.bool()).then(|| inner(rng)).filter(fits);
                Self::Adjacent(content.map_or(Adjacent::Empty, |content| Adjacent::Pair(1, Box::new(content))))
            }
            17 => {
                let count = if for_json { 0 } else { 3 };
                let keyed = (0..count).map(|_| ((rng.i8(..), rng.bool().then_some(true)), inner(rng))).collect();
                Self::Keyed(keyed, [(shifted(rng), Duration::new(rng.u64(..), 999_999_999))].into())
            }
            _ => Self::List((0..rng.usize(..6)).map(|_| inner(rng)).collect()),
        }
    }

    /// A value that nests this many levels deep, which is at least 3.
    pub fn nested(levels: usize) -> Self {
        Self::Json(
            (1..levels)
                .fold(json!(0), |inner, level| if level % 2 == 0 { json!([inner]) } else { json!({ "in": inner }) }),
        )
    }
}
