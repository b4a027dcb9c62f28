//! A seeded property: no delay, limit or driver changes the final state or any step's updates.

use std::sync::Mutex;
use std::time::Duration;

use pregel_runtime::Error;
use pregel_runtime::prelude::*;

use crate::support::block_on;

/// Delays a node, or not, so that a node is in turn taken for trivial and for slow.
struct Jitter {
    random: Mutex<fastrand::Rng>,
    percent: u8,
}

impl Jitter {
    fn new(seed: u64, percent: u8) -> std::sync::Arc<Self> {
        Jitter { random: fastrand::Rng::with_seed(seed).into(), percent }.into()
    }

    fn delay(&self) {
        if self.percent > 0 {
            let mut random = self.random.lock().unwrap();
            let delay = (random.u8(..100) < self.percent).then(|| Duration::from_micros(random.u64(..400)));
            drop(random);
            delay.into_iter().for_each(std::thread::sleep);
        }
    }
}

type Shared = std::sync::Arc<Jitter>;

/// It depends on the order of the writes.
fn mix(hash: u64, write: u64) -> u64 {
    (hash.rotate_left(7) ^ write).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[node(write = "hash, trail, latest")]
fn stir(hash: u64, #[context] jitter: &Shared, ctx: &Ctx) -> (u64, Vec<String>, u64) {
    jitter.delay();
    ctx.emit(hash);
    let own = ctx.node().bytes().map(u64::from).fold(hash, mix);
    (own, vec![ctx.node().to_owned()], own)
}

#[node(write = "hash, trail")]
fn work(#[payload] item: u64, hash: u64, #[context] jitter: &Shared) -> (u64, Vec<String>) {
    jitter.delay();
    (mix(hash, item), vec![format!("work {}", item % 100)])
}

#[router(send = "work: u64")]
fn fan(hash: u64) -> Vec<Goto> {
    let mut random = fastrand::Rng::with_seed(hash);
    (0..random.usize(..5)).map(|_| Goto::work(random.u64(..))).collect()
}

graph! {
    Child {
        context: Shared,
        channels {
            #[input] #[output] #[reduce(mix)] hash: u64,
            #[output] #[reduce(append)] trail: Vec<String>,
            #[any_value] latest: u64,
        }
        nodes { up = stir, down = stir, work }
        edges { START -> [up, down]; up -> route(fan); }
    }
}

#[node(write = "hash")]
fn call(hash: u64, #[context] jitter: &Shared, ctx: &Ctx) -> Result<u64, Error> {
    Ok(Child::with_context(jitter.clone()).within(ctx).invoke(ChildInput { hash })?.finished()?.hash)
}

#[node(write = "rounds", goto = "left, right, call", send = "child: ChildInput")]
fn plan(hash: u64, rounds: u32) -> (u32, Vec<Goto>) {
    let mut random = fastrand::Rng::with_seed(hash);
    let children = [random.u64(..), random.u64(..)].map(|hash| Goto::child(ChildInput { hash }));
    let targets = [Goto::left, Goto::right, Goto::call].into_iter().chain(children);
    (1, targets.filter(|_| rounds < 2 && random.u8(..4) > 0).collect())
}

graph! {
    Tangle {
        context: Shared,
        channels {
            #[input] #[output] #[reduce(mix)] hash: u64,
            #[output] #[reduce(append)] trail: Vec<String>,
            #[any_value] latest: u64,
            #[reduce(add)] rounds: u32,
        }
        nodes { #[defer] plan, left = stir, right = stir, call, child: Child, work }
        edges {
            START -> plan;
            left -> route(fan);
            right -> plan;
            child -> plan;
        }
    }
}

#[test]
fn the_result_does_not_depend_on_the_schedule() {
    let modes = StreamMode::VALUES | StreamMode::UPDATES | StreamMode::CUSTOM | StreamMode::SUBGRAPHS;
    let mut longest = 0;
    for seed in 0..24 {
        let (mut random, input) = (fastrand::Rng::with_seed(seed), || TangleInput { hash: seed });
        let serial = Tangle::with_context(Jitter::new(0, 0)).max_concurrency(1);
        let (output, parts) = (serial.invoke(input()).unwrap().value, serial.stream(input(), modes).transcript());
        longest = longest.max(parts.parts().len());

        for limit in [None, Some(random.usize(1..4)), Some(random.usize(4..64))] {
            let graph = Tangle::with_context(Jitter::new(random.u64(..), random.choice([0, 10, 80]).unwrap()));
            let graph = limit.map_or(graph.clone(), |limit| graph.max_concurrency(limit));
            let case = format!("seed {seed}, max_concurrency {limit:?}");
            assert_eq!(graph.invoke(input()).unwrap().value, output, "{case}");
            assert_eq!(graph.stream(input(), modes).transcript(), parts, "{case}");
            assert_eq!(block_on(graph.invoke_async(input())).unwrap().value, output, "{case}, tokio");
            assert_eq!(block_on(graph.stream_async(input(), modes).transcript()), parts, "{case}, tokio");
        }
    }
    assert!(longest > 50, "the seeds give only short runs");
}
