//! A stream changes nothing, holds little, and clones no state that its consumer has let go.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use pregel_runtime::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::desk::{Desk, calls, desk};
use crate::support::{Driver, block_on, every_mode, on_both, on_both_v3};

/// A thread's checkpoints and those of its subgraph, without ids and times.
fn stored(desk: &Desk) -> Vec<Value> {
    fn history(graph: &pregel_runtime::Graph<pregel_runtime::Untyped>, out: &mut Vec<Value>) {
        for at in graph.get_state_history(History::all()).map(Result::unwrap) {
            let tasks = at.tasks.iter().map(|task| json!([task.node.name(), task.result, task.interrupts.len()]));
            out.push(json!([at.step, at.source, at.metadata, at.values, tasks.collect::<Value>()]));
            let children = at.tasks.iter().filter_map(|task| task.namespace.as_ref());
            children.for_each(|namespace| history(&graph.inside(namespace).unwrap(), out));
        }
    }
    let mut out = Vec::new();
    history(&desk.untyped(), &mut out);
    out
}

#[test]
fn with_any_modes_a_run_stores_what_invoke_does() {
    let invoked = desk();
    calls().into_iter().for_each(|start| drop(invoked.invoke(start).unwrap()));
    let invoked = stored(&invoked);
    assert_eq!(invoked.len(), 8);

    let all = every_mode() | StreamMode::LIFECYCLE;
    let singles: Vec<_> = all.names().map(|name| StreamMode::named(name).unwrap()).collect();
    let pairs = singles.iter().enumerate().flat_map(|(place, a)| singles[place..].iter().map(move |b| *a | *b));
    for modes in pairs.chain([StreamMode::NONE, all]) {
        on_both(|driver| {
            let desk = desk();
            calls()
                .into_iter()
                .for_each(|start| driver.stream(&desk, start, modes).for_each(|part| drop(part.unwrap())));
            assert_eq!(stored(&desk), invoked, "{modes:?}");
        });
    }
    on_both(|driver| {
        let desk = desk().print_to(all, std::io::sink());
        calls().into_iter().for_each(|start| drop(driver.run(&desk, start).unwrap()));
        assert_eq!(stored(&desk), invoked);
    });
    on_both_v3!({
        let desk = desk();
        for start in calls() {
            let run = start!(desk, start);
            let _unread = (run.events(), run.subgraphs(), run.messages());
            drop(wait!(run.output()).unwrap());
        }
        assert_eq!(stored(&desk), invoked);
    });
}

const MILLION: usize = 1_000_000;

/// Counts the events that exist.
#[derive(Clone, Default)]
pub struct Census(Arc<[AtomicUsize; 2]>);

#[derive(Serialize)]
pub struct Counted {
    number: usize,
    #[serde(skip)]
    census: Census,
}

impl Census {
    pub fn event(&self, number: usize) -> Counted {
        self.0[1].fetch_max(self.0[0].fetch_add(1, SeqCst) + 1, SeqCst);
        Counted { number, census: self.clone() }
    }

    pub fn peak(&self) -> usize {
        self.0[1].load(SeqCst)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.census.0[0].fetch_sub(1, SeqCst);
    }
}

#[node]
fn flood(count: usize, #[context] census: &Census, ctx: &Ctx) {
    (0..count).for_each(|number| ctx.emit(census.event(number)));
}

#[node]
async fn flood_async(count: usize, #[context] census: &Census, ctx: &AsyncCtx) {
    for number in 0..count {
        ctx.emit(census.event(number)).await;
    }
}

#[node]
fn call(count: usize, #[context] census: &Census, ctx: &Ctx) -> Result<(), pregel_runtime::Error> {
    Flood::with_context(census.clone()).within(ctx).invoke(FloodInput { count }).map(drop)
}

