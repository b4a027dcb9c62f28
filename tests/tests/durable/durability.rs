//! What is stored when, and what a failure, a cancellation or a crash leaves.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use pregel_runtime::Error;
use pregel_runtime::prelude::*;

use crate::graphs::*;
use crate::rig::*;
use crate::spy::Spy;

#[test]
fn by_default_a_step_is_stored_before_the_next_starts() {
    everywhere(|rig| {
        let (graph, (tell, told)) = (open!(rig, Line), mpsc::channel());
        let watcher = graph.clone();
        rig.probe.once("c", move || Ok(tell.send(watcher.get_state()?)?));
        run!(rig, graph);
        let state = told.recv().unwrap();
        assert_eq!((&*log(&state.values), state.status), ("a b", Some(ThreadStatus::Running)));
    });
}

#[test]
fn exit_stores_one_checkpoint_for_each_call() {
    everywhere(|rig| {
        let spy = Spy::on(rig.saver.clone());
        let graph = open!(rig, Asking).shared_saver(spy.clone()).durability(Durability::Exit);
        run!(rig, graph);
        run!(rig, graph, Command::resume("yes"));
        let all = history(&graph);
        let seen: Vec<_> = all.iter().map(|at| (at.step, at.parent, log(&at.values))).collect();
        assert_eq!(seen, [(1, None, "a".into()), (3, Some(all[0].id), "a q=yes c".into())]);
        assert_eq!(spy.commits.load(SeqCst), 2);
    });
}

logging! { Pair { nodes { a = work, b = work, z = work } edges { START -> [a, b]; [a, b] -> z; } } }

#[test]
fn the_finished_tasks_of_a_failed_step_do_not_run_again() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Pair).durability(durability);
        rig.probe.once("a", || panic!("it panicked"));
        assert_fails!(call!(rig, graph, PairInput::default()), Error::NodePanicked { node: "a", .. });
        assert_eq!((rig.status(), &*rig.probe.ran()), (ThreadStatus::Failed, "a b"));
        assert_eq!((&*run!(rig, graph, Command::proceed()).done(), &*rig.probe.ran()), ("a b z", "a z"));
    });
}

#[node(write = "log")]
fn outlast(#[context] probe: &Probe) -> Logged {
    probe.enter("outlast").map(|()| words("outlast"))
}

logging! { Uneven { nodes { a = work, outlast } edges { START -> [a, outlast]; } } }

#[test]
fn a_task_is_stored_while_its_sibling_still_runs() {
    everywhere(|rig| {
        let graph = open!(rig, Uneven);
        let watcher = graph.clone();
        rig.probe.once("outlast", move || {
            // The sleep keeps the node known as slow, so that it never runs on the thread that stores results.
            std::thread::sleep(Duration::from_millis(1));
            eventually(|| log(&watcher.get_state().unwrap().values) == "a");
            Ok(())
        });
        assert_eq!(run!(rig, graph).done(), "a outlast");
    });
}

#[router(goto = "z")]
fn onward(#[context] probe: &Probe) -> Result<Goto, BoxError> {
    probe.enter("onward").map(|()| Goto::z)
}

logging! { Routed { nodes { a = work, z = work } edges { START -> a -> route(onward); } } }

#[test]
fn a_failed_router_runs_again_and_its_node_does_not() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Routed).durability(durability);
        rig.probe.fail_once("onward");
        assert_fails!(call!(rig, graph, RoutedInput::default()), Error::NodeFailed { node: "onward", .. });
        assert_eq!((graph.get_state().unwrap().next, &*rig.probe.ran()), (vec![RoutedNode::A], "a onward"));
        assert_eq!((&*run!(rig, graph, Command::proceed()).done(), &*rig.probe.ran()), ("a z", "onward z"));
        assert_eq!(log(&graph.get_state().unwrap().values), "a z");
    });
}

#[node(write = "sum")]
fn overflow() -> u8 {
    200
}

graph! {
    Overflowing {
        context: Probe,
        channels { #[output] #[reduce(add)] sum: u8 }
        nodes { a = overflow, b = overflow }
        edges { START -> a -> b; }
    }
}

#[test]
fn a_refused_write_leaves_state_and_history_readable() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Overflowing).durability(durability);
        assert_fails!(call!(rig, graph, OverflowingInput::default()), Error::WriteRefused { channel: "sum", .. });
        assert_eq!([graph.get_state().unwrap().values.sum, history(&graph).pop().unwrap().values.sum], [Some(200); 2]);
        let update = || OverflowingUpdate { sum: Some(100.into()) };
        rig.untouched(|| {
            assert_fails!(call!(rig, graph, Command::proceed().update(update())), Error::WriteRefused { .. });
            assert_fails!(graph.update_state(StateUpdate::values(update())), Error::WriteRefused { .. });
        });
    });
}

#[test]
fn a_second_call_on_a_running_thread_is_refused_before_any_node_runs() {
    everywhere(|rig| {
        let graph = open!(rig, Line);
        let rival = graph.clone();
        rig.probe.once("b", move || {
            assert_fails!(rival.invoke(LineInput::default()), Error::ThreadBusy { .. });
            assert_fails!(rival.update_state(StateUpdate::end()), Error::ThreadBusy { .. });
            assert_fails!(rival.prune(1), Error::ThreadBusy { .. });
            assert_fails!(rival.delete_thread(), Error::ThreadBusy { .. });
            Ok(())
        });
        assert_eq!((&*run!(rig, graph).done(), &*rig.probe.ran()), ("a b c", "a b c"));
    });
}

