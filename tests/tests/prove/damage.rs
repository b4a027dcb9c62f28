//! Stored bytes that were cut short or altered.

use std::sync::Arc;

use fastrand::Rng;
use pregel_runtime::checkpoint::{Commit, Query, Record, Saver};
use pregel_runtime::prelude::*;
use pregel_runtime::{Error, Snapshot, Untyped};
use serde::{Deserialize, Deserializer, Serialize};

use crate::relay::{Driver, Race};
use crate::rig::{alone, rng, size};

/// The format version and the checksum.
const HEADER: usize = 9;

fn reseal(record: &mut Record) {
    let sum = xxhash_rust::xxh3::xxh3_64_with_seed(&record.body[HEADER..], record.seq);
    record.body[1..HEADER].copy_from_slice(&sum.to_le_bytes());
}

fn saver_with(records: Vec<Record>) -> MemorySaver {
    let (saver, head) = (MemorySaver::new(), records.iter().map(|record| record.seq).max().unwrap_or(0));
    let token = saver.claim("t", true).unwrap().token;
    let commit = Commit { token, head, records, release: Some(ThreadStatus::Paused), ..Commit::default() };
    saver.commit("t", commit).unwrap();
    saver
}

fn race(saver: MemorySaver) -> Race {
    let mut race = Race::new(Arc::new(saver), "t", Durability::Sync, 2, false);
    race.graph = race.graph.recursion_limit(20);
    race
}

/// The records of a whole run. Each prefix of them is a thread that crashed.
fn records() -> Vec<Record> {
    let saver = MemorySaver::new();
    race(saver.clone()).finish(Driver::Invoke).unwrap();
    saver.read("t", &Query::ALL).unwrap()
}

fn shown(state: &Snapshot<Untyped>) -> String {
    format!("{:?}", (&state.values, &state.next, &state.interrupts))
}

#[test]
fn a_record_that_is_cut_short_or_altered_gives_an_error_and_never_a_wrong_value() {
    let (records, mut rng) = (records(), rng());
    let history = |records| {
        let graph = race(saver_with(records)).graph;
        graph.get_state_history(History::all()).map(|state| Ok(shown(&state?))).collect::<Result<Vec<_>, Error>>()
    };
    assert!(history(records.clone()).unwrap().len() > 10);
    let of_root = Vec::from_iter((0..records.len()).filter(|&place| records[place].namespace.is_empty()));
    for case in 0..size(200, 20_000) {
        let (mut damaged, place) = (records.clone(), *rng.choice(&of_root).unwrap());
        let body = &mut damaged[place].body;
        let at = rng.usize(..body.len());
        match case % 3 {
            0 => body.truncate(at),
            1 => body[at] ^= 1 << rng.u8(..8),
            _ => body.clone_from(&records[(place + 1) % records.len()].body),
        }
        match history(damaged) {
            Err(Error::Corrupt { seq, .. }) => assert_eq!(seq, records[place].seq),
            // The first byte is the format's version.
            Err(Error::Saver(_)) if at == 0 => {}
            other => panic!("case {case}: {other:?}"),
        }
    }
}

/// Items at the edges of MessagePack.
const EDGES: [&[u8]; 12] = [
    b"\x00",
    b"\xff",
    b"\xc0",
    b"\x90",
    b"\xce\xff\xff\xff\xff",
    b"\xcf\xff\xff\xff\xff\xff\xff\xff\xff",
    b"\xd3\x7f\xff\xff\xff\xff\xff\xff\xff",
    b"\xd3\x80\x00\x00\x00\x00\x00\x00\x00",
    b"\xdd\xff\xff\xff\xff",
    b"\xdf\x7f\xff\xff\xff",
    b"\xc6\xff\xff\xff\xff",
    b"\xd4\x01\x02",
];

