//! A caller that walks away: from a future at each await, and from a stream at each part.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::Poll;

use pregel_runtime::prelude::*;
use pregel_runtime::{Error, Graph, Untyped};
use tokio::runtime::Runtime;
use tokio::sync::Notify;

use crate::faulty::{Fate, Faulty};
use crate::relay::{Driver, Expected, Outcome, Race, modes};
use crate::rig::{DURABILITIES, alone, eventually, rng, runtime, size};

const ROUNDS: u32 = 2;

/// `call` spends the budget that it is given, and leaves with `Error::Cancelled` when that is gone.
fn at_every_point(awaits: bool, call: impl Fn(&Runtime, &Graph<Untyped>, Command<Untyped>, &mut usize) -> Outcome) {
    let (expected, runtime, mut rng, mut cases) = (Expected::of(ROUNDS), runtime(), rng(), 0);
    for durability in DURABILITIES {
        let mut at = 0;
        loop {
            let saver = Faulty::new(&MemorySaver::new(), true, |_| Fate::Works);
            let (mut race, mut left) = (Race::new(saver.clone(), "t", durability, ROUNDS, awaits), at);
            let case = format!("point {at}, {durability:?}");
            match race.finish_by(|graph, command| call(&runtime, graph, command, &mut left)) {
                Ok(output) => break assert_eq!((output, at > 5), (expected.output.clone(), true), "{case}"),
                Err(error) => assert!(matches!(error, Error::Cancelled), "{case}: {error}"),
            }
            let driver = if awaits { Driver::InvokeAsync(&runtime) } else { Driver::Invoke };
            if awaits {
                // Blocking work in flight outlives a future. It holds the options that the run had, and so the saver.
                race.graph = race.graph.durability(durability);
                eventually("the run has let go", || Arc::strong_count(&saver) == 2);
            }
            assert_ne!(race.status(), Some(ThreadStatus::Running), "{case}");
            expected.check_recovery(&race, driver, durability, &case);
            race.end();
            (at, cases) = (at + rng.usize(1..=size(1 + at / 2, 1)), cases + 1);
        }
    }
    assert_eq!(runtime.metrics().num_alive_tasks(), 0);
    println!("{cases} cases");
}

fn spend(left: &mut usize) -> Result<(), Error> {
    left.checked_sub(1).map(|rest| *left = rest).ok_or(Error::Cancelled)
}

#[test]
fn a_future_dropped_at_any_await_leaves_a_thread_that_resumes() {
    alone(None, || {
        at_every_point(true, |runtime, graph, command, left| {
            runtime.block_on(async {
                let mut run = pin!(graph.invoke_async(command));
                poll_fn(|cx| match run.as_mut().poll(cx) {
                    Poll::Pending => spend(left).map_or_else(|error| Poll::Ready(Err(error)), |()| Poll::Pending),
                    ready => ready,
                })
                .await
            })
        });
    });
}

#[test]
fn an_async_stream_dropped_at_any_part_leaves_a_thread_that_resumes() {
    alone(None, || {
        at_every_point(true, |runtime, graph, command, left| {
            runtime.block_on(async {
                let mut stream = graph.stream_async(command, modes());
                while stream.next().await.is_some() {
                    spend(left)?;
                }
                stream.output().await
            })
        });
    });
}

#[test]
fn a_stream_dropped_at_any_part_leaves_a_thread_that_resumes() {
    alone(None, || {
        at_every_point(false, |_, graph, command, left| {
            let mut stream = graph.stream(command, modes());
            stream.by_ref().try_for_each(|_| spend(left))?;
            stream.output()
        });
    });
}

#[test]
fn a_consumer_that_panics_at_any_part_leaves_a_thread_that_resumes() {
    alone(None, || {
        at_every_point(false, |_, graph, command, left| {
            let consume = AssertUnwindSafe(|| {
                let mut stream = graph.stream(command, modes());
                stream.by_ref().for_each(|_| spend(left).unwrap_or_else(|error| resume_unwind(Box::new(error))));
                stream.output()
            });
            catch_unwind(consume).unwrap_or_else(|panic| Err(*panic.downcast().unwrap()))
        });
    });
}

#[node(subscribe = "waits", write = "done")]
async fn linger(waits: bool, #[context] arrived: &Arc<Notify>) -> bool {
    if waits {
        arrived.notify_one();
        std::future::pending::<()>().await;
    }
    true
}

graph! {
    Lingering {
        context: Arc<Notify>,
        channels { #[input] waits: bool, #[output] done: bool }
        nodes { linger }
    }
}

#[tokio::test]
async fn dropping_a_future_does_not_wait_for_the_saver_and_the_next_call_finds_the_thread_free() {
    let (arrived, stalled) = (Arc::new(Notify::new()), Arc::new(AtomicBool::new(false)));
    let saver = Faulty::new(&MemorySaver::new(), true, {
        let stalled = stalled.clone();
        move |_| {
            eventually("the stall ends", || !stalled.load(SeqCst));
            Fate::Works
        }
    });
    let graph = Lingering::with_context(arrived.clone()).shared_saver(saver).thread("dropped while stalled");
    let mut run = Box::pin(graph.invoke_async(LingeringInput { waits: true }));
    tokio::select! {
        _ = &mut run => unreachable!("the node never ends"),
        () = arrived.notified() => stalled.store(true, SeqCst),
    }
    drop(run);
    let next = async { graph.get_state_async().await.unwrap().status };
    let (status, ()) = tokio::join!(next, async { stalled.store(false, SeqCst) });
    assert_eq!(status, Some(ThreadStatus::Paused));
    assert!(graph.invoke_async(LingeringInput { waits: false }).await.unwrap().finished().unwrap().done);
}
