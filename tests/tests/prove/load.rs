//! Many runs at once, and one very long run.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

use pregel_runtime::checkpoint::Saver;
use pregel_runtime::prelude::*;

use crate::relay::{Driver, Expected, Race};
use crate::rig::{DURABILITIES, alone, runtime, size, usage};

#[node(write = "met")]
async fn meet(number: usize, #[context] everyone: &tokio::sync::Barrier) -> usize {
    everyone.wait().await;
    number
}

#[node(write = "double")]
fn double(met: usize) -> usize {
    met * 2
}

graph! {
    Meeting {
        context: tokio::sync::Barrier,
        channels { #[input] number: usize, met: usize, #[output] double: usize }
        nodes { meet, twice = double }
        edges { START -> meet -> twice -> END; }
    }
}

#[test]
fn ten_thousand_async_runs_are_in_flight_on_one_handle() {
    const RUNS: usize = 10_000;
    alone(None, || {
        let meeting = Meeting::with_context(tokio::sync::Barrier::new(RUNS)).saver(MemorySaver::new());
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let start = |number: usize| meeting.thread(number.to_string()).invoke_async(MeetingInput { number });
            for (number, run) in Vec::from_iter((0..RUNS).map(start).map(tokio::spawn)).into_iter().enumerate() {
                assert_eq!(run.await.unwrap().unwrap().finished().unwrap().double, number * 2);
            }
        });
        assert_eq!(meeting.threads(&ThreadFilter::new().status(ThreadStatus::Done)).unwrap().len(), RUNS);
        println!("peak: {} MiB", usage("VmHWM") >> 10);
    });
}

#[test]
fn two_hundred_threads_write_to_one_sqlite_file() {
    alone(None, || {
        let (folder, rounds, start) = (tempfile::tempdir().unwrap(), size(1, 5), Barrier::new(200));
        let expected = Expected::of(rounds);
        // Each saver has connections of its own, as another process would.
        let savers = [(); 4].map(|()| Arc::new(SqliteSaver::open(folder.path().join("db")).unwrap()));
        let run = |number: usize| {
            let (case, durability) = (number.to_string(), DURABILITIES[number % 3]);
            let race = Race::new(savers[number % 4].clone(), &case, durability, rounds, false);
            start.wait();
            assert_eq!(race.finish(Driver::Invoke).unwrap(), expected.output);
            expected.check_nothing_repeated(&race, &case);
        };
        std::thread::scope(|scope| (0..200).for_each(|number| drop(scope.spawn(move || run(number)))));
        assert_eq!(savers[0].threads(&ThreadFilter::new().status(ThreadStatus::Done)).unwrap().len(), 200);
    });
}

#[test]
fn runs_finish_when_they_outnumber_the_threads_of_the_blocking_pool() {
    alone(None, || {
        let (folder, expected) = (tempfile::tempdir().unwrap(), Expected::of(2));
        let saver = Arc::new(SqliteSaver::open(folder.path().join("db")).unwrap());
        let runtime =
            tokio::runtime::Builder::new_multi_thread().max_blocking_threads(1).enable_time().build().unwrap();
        let run = |number: usize| {
            let race = Race::new(saver.clone(), &number.to_string(), DURABILITIES[number % 3], 2, number < 6);
            let driver =
                if number.is_multiple_of(2) { Driver::InvokeAsync(&runtime) } else { Driver::StreamAsync(&runtime) };
            assert_eq!(race.finish(driver).unwrap(), expected.output);
        };
        std::thread::scope(|scope| (0..12).for_each(|number| drop(scope.spawn(move || run(number)))));
    });
}

/// The resident KiB after the first tenth of the steps, and at the last.
type Samples = Arc<[AtomicUsize; 2]>;

#[node(write = "count, note")]
fn tick(count: usize, steps: usize, #[context] samples: &Samples) -> (usize, String) {
    if let Some(sample) = [steps / 10, steps - 1].iter().position(|&at| at == count) {
        samples[sample].store(usage("VmRSS"), SeqCst);
    }
    (count + 1, format!("step {count:32}"))
}

#[router(goto = "tick, END")]
fn more(count: usize, steps: usize) -> Goto {
    if count < steps { Goto::tick } else { Goto::END }
}

graph! {
    Marathon {
        context: Samples,
        channels { #[input] steps: usize, #[output] count: usize = 0, #[output] note: String }
        nodes { tick }
        edges { START -> tick -> route(more); }
    }
}

fn stays_flat(name: &str, steps: usize, run: impl FnOnce(Marathon, MarathonInput) -> MarathonOutput) {
    let samples = Samples::default();
    let output = run(Marathon::with_context(samples.clone()).recursion_limit(usize::MAX), MarathonInput { steps });
    assert_eq!(output.count, steps);
    let [early, late] = [0, 1].map(|sample| samples[sample].load(SeqCst));
    println!("{name}: {early} KiB after {} steps, and {late} KiB after {steps}", steps / 10);
    // SQLite's page cache takes 2 MiB.
    assert!(late < early + 3 * 1024);
}

#[test]
fn memory_stays_flat_over_a_long_run() {
    alone(None, || {
        let (steps, folder) = (size(100_000, 1_000_000), tempfile::tempdir().unwrap());
        stays_flat("invoke", steps, |graph, input| graph.invoke(input).unwrap().finished().unwrap());
        stays_flat("stream_async", steps / size(5, 1), |graph, input| {
            let stream = graph.stream_async(input, StreamMode::VALUES | StreamMode::UPDATES);
            runtime().block_on(stream.output()).unwrap().finished().unwrap()
        });
        for durability in [Durability::Async, Durability::Exit] {
            stays_flat(&format!("SQLite, {durability:?}"), steps / size(20, 1), |graph, input| {
                let graph = graph.saver(SqliteSaver::open(folder.path().join(format!("{durability:?}"))).unwrap());
                graph.thread("t").durability(durability).invoke(input).unwrap().finished().unwrap()
            });
        }
    });
}
