//! A database of format version 1, which every later release must open and resume.
//!
//! `cargo test -p pregel-tests --test durable -- --ignored write_the_fixture` made it, and refuses to replace it.
//! A new format gets a new file beside it. The graphs here are part of the fixture, so they stay as they are.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pregel_runtime::checkpoint::{FORMAT_VERSION, Query, Saver};
use pregel_runtime::prelude::*;
use pregel_runtime::remote::{End, Next};
use pregel_runtime::{Error, task};

use crate::graphs::{Logged, ask, logging, work};
use crate::rig::*;

fn fixture(version: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/durable/format-{version}.sqlite"))
}

#[task]
fn charge(cents: u32, #[context] probe: &Probe) -> Result<String, BoxError> {
    probe.enter("charge").map(|()| format!("charged-{cents}-cents-once"))
}

#[node(write = "log")]
fn bill(#[payload] cents: u32, ctx: &Ctx) -> Logged {
    Ok(vec![charge::call(ctx, cents).wait()?, ctx.interrupt("bill?")?])
}

#[node(write = "flash", send = "bill: u32")]
fn split() -> (bool, Goto) {
    (true, Goto::bill(250))
}

#[node(write = "handle")]
fn connect() -> u8 {
    1
}

#[router(goto = "child")]
fn onward(#[context] probe: &Probe) -> Result<Goto, BoxError> {
    probe.enter("onward").map(|()| Goto::child)
}

logging! { Child { nodes { i = work, x = ask } edges { START -> i -> x; } } }

logging! { Keeper { nodes { k = work } edges { START -> k; } } }

graph! {
    Everything {
        context: Probe,
        channels {
            #[input(optional)] #[output] #[reduce(append)] log: Vec<String>,
            #[output(optional)] #[ephemeral] flash: bool,
            #[output(optional)] #[untracked] handle: u8,
        }
        nodes {
            split, bill, connect, a = work, child: Child, joined = work,
            #[on_error(work)] fragile = work,
            #[defer] #[memory(per_thread)] keeper: Keeper,
        }
        edges {
            START -> [split, a, connect, fragile];
            a -> route(onward);
            [connect, child] -> joined;
            split -> keeper;
        }
    }
}

