//! A saver that fails, panics or stalls at each of its calls in turn.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use pregel_runtime::Error;
use pregel_runtime::prelude::*;

use crate::faulty::{Fate, Faulty};
use crate::relay::{Driver, Expected, Race};
use crate::rig::{DURABILITIES, PATIENCE, alone, eventually, rng, runtime, size};

const ROUNDS: u32 = 2;

/// Calls `case` with each call's number, or each fifth in a quick run, until it says that the run made no such call.
fn at_every_call(mut case: impl FnMut(usize, Durability, Driver<'_>, &str) -> bool) {
    let (runtime, mut rng, stride, mut cases) = (runtime(), rng(), size(5, 1), 0);
    let drivers = [Driver::Invoke, Driver::InvokeAsync(&runtime), Driver::Stream, Driver::StreamAsync(&runtime)];
    for durability in DURABILITIES {
        for driver in drivers.into_iter().take(size(2, 4)) {
            let name = |call| format!("call {call}, {durability:?}, {}", driver.name());
            let mut call = rng.usize(..stride);
            while case(call, durability, driver, &name(call)) {
                (call, cases) = (call + stride, cases + 1);
            }
            assert!(call > 10, "{}", name(call));
        }
    }
    println!("{cases} cases");
}

/// The call meets `fate`, and so do all later ones if it `lasts`.
fn survives(fate: Fate, lasts: bool, blocks: bool) {
    let expected = Expected::of(ROUNDS);
    at_every_call(|at, durability, driver, case| {
        let memory = MemorySaver::new();
        let saver =
            Faulty::new(&memory, blocks, move |call| if call == at || lasts && call > at { fate } else { Fate::Works });
        let mut race = Race::new(saver.clone(), "t", durability, ROUNDS, false);
        let outcome = race.finish(driver);
        if saver.calls.load(SeqCst) <= at {
            assert_eq!(outcome.unwrap(), expected.output, "{case}");
            return false;
        }
        let error = outcome.expect_err(case);
        assert!(error.to_string().contains("planted"), "{case}: {error}");
        assert!(matches!(error, Error::Saver(_)), "{case}: {error:?}");
        race.graph = race.graph.saver(memory);
        assert_ne!(race.status(), Some(ThreadStatus::Running), "{case}");
        expected.check_recovery(&race, driver, durability, case);
        race.end();
        eventually("the saver is dropped", || Arc::strong_count(&saver) == 1);
        true
    });
}

#[test]
fn a_failed_call_is_reported_and_the_thread_resumes() {
    alone(None, || survives(Fate::Fails, false, true));
}

#[test]
fn a_call_that_took_effect_and_failed_is_reported_and_the_thread_resumes() {
    alone(None, || survives(Fate::LosesReply, false, true));
}

#[test]
fn a_saver_that_goes_down_for_good_is_reported_and_the_thread_resumes() {
    alone(None, || survives(Fate::Fails, true, true));
}

#[test]
fn a_panic_of_a_saver_that_is_called_in_place_is_reported_and_the_thread_resumes() {
    alone(None, || survives(Fate::Panics, false, false));
}

#[test]
fn a_stalled_call_stalls_no_executor_and_repeats_nothing() {
    alone(None, || {
        let expected = Arc::new(Expected::of(ROUNDS));
        at_every_call(|at, durability, driver, case| {
            let memory = MemorySaver::new();
            let onlooker = Race::new(Arc::new(memory.clone()), "t", durability, ROUNDS, false).graph;
            let executor = match driver {
                Driver::InvokeAsync(runtime) | Driver::StreamAsync(runtime) => Some(runtime.handle().clone()),
                _ => None,
            };
            let (known, name) = (expected.clone(), case.to_owned());
            let saver = Faulty::new(&memory, true, move |call| {
                if call == at {
                    std::thread::sleep(Duration::from_millis(size(2, 50)));
                    known.check_status(&onlooker, &name);
                    if let Some(executor) = &executor {
                        let (ran, has_run) = mpsc::channel();
                        executor.spawn(async move { ran.send(()) });
                        has_run.recv_timeout(PATIENCE).expect("the executor is stalled");
                    }
                }
                Fate::Works
            });
            let race = Race::new(saver.clone(), "t", durability, ROUNDS, false);
            assert_eq!(race.finish(driver).unwrap(), expected.output, "{case}");
            expected.check_nothing_repeated(&race, case);
            saver.calls.load(SeqCst) > at
        });
    });
}

#[node(write = "count")]
fn count_up(count: u32, #[context] reached: &Arc<AtomicU32>) -> u32 {
    reached.store(count + 1, SeqCst);
    count + 1
}

#[router(goto = "count_up, END")]
fn until_300(count: u32) -> Goto {
    if count < 300 { Goto::count_up } else { Goto::END }
}

graph! {
    Counter {
        context: Arc<AtomicU32>,
        channels { #[input] #[output] count: u32 }
        nodes { count_up }
        edges { START -> count_up -> route(until_300); }
    }
}

#[test]
fn async_durability_gets_no_more_than_64_steps_ahead_of_a_stalled_saver() {
    let (reached, stalled) = (Arc::new(AtomicU32::new(0)), Arc::new(AtomicBool::new(true)));
    let saver = Faulty::new(&MemorySaver::new(), true, {
        let stalled = stalled.clone();
        move |call| {
            eventually("the stall ends", || call == 0 || !stalled.load(SeqCst));
            Fate::Works
        }
    });
    let counter = Counter::with_context(reached.clone()).shared_saver(saver).thread("t").durability(Durability::Async);
    let run = std::thread::spawn(move || counter.invoke(CounterInput { count: 0 })?.finished());
    eventually("the run is ahead", || reached.load(SeqCst) >= 60);
    std::thread::sleep(Duration::from_millis(200));
    let ahead = reached.load(SeqCst);
    stalled.store(false, SeqCst);
    assert_eq!(run.join().unwrap().unwrap().count, 300);
    assert!(ahead <= 64, "{ahead} steps ran while none was stored");
}
