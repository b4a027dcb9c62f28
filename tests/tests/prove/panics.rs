//! A panic in each kind of user code, at each time that it is called.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use pregel_runtime::Error;
use pregel_runtime::prelude::*;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::faulty::{Fate, Faulty};
use crate::relay::{Driver, Expected, Race};
use crate::rig::{DURABILITIES, alone, eventually, rng, runtime, size};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Node,
    Router,
    Reducer,
    Serialize,
    Deserialize,
    Clone,
    Drop,
}

/// For each place, the number of the call that panics, counted down. At 0 none does.
static FUSES: [AtomicUsize; 7] = [const { AtomicUsize::new(0) }; 7];

pub fn trip(place: Place) {
    if FUSES[place as usize].fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)) == Ok(1) {
        resume_unwind(Box::new("planted"));
    }
}

/// Text whose every impl can panic.
#[derive(Debug)]
pub struct Token(pub String);

impl Clone for Token {
    fn clone(&self) -> Self {
        trip(Place::Clone);
        Token(self.0.clone())
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        trip(Place::Drop);
    }
}

impl Serialize for Token {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        trip(Place::Serialize);
        self.0.serialize(out)
    }
}

impl<'de> Deserialize<'de> for Token {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        trip(Place::Deserialize);
        String::deserialize(from).map(Token)
    }
}

const ROUNDS: u32 = 2;

/// `fits` says whether the caller may see the panic as this error, or, given none, as a panic.
fn survives(place: Place, fits: fn(Option<&Error>) -> bool) {
    let (expected, runtime, mut rng, fuse) = (Expected::of(ROUNDS), runtime(), rng(), &FUSES[place as usize]);
    let mut cases = 0;
    for driver in [Driver::Invoke, Driver::Stream, Driver::InvokeAsync(&runtime), Driver::StreamAsync(&runtime)] {
        for durability in DURABILITIES {
            let awaits = matches!(driver, Driver::StreamAsync(_));
            let run = |at| {
                let saver = Faulty::new(&MemorySaver::new(), true, |_| Fate::Works);
                let race = Race::new(saver, "t", durability, ROUNDS, awaits);
                fuse.store(at, SeqCst);
                let mut unwound = false;
                let outcome = catch_unwind(AssertUnwindSafe(|| {
                    race.finish_by(|graph, command| {
                        unwound = true;
                        let outcome = driver.call(graph, command);
                        unwound = false;
                        outcome
                    })
                }));
                (race, outcome, unwound, at - fuse.swap(0, SeqCst))
            };
            let mut calls = Vec::from_iter(1..=run(usize::MAX).3);
            assert!(!calls.is_empty());
            rng.shuffle(&mut calls);
            // Only a few clones come after a step has queued its jobs and before its workers start.
            let sample = if matches!(place, Place::Clone) && cases == 0 { usize::MAX } else { 2 };
            for at in calls.into_iter().take(size(sample, usize::MAX)) {
                let case = format!("{place:?} {at}, {durability:?}, {}", driver.name());
                let (race, outcome, unwound, _) = run(at);
                match outcome {
                    // The call may have been one that the result does not depend on.
                    Ok(Ok(output)) => assert_eq!(output, expected.output, "{case}"),
                    Ok(Err(error)) => {
                        assert!(fits(Some(&error)) && error.to_string().contains("planted"), "{case}: {error:?}");
                    }
                    Err(panic) => {
                        assert_eq!(panic.downcast_ref(), Some(&"planted"), "{case}");
                        assert!(!unwound || fits(None), "{case}: the panic reached the caller");
                    }
                }
                eventually("the thread is free", || race.status() != Some(ThreadStatus::Running));
                expected.check_recovery(&race, driver, durability, &case);
                race.end();
                cases += 1;
            }
        }
    }
    assert_eq!(runtime.metrics().num_alive_tasks(), 0);
    println!("{cases} cases");
}

#[test]
fn a_panic_in_a_node_is_an_error_and_the_thread_resumes() {
    alone(None, || {
        // A durable task's panic is the error of the node that called it.
        survives(Place::Node, |error| {
            matches!(error, Some(Error::NodePanicked { .. } | Error::NodeFailed { node: "tasks", .. }))
        });
    });
}

#[test]
fn a_panic_in_a_router_is_an_error_and_the_thread_resumes() {
    alone(None, || survives(Place::Router, |error| matches!(error, Some(Error::NodePanicked { node: "again", .. }))));
}

#[test]
fn a_panic_in_a_reducer_is_an_error_and_the_thread_resumes() {
    alone(None, || {
        survives(Place::Reducer, |error| matches!(error, Some(Error::WriteRefused { channel: "digest", .. })));
    });
}

#[test]
fn a_panic_in_serialize_is_an_error_and_the_thread_resumes() {
    alone(None, || survives(Place::Serialize, |error| matches!(error, Some(Error::Unstorable { .. }))));
}

#[test]
fn a_panic_in_deserialize_is_an_error_and_the_thread_resumes() {
    alone(None, || survives(Place::Deserialize, |error| error.is_some()));
}

#[test]
fn after_a_panic_in_clone_the_thread_resumes() {
    alone(None, || survives(Place::Clone, |_| true));
}

#[test]
fn after_a_panic_in_drop_the_thread_resumes() {
    alone(None, || survives(Place::Drop, |_| true));
}
