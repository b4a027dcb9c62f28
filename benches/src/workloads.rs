//! Each workload as a user would write it: default options, apart from the step limit that the rules raise.

use pregel_runtime::prelude::*;

use crate::harness::{Peer, Sample, TempDb, keep, timed};
use crate::work::{self, CHAIN, CHAT, Counts, INVOKES, Job, LOOP, STEP_LIMIT, SUBGRAPHS};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A fan-out graph whose tasks are this function.
macro_rules! fan_out {
    ($name:ident, $task:ident) => {
        graph! {
            pub $name {
                channels {
                    #[input] n: i64,
                    #[output] #[reduce(append)] items: Vec<i64>,
                    #[output] total: i64,
                }
                nodes { split, task = $task, join }
                edges { START -> split -> each(task) -> join -> END; }
            }
        }
    };
}

/// Adds a fan-out workload.
macro_rules! fan_out_case {
    ($peer:ident, $invoke:ident, $workload:literal, $graph:ident, $input:ident, $job:expr) => {
        let graph = keep($graph::new());
        $peer.case($workload, "plain", move || async move {
            let (output, sample) = timed(async { $invoke!(graph, $input { n: $job.tasks() as i64 }) }).await;
            $job.check(&output.items, output.total);
            sample
        });
    };
}

macro_rules! blocking_call {
    ($graph:expr, $input:expr) => {
        $graph.invoke($input).unwrap().finished().unwrap()
    };
}

macro_rules! async_call {
    ($graph:expr, $input:expr) => {
        $graph.invoke_async($input).await.unwrap().finished().unwrap()
    };
}