logging! { Keeping { nodes { #[memory(per_thread)] keeper: Keeper } edges { START -> keeper; } } }

logging! { Spread { nodes { a = work, b = work, x = ask } edges { START -> [a, b, x]; } } }

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

const FINISHED: &str = "an-input-too-long-to-repeat a fragile i x=1 charged-250-cents-once 2 joined k";

fn input() -> EverythingInput {
    EverythingInput { log: Some(words("an-input-too-long-to-repeat")) }
}

/// Answers the child with 1 and the bill with 2, or whichever of them is pending.
fn answers(graph: &Everything) -> Command<EverythingState> {
    graph.get_state().unwrap().interrupts.iter().fold(Command::proceed(), |command, asked| {
        command.and_answer(asked.id, if asked.value == "x?" { "1" } else { "2" })
    })
}

#[test]
#[ignore = "it writes into the source tree"]
fn write_the_fixture() {
    assert!(!fixture(FORMAT_VERSION).exists(), "a fixture is never made again");
    let rig = Rig::on(Arc::new(SqliteSaver::open(fixture(FORMAT_VERSION)).unwrap()));
    let graph = open!(rig, Everything).metadata("by", "fixture").thread_metadata("format", FORMAT_VERSION);

    let failed = graph.thread("failed");
    rig.probe.fail_once("onward");
    rig.probe.fail_once("fragile");
    assert_fails!(failed.invoke(input()), Error::NodeFailed { node: "onward", .. });

    let paused = graph.thread("paused");
    let asked = run!(rig, paused, input()).asked;
    let command = Command::answer(asked[0].id, "1").and_answer(asked[1].id, false);
    assert_fails!(paused.invoke(command.update(EverythingUpdate::default())), Error::WrongAnswer { .. });
    run!(rig, paused, Command::proceed().update(EverythingUpdate { flash: Some(false), ..Default::default() }));

    let forked = graph.thread("forked");
    run!(rig, forked, input());
    let asking = forked.at(forked.get_state().unwrap().id);
    run!(rig, forked, answers(&forked));
    run!(rig, forked.durability(Durability::Exit));
    run!(rig, forked, answers(&forked));
    let copy = asking.update_state(StateUpdate::copy()).unwrap();
    run!(rig, forked.at(copy), Command::proceed());
    run!(rig, forked.at(copy), Command::proceed());

    let done = graph.thread("done");
    run!(rig, done, input());
    run!(rig, done, answers(&done));
    let overwrite = EverythingUpdate { log: Some(Change::Overwrite(words("edited"))), ..Default::default() };
    done.update_state(StateUpdate::as_node(EverythingNode::Keeper, overwrite)).unwrap();
    done.prune(2).unwrap();

    let keeping = open!(rig, Keeping).thread("rewound");
    run!(rig, keeping, KeepingInput { log: None });
    let first = keeping.at(keeping.get_state().unwrap().id);
    run!(rig, keeping, KeepingInput { log: None });
    first.update_state(StateUpdate::copy()).unwrap();
    keeping.prune(1).unwrap();

    // One remote run has ended, and another is in the middle of a step.
    for thread in ["ended", "handed"] {
        let remote = open!(rig, Spread).thread(thread).remote().unwrap();
        block_on(async {
            let first = remote.begin(SpreadInput { log: None }).await.unwrap();
            let Next::Tasks(round, tickets) = remote.advance(&first).await.unwrap() else { panic!("it has tasks") };
            for ticket in tickets.iter().skip(usize::from(thread == "handed")) {
                remote.run_task(&round, &ticket, &RunControl::new()).await.unwrap();
            }
            if thread == "ended" {
                remote.advance(&round).await.unwrap();
            }
        });
    }
}

fn open_a_copy(test: impl FnOnce(&Rig)) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fixture.db");
    std::fs::copy(fixture(1), &path).unwrap();
    test(&Rig::on(Arc::new(SqliteSaver::open(path).unwrap())));
}

#[test]
fn every_thread_of_the_fixture_is_listed_read_and_resumed() {
    open_a_copy(|rig| {
        let graph = open!(rig, Everything);
        let threads = graph.threads(&ThreadFilter::new().metadata("format", 1)).unwrap();
        let listed: Vec<_> =
            threads.iter().map(|it| (&*it.id, it.status, history(&graph.thread(&it.id)).len())).collect();
        let expected = [
            ("done", ThreadStatus::Done, 2),
            ("failed", ThreadStatus::Failed, 2),
            ("forked", ThreadStatus::Paused, 11),
            ("paused", ThreadStatus::Paused, 3),
        ];
        assert_eq!(listed, expected);

        let failed = graph.thread("failed");
        assert_eq!(
            (&*run!(rig, failed, Command::proceed()).questions(), &*rig.probe.ran()),
            ("x? bill?", "charge i onward x")
        );
        for (thread, ran) in [("failed", "joined k x"), ("forked", "joined k x"), ("paused", "joined k")] {
            let graph = graph.thread(thread);
            assert_eq!((&*run!(rig, graph, answers(&graph)).done(), &*rig.probe.ran()), (FINISHED, ran), "{thread}");
        }
        let logs: Vec<_> = history(&graph.thread("done")).iter().map(|at| log(&at.values)).collect();
        assert_eq!(logs, [FINISHED, "edited"]);
    });
}

#[test]
fn a_pruned_fork_of_the_fixture_remembers_its_own_branch() {
    open_a_copy(|rig| {
        let keeping = open!(rig, Keeping).thread("rewound");
        run!(rig, keeping, KeepingInput { log: None });
        let inner = keeping.inside(&"keeper".parse().unwrap()).unwrap().typed::<KeeperState>().unwrap();
        assert_eq!(log(&inner.get_state().unwrap().values), "k k");
    });
}

#[test]
fn the_remote_runs_of_the_fixture_are_read_and_go_on() {
    open_a_copy(|rig| {
        for (thread, ran) in [("ended", ""), ("handed", "a")] {
            let remote = open!(rig, Spread).thread(thread).remote().unwrap();
            let (end, output) = block_on(async {
                let mut round = remote.last_run().await.unwrap().unwrap();
                while let Next::Tasks(next, tickets) = remote.advance(&round).await.unwrap() {
                    for ticket in tickets.iter() {
                        remote.run_task(&next, &ticket, &RunControl::new()).await.unwrap();
                    }
                    round = next;
                }
                (remote.end(&round).await.unwrap(), remote.output(&round).await.unwrap())
            });
            assert_eq!((end, output.value.log, output.interrupts.len()), (Some(End::Paused), Some(words("a b")), 1));
            assert_eq!(rig.probe.ran(), ran);
        }
    });
}

#[test]
fn the_fixture_holds_every_kind_of_record() {
    open_a_copy(|rig| {
        let read = |thread| Saver::read(&*rig.saver, thread, &Query::ALL).unwrap();
        let bodies: Vec<u8> = ["done", "failed", "forked", "paused", "rewound", "ended"]
            .into_iter()
            .flat_map(read)
            .flat_map(|record| Vec::from(record.body))
            .collect();
        let kinds = "input loop update fork Set Add Clear Keep Forget Here In Edge Trigger Released Send Goto Handled \
                     Untracked Done Started Unrouted Failed Paused Command Answers Withdrawn Call Restart \
                     Remembered Receipt Handed Ended EndedAt Stopped";
        // A variant is stored under its name, as a short MessagePack string.
        let stored = |kind: &str| [&[0xa0 + kind.len() as u8], kind.as_bytes()].concat();
        let mut missing = words(kinds);
        missing.retain(|kind| !bodies.windows(kind.len() + 1).any(|bytes| bytes == stored(kind)));
        assert_eq!(missing, [""; 0]);
    });
}
