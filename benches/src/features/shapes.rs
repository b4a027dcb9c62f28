//! Graphs of other shapes than the workloads': wide, large, mixed and shared.

use std::time::Duration;

use pregel_runtime::prelude::*;

use crate::bench::Bench;

#[node(subscribe = "left", write = "left")]
fn tick(left: usize) -> Option<usize> {
    left.checked_sub(1)
}

#[node(subscribe = "wake")]
fn sleeper() {}

include!(concat!(env!("OUT_DIR"), "/idle.rs"));

#[node(write = "sum")]
fn one() -> u64 {
    1
}

graph! {
    Row {
        channels { #[output] #[reduce(add)] sum: u64 }
        nodes { a = one, b = one, c = one, d = one }
        edges { START -> a -> b -> c -> d; }
    }
}

graph! {
    Diamond {
        channels { #[output] #[reduce(add)] sum: u64 }
        nodes { a = one, b = one, c = one, d = one }
        edges { START -> a -> [b, c] -> d; }
    }
}

#[node(write = "sum")]
fn nap(#[payload] micros: u64) -> u64 {
    std::thread::sleep(Duration::from_micros(micros));
    1
}

macro_rules! map {
    ($name:ident, $task:ident) => {
        graph! {
            $name {
                channels { #[input] items: Vec<u64>, #[output] #[reduce(add)] sum: u64 }
                nodes { $task }
                edges { START -> each($task in items); }
            }
        }
    };
}

#[node(write = "sum")]
fn count(#[payload] _item: u64) -> u64 {
    1
}

fn spin(rounds: u64) {
    std::hint::black_box((0..rounds).fold(1_u64, |x, round| std::hint::black_box(x ^ round).wrapping_mul(31)));
}

#[node(write = "sum")]
fn compute(#[payload] rounds: u64) -> u64 {
    spin(rounds);
    1
}

map!(Naps, nap);
map!(Counts, count);
map!(Computes, compute);

pub fn cases(bench: &mut Bench) {
    const STEPS: usize = 5_000;
    let (small, nodes, channels) = (Small::new(), ManyNodes::new(), ManyChannels::new());
    let small = || assert_eq!(small.invoke(SmallInput { left: STEPS, wake: None }).unwrap().value.left, Some(0));
    bench.versus("a step of a small graph, and of one with 1,000 nodes", STEPS, small, || {
        assert_eq!(nodes.invoke(ManyNodesInput { left: STEPS, wake: None }).unwrap().value.left, Some(0));
    });
    let input: ManyChannelsInput = serde_json::from_value(serde_json::json!({"left": STEPS})).unwrap();
    bench.versus("a step of a small graph, and of one with 1,000 channels", STEPS, small, || {
        assert_eq!(channels.invoke(input.clone()).unwrap().value.left, Some(0));
    });

    let (row, diamond) = (Row::new(), Diamond::new());
    let row = |times| (0..times).for_each(|_| assert_eq!(row.invoke(RowInput {}).unwrap().value.sum, Some(4)));
    bench.versus(
        "a chain of four, and a diamond of four",
        100,
        || row(100),
        || {
            (0..100).for_each(|_| assert_eq!(diamond.invoke(DiamondInput {}).unwrap().value.sum, Some(4)));
        },
    );
    bench.versus(
        "runs on one handle from 1 thread, and from each of 2",
        20_000,
        || row(20_000),
        || {
            std::thread::scope(|scope| (0..2).for_each(|_| drop(scope.spawn(|| row(20_000)))));
        },
    );

    bench.sized("Sends", 10_000, |size| {
        let graph = Counts::new();
        move || assert_eq!(graph.invoke(CountsInput { items: vec![0; size] }).unwrap().value.sum, Some(size as u64))
    });

    let naps = Naps::new();
    let bare = || std::thread::scope(|scope| (0..256).for_each(|_| drop(scope.spawn(|| nap(20_000)))));
    bench.versus("256 sleeps of 20 ms on bare threads, and as tasks", 1, bare, || {
        assert_eq!(naps.invoke(NapsInput { items: vec![20_000; 256] }).unwrap().value.sum, Some(256));
    });

    let (computes, mixed) =
        (Computes::new(), (0..1_000).map(|n| if n % 50 == 7 { 1_000_000 } else { 20 }).collect::<Vec<_>>());
    bench.versus(
        "1,000 tasks of mixed length in a loop, and in one step",
        1,
        || mixed.iter().copied().for_each(spin),
        || {
            assert_eq!(computes.invoke(ComputesInput { items: mixed.clone() }).unwrap().value.sum, Some(1_000));
        },
    );

    bench.sized("async runs at once on one handle", 1_000, |size| {
        let (tokio, graph) = (tokio::runtime::Runtime::new().unwrap(), Waits::new());
        move || {
            let runs: Vec<_> = (0..size).map(|_| tokio.spawn(graph.invoke_async(WaitsInput {}))).collect();
            let sum = tokio.block_on(async {
                let mut sum = 0;
                for run in runs {
                    sum += run.await.unwrap().unwrap().finished().unwrap().sum;
                }
                sum
            });
            assert_eq!(sum, 2 * size as u64);
        }
    });
}

#[node(write = "sum")]
async fn wait() -> u64 {
    tokio::task::yield_now().await;
    1
}

graph! {
    Waits {
        channels { #[output] #[reduce(add)] sum: u64 }
        nodes { a = wait, b = wait }
        edges { START -> a -> b; }
    }
}