/// The graphs and their cases, with or without `async` before each node.
macro_rules! workloads {
    ($peer:literal, $invoke:ident $(, $async:tt)?) => {
        #[node(write = "count")]
        $($async)? fn inc(count: i64) -> i64 {
            count + 1
        }

        #[router(goto = "inc, END")]
        fn again(count: i64) -> Goto {
            if count < LOOP { Goto::inc } else { Goto::END }
        }

        graph! { pub One { channels { #[input] #[output] count: i64 } nodes { inc } edges { START -> inc -> END; } } }
        graph! { pub Loop { channels { #[input] #[output] count: i64 } nodes { inc } edges { START -> inc -> route(again); } } }
        include!(concat!(env!("OUT_DIR"), "/chain.rs"));

        #[node(send = "task: i64")]
        $($async)? fn split(n: i64) -> Vec<Goto> {
            (0..n).map(Goto::task).collect()
        }

        #[node(write = "items")]
        $($async)? fn index(#[payload] index: i64) -> Vec<i64> {
            vec![index]
        }

        #[node(write = "items")]
        fn burn(#[payload] index: i64) -> Vec<i64> {
            vec![work::burn(index)]
        }

        #[node(write = "items")]
        async fn sleep(#[payload] index: i64) -> Vec<i64> {
            vec![Job::Sleep.run(index).await]
        }

        #[node(write = "total")]
        $($async)? fn join(items: &[i64]) -> i64 {
            items.iter().sum()
        }

        fan_out!(Indices, index);
        fan_out!(Burning, burn);
        fan_out!(Sleeping, sleep);

        /// The last `inc` of the subgraph, which gives its result as an item for the parent's list.
        #[node(write = "items")]
        $($async)? fn last_inc(count: i64) -> Vec<i64> {
            vec![count + 1]
        }

        graph! {
            pub Three {
                channels { #[input] count: i64, #[output] items: Vec<i64> }
                nodes { first = inc, second = inc, last_inc }
                edges { START -> first -> second -> last_inc -> END; }
            }
        }

        #[node(send = "task: ThreeInput")]
        $($async)? fn split_inputs(n: i64) -> Vec<Goto> {
            (0..n).map(|count| Goto::task(ThreeInput { count })).collect()
        }

        graph! {
            pub Nested {
                channels { #[input] n: i64, #[output] #[reduce(append)] items: Vec<i64>, #[output] total: i64 }
                nodes { split_inputs, task: Three, join }
                edges { START -> split_inputs -> each(task) -> join -> END; }
            }
        }

        #[node(write = "messages")]
        $($async)? fn speak(messages: &[String]) -> Vec<String> {
            vec![work::message(messages.len()).to_owned()]
        }

        #[router(goto = "agent, END")]
        fn more(messages: &[String]) -> Goto {
            if messages.len() < CHAT { Goto::agent } else { Goto::END }
        }

        graph! {
            pub Chat {
                channels { #[output] #[reduce(append)] messages: Vec<String> }
                nodes { agent = speak, tool = speak }
                edges { START -> agent -> tool -> route(more); }
            }
        }

        async fn chat(graph: &Chat) -> Sample {
            let (output, sample) = timed(async { $invoke!(graph, ChatInput {}) }).await;
            work::check_chat(&output.messages);
            sample
        }

        async fn saved_chat(graph: Chat) -> Sample {
            let graph = graph.thread("bench");
            let sample = chat(&graph).await;
            work::check_chat(graph.get_state().unwrap().values.messages.as_ref().unwrap());
            let last = graph.get_state_history(History::all().limit(1)).next().unwrap().unwrap();
            let checkpoints = 1 + graph.prune(1).unwrap();
            assert!(checkpoints >= CHAT && last.step >= CHAT as i64);
            sample.with("checkpoints", checkpoints)
        }

        /// The checks prune the thread, so its size is taken from a run of its own.
        pub(super) async fn sqlite_chat(durability: Durability) -> Sample {
            let open = |db: &TempDb| Chat::new().durability(durability).saver(SqliteSaver::open(db.path()).unwrap());
            let (db, sized) = (TempDb::create(), TempDb::create());
            chat(&open(&sized).thread("bench")).await;
            saved_chat(open(&db)).await.with("disk_bytes", sized.bytes()).with("journal_mode", "wal").with("synchronous", 2)
        }

        pub fn peer() -> Peer {
            let mut peer = Peer::new($peer, VERSION);
            let (one, chain, looping) = (keep(One::new()), keep(Chain::new()), keep(Loop::new().recursion_limit(STEP_LIMIT)));
            peer.case("invoke_1", "plain", move || async move {
                let invokes = async {
                    for count in 0..INVOKES as i64 {
                        assert_eq!($invoke!(one, OneInput { count }).count, count + 1);
                    }
                };
                timed(invokes).await.1
            });
            peer.case("chain_100", "plain", move || async move {
                let (output, sample) = timed(async { $invoke!(chain, ChainInput { count: 0 }) }).await;
                assert_eq!(output.count, CHAIN as i64);
                sample
            });
            peer.case("loop_10k", "plain", move || async move {
                let (output, sample) = timed(async { $invoke!(looping, LoopInput { count: 0 }) }).await;
                assert_eq!(output.count, LOOP);
                sample
            });
            peer.case("stream_10k", "plain", move || async move {
                let mut counts = Counts::default();
                let see = |part: Result<Part<LoopState>, _>| match part {
                    Ok(Part::Update { update, .. }) => counts.see(update.count.unwrap()),
                    other => panic!("expected an update, found {other:?}"),
                };
                let ((), sample) = timed(stream(looping, see)).await;
                counts.check();
                sample
            });
            fan_out_case!(peer, $invoke, "fanout_1k", Indices, IndicesInput, Job::Index);
            fan_out_case!(peer, $invoke, "fanout_cpu", Burning, BurningInput, Job::Burn);
            fan_out_case!(peer, async_call, "fanout_io", Sleeping, SleepingInput, Job::Sleep);
            let (nested, plain_chat) = (keep(Nested::new()), keep(Chat::new()));
            peer.case("subgraph_100", "plain", move || async move {
                let (output, sample) = timed(async { $invoke!(nested, NestedInput { n: SUBGRAPHS as i64 }) }).await;
                work::check_subgraphs(&output.items, output.total);
                sample
            });
            peer.case("chat_500", "plain", move || chat(plain_chat));
            peer.case("chat_500_mem", "plain", || saved_chat(Chat::new().saver(MemorySaver::new())));
            peer.case("chat_500_sqlite", "plain", || sqlite_chat(Durability::Sync));
            peer
        }
    };
}

pub mod blocking {
    use super::*;

    workloads!("pregel", blocking_call);

    async fn stream(graph: &Loop, see: impl FnMut(Result<Part<LoopState>, pregel_runtime::Error>)) {
        graph.stream(LoopInput { count: 0 }, StreamMode::UPDATES).for_each(see);
    }
}

pub mod asynchronous {
    use super::*;

    workloads!("pregel-async", async_call, async);

    async fn stream(graph: &Loop, mut see: impl FnMut(Result<Part<LoopState>, pregel_runtime::Error>)) {
        let mut parts = graph.stream_async(LoopInput { count: 0 }, StreamMode::UPDATES);
        while let Some(part) = parts.next().await {
            see(part);
        }
    }
}

/// The SQLite chat with `async` durability, which is not a default and so has a name of its own.
pub fn lagging() -> Peer {
    let mut peer = Peer::new("pregel-async-durability", VERSION);
    peer.case("chat_500_sqlite", "plain", || blocking::sqlite_chat(Durability::Async));
    let others = [
        "invoke_1",
        "chain_100",
        "loop_10k",
        "fanout_1k",
        "fanout_cpu",
        "fanout_io",
        "chat_500",
        "chat_500_mem",
        "stream_10k",
        "subgraph_100",
    ];
    peer.skip(&others, "durability changes nothing here");
    peer
}
