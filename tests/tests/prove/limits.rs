//! Each of the `Limits` holds exactly, can be moved, and refuses before memory or the stack runs out.

use std::sync::Arc;

use pregel_runtime::prelude::*;
use pregel_runtime::{Error, Limits};
use serde::{Deserialize, Serialize};

use crate::rig::{alone, runtime, size, usage};
use crate::sample::Sample;

fn limits(change: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    change(&mut limits);
    limits
}

#[node(subscribe = "wide", send = "branch: usize")]
fn trunk(wide: usize, each: usize) -> Vec<Goto> {
    (0..wide).map(|_| Goto::branch(each)).collect()
}

#[node(send = "leaf: u8")]
fn branch(#[payload] each: usize) -> Vec<Goto> {
    (0..each).map(|_| Goto::leaf(1)).collect()
}

#[node(write = "leaves")]
fn leaf(#[payload] _one: u8) -> usize {
    1
}

graph! {
    Fan {
        channels { #[input] wide: usize, #[input] each: usize, #[output] #[reduce(add)] leaves: usize }
        nodes { trunk, branch, leaf }
    }
}

#[test]
fn the_sends_of_a_step_may_reach_the_limit_and_not_pass_it() {
    let fan = Fan::new().saver(MemorySaver::new()).thread("t");
    let at_most = |sends| fan.limits(limits(|limits| limits.sends_per_step = sends));
    let refused = at_most(99).invoke(FanInput { wide: 10, each: 10 });
    assert!(matches!(refused, Err(Error::LimitPassed { limit: "sends_per_step", max: 99, .. })), "{refused:?}");
    assert_eq!(at_most(100).invoke(Command::proceed()).unwrap().finished().unwrap().leaves, 100);
}

#[test]
fn a_fan_out_that_multiplies_is_refused_before_it_fills_memory() {
    alone(Some(1024), || {
        let max = size(100_000, Limits::default().sends_per_step);
        let fan = Fan::new().limits(limits(|limits| limits.sends_per_step = max)).max_concurrency(8);
        let input = || FanInput { wide: max, each: 1_000 };
        for refused in [fan.invoke(input()), runtime().block_on(fan.invoke_async(input()))] {
            assert!(matches!(refused, Err(Error::LimitPassed { limit: "sends_per_step", .. })), "{refused:?}");
        }
        println!("peak: {} MiB", usage("VmHWM") >> 10);
    });
}

#[node(subscribe = "left", write = "bottom")]
fn descend(left: usize, ctx: &Ctx) -> Result<Sample, Error> {
    match left.checked_sub(1) {
        Some(left) => Ok(Well::new().within(ctx).invoke(WellInput { left })?.finished()?.bottom),
        None => Ok(Sample::nested(100)),
    }
}

graph! { Well { channels { #[input] left: usize, #[output] bottom: Sample } nodes { descend } } }

#[node(subscribe = "left", write = "bottom")]
async fn descend_later(left: usize, ctx: &AsyncCtx) -> Result<Sample, Error> {
    match left.checked_sub(1) {
        Some(left) => Ok(AsyncWell::new().within(ctx).invoke_async(AsyncWellInput { left }).await?.finished()?.bottom),
        None => Ok(Sample::nested(100)),
    }
}

graph! { AsyncWell { channels { #[input] left: usize, #[output] bottom: Sample } nodes { descend_later } } }

#[test]
fn the_default_depth_with_the_deepest_value_fits_the_default_stacks_and_endless_recursion_is_refused() {
    alone(None, || {
        for (limits, depth) in [(Limits::default(), 32), (limits(|limits| limits.depth = 3), 3)] {
            let blocking = |left| {
                let well = Well::new().limits(limits).saver(MemorySaver::new()).thread("t");
                well.invoke(WellInput { left }).map(drop)
            };
            let awaiting = |left| {
                let well = AsyncWell::new().limits(limits).saver(MemorySaver::new()).thread("t");
                runtime().block_on(well.invoke_async(AsyncWellInput { left })).map(drop)
            };
            for run in [&blocking as &dyn Fn(usize) -> Result<(), Error>, &awaiting] {
                run(depth).unwrap();
                for left in [depth + 1, usize::MAX] {
                    let error = run(left).unwrap_err().to_string();
                    assert!(error.contains(&format!("the limit `depth` of {depth} was passed")), "{error}");
                }
            }
        }
    });
}

/// Shared parts make it far larger when written out than it is in memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Bulk {
    #[serde(flatten)]
    parts: std::collections::BTreeMap<String, Vec<Arc<str>>>,
}

#[node(subscribe = "parts", write = "bulk")]
fn inflate(parts: usize, bytes: usize) -> Bulk {
    Bulk { parts: [("a".to_owned(), vec![Arc::from("x".repeat(bytes)); parts])].into() }
}

graph! { Balloon { channels { #[input] parts: usize, #[input] bytes: usize, #[output] bulk: Bulk } nodes { inflate } } }

#[test]
fn a_value_may_reach_the_size_limit_and_not_pass_it() {
    let balloon = Balloon::new().saver(MemorySaver::new()).thread("t");
    let at_most = |bytes| balloon.limits(limits(|limits| limits.value_bytes = bytes));
    // The map, its key, the list and the text's length take 7 bytes.
    let refused = at_most(1006).invoke(BalloonInput { parts: 1, bytes: 1000 }).unwrap_err();
    assert!(refused.to_string().contains("`bulk` cannot be stored: it is larger than the limit `value_bytes` of 1006"));
    assert!(at_most(1007).invoke(Command::proceed()).unwrap().finished().is_ok());
}

#[test]
fn a_value_of_100_gigabytes_is_refused_before_memory_is_spent_on_it() {
    alone(Some(48), || {
        let balloon = Balloon::new().saver(MemorySaver::new()).thread("t");
        let refused = balloon.invoke(BalloonInput { parts: 100_000, bytes: 1 << 20 }).map(drop);
        assert!(matches!(refused, Err(Error::Unstorable { name: "bulk", .. })), "{refused:?}");
    });
}
