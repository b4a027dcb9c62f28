//! Runs a test on both drivers.

use std::sync::LazyLock;
use std::time::Duration;

use pregel_runtime::__private::Blocks;
use pregel_runtime::prelude::*;
use pregel_runtime::{Error, Graph, GraphOutput, Shape, Start, Transcript};
use tokio::runtime::{Builder, Runtime};

/// Only a broken runtime waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub fn every_mode() -> StreamMode {
    let names = ["values", "updates", "custom", "tasks", "checkpoints", "debug", "messages", "tools", "subgraphs"];
    names.into_iter().fold(StreamMode::NONE, |modes, name| modes | StreamMode::named(name).unwrap())
}

pub fn twice() -> Retry {
    Retry::attempts(2).delay(Duration::ZERO)
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap());
    RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, future).await.expect("it is stuck") })
}

#[derive(Clone, Copy, Debug)]
pub enum Driver {
    Threads,
    Tokio,
}

pub fn on_both(test: impl Fn(Driver)) {
    insta::allow_duplicates! {
        for driver in [Driver::Threads, Driver::Tokio] {
            println!("on {driver:?}");
            test(driver);
        }
    }
}

pub trait Blocking: Shape<Driver: Blocks<Self>> {}

impl<G: Shape<Driver: Blocks<G>>> Blocking for G {}

pub type Items<T> = Box<dyn Iterator<Item = Result<T, Error>>>;

impl Driver {
    pub fn run<G: Blocking>(self, graph: &Graph<G>, start: impl Start<G>) -> Result<GraphOutput<G>, Error> {
        match self {
            Self::Threads => graph.invoke(start),
            Self::Tokio => block_on(graph.invoke_async(start)),
        }
    }

    pub fn stream<G: Blocking>(self, graph: &Graph<G>, start: impl Start<G>, modes: StreamMode) -> Items<Part<G>> {
        match self {
            Self::Threads => Box::new(graph.stream(start, modes)),
            Self::Tokio => {
                let mut stream = graph.stream_async(start, modes);
                Box::new(std::iter::from_fn(move || block_on(stream.next())))
            }
        }
    }

    pub fn transcript<G: Blocking>(self, graph: &Graph<G>, start: impl Start<G>, modes: StreamMode) -> Transcript {
        match self {
            Self::Threads => graph.stream(start, modes).transcript(),
            Self::Tokio => block_on(graph.stream_async(start, modes).transcript()),
        }
    }
}

/// Runs the same body on a blocking v3 run and on an async one. In it, `start!(graph, input)` makes the run and
/// `wait!(call)` makes a call that the async one awaits.
macro_rules! on_both_v3 {
    ($body:block) => {{
        {
            macro_rules! start {
                ($graph:expr, $start:expr) => {
                    $graph.stream_events($start)
                };
            }
            macro_rules! wait {
                ($call:expr) => {
                    $call
                };
            }
            $body
        }
        {
            macro_rules! start {
                ($graph:expr, $start:expr) => {
                    $graph.stream_events_async($start)
                };
            }
            macro_rules! wait {
                ($call:expr) => {
                    $crate::support::block_on($call)
                };
            }
            $body
        }
    }};
}

/// Every result of a projection, inside `on_both_v3`.
macro_rules! all {
    ($projection:expr) => {{
        let mut projection = $projection;
        std::iter::from_fn(|| wait!(projection.next())).collect::<Vec<_>>()
    }};
}

pub(crate) use {all, on_both_v3};