macro_rules! floods {
    ($($name:ident { $($node:tt)* })*) => {$(
        graph! {
            pub $name { context: Census, channels { #[input] count: usize } nodes { only $($node)* } edges { START -> only; } }
        }
    )*};
}

floods! { Flood { = flood } AsyncFlood { = flood_async } Called { = call } Nested { : Called } }

/// Stalls after the first event, then reads on, and lets the node finish unheard.
fn stays_flat<G: pregel_runtime::Shape>(
    census: &Census,
    parts: impl Iterator<Item = Result<Part<G>, pregel_runtime::Error>>,
) {
    const READ: usize = 10_000;
    let number = |part| match part {
        Ok(Part::Custom(emitted)) => emitted.get::<Counted>().unwrap().number,
        Ok(Part::Subgraph { ref part, .. }) if let Part::Custom(emitted) = &**part => {
            emitted.get::<Counted>().unwrap().number
        }
        _ => panic!("it is no event"),
    };
    let mut numbers = parts.map(number);
    assert_eq!(numbers.next(), Some(0));
    std::thread::sleep(Duration::from_millis(200));
    assert!(numbers.take(READ - 1).eq(1..READ));
    assert!(census.peak() <= 130, "{} events existed at once", census.peak());
}

#[test]
fn a_stalled_consumer_holds_back_a_node_that_emits_a_million_events() {
    on_both(|driver| {
        let census = Census::default();
        let input = FloodInput { count: MILLION };
        stays_flat(&census, driver.stream(&Flood::with_context(census.clone()), input, StreamMode::CUSTOM));
    });
}

#[test]
fn it_holds_back_a_node_two_graphs_down() {
    on_both(|driver| {
        let (census, modes) = (Census::default(), StreamMode::CUSTOM | StreamMode::SUBGRAPHS);
        stays_flat(
            &census,
            driver.stream(&Nested::with_context(census.clone()), NestedInput { count: MILLION }, modes),
        );
    });
}

#[test]
fn it_holds_back_an_async_node() {
    let census = Census::default();
    let graph = AsyncFlood::with_context(census.clone());
    let mut stream = graph.stream_async(AsyncFloodInput { count: MILLION }, StreamMode::CUSTOM);
    stays_flat(&census, std::iter::from_fn(|| block_on(stream.next())));
}

#[derive(Default, Serialize, Deserialize)]
struct Heavy(#[serde(skip)] Arc<AtomicUsize>);

impl Clone for Heavy {
    fn clone(&self) -> Self {
        self.0.fetch_add(1, SeqCst);
        Heavy(self.0.clone())
    }
}

#[node(subscribe = "left", write = "left")]
fn tick(left: u32, _heavy: &Heavy) -> Option<u32> {
    left.checked_sub(1)
}

graph! { Ticks { channels { #[input] left: u32, #[input] heavy: Heavy } nodes { tick } } }

fn ticks(clones: &Arc<AtomicUsize>) -> TicksInput {
    TicksInput { left: 10, heavy: Heavy(clones.clone()) }
}

fn clones(driver: Driver, read: impl Fn(crate::support::Items<Part<TicksState>>) -> usize) -> usize {
    let clones = Arc::default();
    assert_eq!(read(driver.stream(&Ticks::new(), ticks(&clones), StreamMode::VALUES)), 10);
    clones.load(SeqCst)
}

#[test]
fn a_values_part_costs_a_clone_only_if_it_outlives_the_next_pull() {
    on_both(|driver| {
        assert_eq!(clones(driver, Iterator::count), 0);
        assert!(clones(driver, |parts| parts.collect::<Vec<_>>().into_iter().map(Result::unwrap).count()) >= 9);
    });
}

#[test]
fn v3_clones_no_state_that_its_reader_has_let_go() {
    on_both_v3!({
        let clones = Arc::default();
        let run = start!(Ticks::new(), ticks(&clones));
        let (mut values, _messages) = (run.values(), run.messages());
        assert_eq!(std::iter::from_fn(|| wait!(values.next())).count(), 10);
        assert_eq!(clones.load(SeqCst), 0);
    });
}