fn mutate(rng: &mut Rng, body: &mut Vec<u8>, other: &[u8]) {
    let at = rng.usize(HEADER..body.len());
    match rng.u8(..10) {
        0 => body[at] ^= 1 << rng.u8(..8),
        1 => body[at] = body[at].wrapping_add_signed(rng.i8(-3..=3)),
        2 => body[at] = rng.u8(..),
        3 => drop(body.splice(at.., other[rng.usize(HEADER..other.len())..].iter().copied())),
        4 => *body = other.to_vec(),
        // An edge in place of a number, so that the rest still decodes.
        _ => {
            let numbers = (HEADER..body.len()).filter(|&at| matches!(body[at], 0..0x20 | 0xc0 | 0xcc | 0xcd));
            let at = rng.choice(numbers.collect::<Vec<_>>()).unwrap_or(at);
            let end = body.len().min(at + 1 + usize::from(body[at] == 0xcc) + 2 * usize::from(body[at] == 0xcd));
            body.splice(at..end, rng.choice(EDGES).unwrap().iter().copied());
        }
    }
}

#[test]
fn a_record_that_is_altered_behind_its_checksum_causes_no_panic_and_no_huge_allocation() {
    alone(Some(512), || {
        let (records, mut rng, mut decoded) = (records(), rng(), 0);
        let cases = size(400, 20_000);
        for _ in 0..cases {
            let mut damaged = records[..rng.usize(1..=records.len())].to_vec();
            for _ in 0..rng.usize(1..=2) {
                // The latest records are those that a run acts on.
                let back = rng.usize(..damaged.len()) >> rng.u8(..5);
                let (place, other) = (damaged.len() - 1 - back, rng.choice(&records).unwrap());
                mutate(&mut rng, &mut damaged[place].body, &other.body);
                reseal(&mut damaged[place]);
            }
            let race = race(saver_with(damaged));
            let history: Vec<_> = race.graph.get_state_history(History::all()).take(100).collect();
            assert!(history.len() < 100, "the history does not end");
            decoded += usize::from(race.graph.get_state_with_subgraphs().inspect(|state| drop(shown(state))).is_ok());
            let old = history.into_iter().flatten().last().map(|state| race.graph.at(state.id));
            match rng.u8(..4) {
                0 => drop(race.graph.prune(2)),
                1 => drop(race.graph.update_state(StateUpdate::copy())),
                2 => drop(old.map(|old| old.invoke(Command::proceed()))),
                _ => {}
            }
            drop(race.finish(Driver::Invoke));
            assert_ne!(race.status(), Some(ThreadStatus::Running));
        }
        assert!(cases / 10 < decoded && decoded < cases, "{decoded} of {cases} got past the decoder");
        println!("{cases} cases, of which {decoded} decoded");
    });
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Tree {
    Leaf(String),
    Node(Box<Tree>),
    #[serde(deserialize_with = "trusting")]
    List(Vec<u64>),
}

/// Believes the announced length, as many hand-written impls do.
fn trusting<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u64>, D::Error> {
    struct Trusting;

    impl<'de> serde::de::Visitor<'de> for Trusting {
        type Value = Vec<u64>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a list")
        }

        fn visit_seq<A: serde::de::SeqAccess<'de>>(self, mut items: A) -> Result<Vec<u64>, A::Error> {
            let mut list = Vec::with_capacity(items.size_hint().unwrap_or(0));
            while let Some(item) = items.next_element()? {
                list.push(item);
            }
            Ok(list)
        }
    }

    from.deserialize_seq(Trusting)
}

#[node(subscribe = "tree")]
fn look() {}

graph! { Forest { channels { #[input] #[output] tree: Tree } nodes { #[interrupt_before] look } } }

#[test]
fn a_stored_value_that_claims_any_depth_or_length_is_refused() {
    alone(Some(512), || {
        let (saver, filler) = (MemorySaver::new(), 600_000);
        let input = ForestInput { tree: Tree::Leaf("x".repeat(filler)) };
        assert!(Forest::new().saver(saver.clone()).thread("t").invoke(input).unwrap().is_paused());
        for pattern in [&b"\x81\xa4Node"[..], b"\x81\xa4List\xdd\xff\xff\xff\xff"] {
            let mut records = saver.read("t", &Query::ALL).unwrap();
            let start = records[0].body.windows(6).position(|bytes| bytes == b"\x81\xa4Leaf").unwrap();
            records[0].body.splice(start..start + filler, pattern.iter().copied().cycle().take(filler));
            reseal(&mut records[0]);
            let state = Forest::new().saver(saver_with(records)).thread("t").get_state();
            assert!(matches!(state, Err(Error::Mismatch { .. })), "{:?}", state.map(drop));
        }
    });
}