#[test]
fn a_cancelled_or_drained_run_is_paused_and_goes_on() {
    each_durability(|rig, durability| {
        for (thread, stop) in [("cancelled", RunControl::cancel as fn(&RunControl)), ("drained", RunControl::drain)] {
            let (graph, control) = (open!(rig, Line).durability(durability).thread(thread), RunControl::new());
            let controlled = graph.control(&control);
            rig.probe.once("b", move || {
                stop(&control);
                Ok(())
            });
            assert_fails!(call!(rig, controlled, LineInput::default()), Error::Cancelled | Error::Drained);
            assert_eq!(graph.get_state().unwrap().status, Some(ThreadStatus::Paused));
            assert_eq!((&*run!(rig, graph, Command::proceed()).done(), &*rig.probe.ran()), ("a b c", "a b c"));
        }
    });
}

#[test]
fn a_dropped_stream_leaves_its_thread_paused_with_its_finished_steps() {
    for durability in DURABILITIES {
        each_saver(|rig| {
            let graph = open!(rig, Line).durability(durability);
            graph.stream(LineInput::default(), StreamMode::UPDATES).next().unwrap().unwrap();
            assert_eq!((&*log(&graph.get_state().unwrap().values), rig.status()), ("a", ThreadStatus::Paused));
            assert_eq!((&*run!(rig, graph, Command::proceed()).done(), &*rig.probe.ran()), ("a b c", "a b c"));
        });
    }
}

#[node(write = "log")]
async fn hang(#[context] probe: &Probe) -> Vec<String> {
    if probe.enter("hang").is_err() {
        std::future::pending::<()>().await;
    }
    words("hang")
}

logging! { Hanging { nodes { a = work, hang } edges { START -> a -> hang; } } }

logging! { HangingInside { nodes { b = work, hanging: Hanging } edges { START -> b -> hanging; } } }

#[test]
fn a_dropped_future_leaves_its_thread_paused_with_the_finished_steps_of_every_level() {
    for durability in DURABILITIES {
        each_saver(|rig| {
            let (graph, tokio) = (open!(rig, HangingInside).durability(durability), tokio());
            let (tell, told) = tokio::sync::oneshot::channel();
            rig.probe.once("hang", move || {
                tell.send(()).unwrap();
                Err("hang".into())
            });
            tokio.block_on(async {
                tokio::select! {
                    ended = graph.invoke_async(HangingInsideInput::default()) => panic!("{ended:?}"),
                    told = told => told.unwrap(),
                }
            });
            eventually(|| rig.status() == ThreadStatus::Paused);
            let output = tokio.block_on(graph.invoke_async(Command::proceed())).unwrap();
            assert_eq!((&*log(&output.value), &*rig.probe.ran()), ("b a hang", "a b hang hang"));
        });
    }
}

logging! {
    Mixed {
        nodes { s = work, pair: Pair, t = work, #[memory(per_thread)] visitor: Visitor }
        edges { START -> s -> [pair, t]; [pair, t] -> visitor; }
    }
}

#[test]
fn a_crash_at_any_commit_loses_nothing_and_repeats_only_the_tasks_in_flight() {
    each_durability(|rig, durability| {
        for commits in 0.. {
            let graph = open!(rig, Mixed).durability(durability).thread(commits.to_string());
            let Err(error) =
                call!(rig, graph.shared_saver(Spy::lasting(rig.saver.clone(), commits)), MixedInput::default())
            else {
                break;
            };
            assert!(matches!(error, Error::Saver(_)), "{error:?}");
            eventually(|| graph.thread_info().unwrap().unwrap().status == ThreadStatus::Crashed);
            let is_stored = !history(&graph).is_empty();
            let start = if is_stored { Command::proceed() } else { Command::input(MixedInput::default()) };
            assert_eq!(run!(rig, graph, start).done(), "s a b z t visit1", "after {commits} commits");
            let ran = words(&rig.probe.ran());
            let repeated: Vec<_> = ran.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| &*pair[0]).collect();
            let together = [&["s"][..], &["a", "b", "t"], &["t", "z"], &["visit"]];
            let is_one_step = together.iter().any(|step| repeated.iter().all(|node| step.contains(node)));
            assert!(is_one_step || durability != Durability::Sync, "{repeated:?} ran twice");
        }
        rig.probe.ran();
    });
}

#[node(write = "count")]
fn increment(count: u32, #[context] probe: &Probe) -> Result<u32, BoxError> {
    probe.enter("increment").map(|()| count + 1)
}

#[router(goto = "increment, END")]
fn until(count: u32, limit: u32) -> Goto {
    if count < limit { Goto::increment } else { Goto::END }
}

graph! {
    pub Counter {
        context: Probe,
        channels { #[input] limit: u32, #[output] count: u32 = 0 }
        nodes { increment }
        edges { START -> increment -> route(until); }
    }
}

#[test]
fn async_durability_runs_at_most_64_steps_ahead_of_the_saver() {
    everywhere(|rig| {
        let graph = open!(rig, Counter).durability(Durability::Async);
        let dying = graph.shared_saver(Spy::lasting(Arc::clone(&rig.saver), 3));
        assert_fails!(call!(rig, dying, CounterInput { limit: 1000 }), Error::Saver(_));
        let (ran, stored) = (words(&rig.probe.ran()).len(), graph.get_state().unwrap().values.count.unwrap());
        assert!(ran - stored as usize <= 64, "{ran} ran and {stored} were stored");
        assert_eq!(call!(rig, graph, Command::proceed()).unwrap().value.count, Some(1000));
    });
}
