//! Runs a test on both drivers, and lets nodes leave traces and wait for one another.

use std::sync::{Arc, Condvar, LazyLock, Mutex};
use std::time::{Duration, Instant};

use pregel_runtime::__private::Blocks;
use pregel_runtime::prelude::*;
use pregel_runtime::{Error, Graph, GraphOutput, Shape, Start, TaskContext, Transcript};
use tokio::runtime::{Builder, Runtime};

/// Only a broken runtime waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn quickly(attempts: u32) -> Retry {
    Retry::attempts(attempts).delay(Duration::ZERO)
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).enable_time().build().unwrap());
    RUNTIME.block_on(future)
}

#[derive(Clone, Copy, Debug)]
pub enum Driver {
    Threads,
    Tokio,
}

pub fn on_both(test: impl Fn(Driver)) {
    for driver in [Driver::Threads, Driver::Tokio] {
        println!("on {driver:?}");
        insta::allow_duplicates!(test(driver));
    }
}

impl Driver {
    pub fn run<G: Shape<Driver: Blocks<G>>>(
        self,
        graph: &Graph<G>,
        start: impl Start<G>,
    ) -> Result<GraphOutput<G>, Error> {
        match self {
            Self::Threads => graph.invoke(start),
            Self::Tokio => block_on(graph.invoke_async(start)),
        }
    }

    pub fn transcript<G: Shape<Driver: Blocks<G>>>(
        self,
        graph: &Graph<G>,
        start: impl Start<G>,
        modes: StreamMode,
    ) -> Transcript {
        match self {
            Self::Threads => graph.stream(start, modes).transcript(),
            Self::Tokio => block_on(graph.stream_async(start, modes).transcript()),
        }
    }
}

/// What the functions of one test have done. It is their run context.
#[derive(Clone, Default)]
pub struct Trace(Arc<(Mutex<Events>, Condvar)>);

type Events = Vec<(String, Instant)>;

impl Trace {
    /// Notes an event, and gives how often it has happened.
    pub fn hit(&self, event: impl ToString) -> usize {
        let (event, mut events) = (event.to_string(), self.0.0.lock().unwrap());
        events.push((event.clone(), Instant::now()));
        self.0.1.notify_all();
        events.iter().filter(|(known, _)| *known == event).count()
    }

    pub fn count(&self, event: &str) -> usize {
        self.events().iter().filter(|known| *known == event).count()
    }

    pub fn events(&self) -> Vec<String> {
        self.0.0.lock().unwrap().iter().map(|(event, _)| event.clone()).collect()
    }

    pub fn sorted(&self) -> Vec<String> {
        let mut events = self.events();
        events.sort();
        events
    }

    /// The times between one event and the next.
    pub fn gaps(&self) -> Vec<Duration> {
        self.0.0.lock().unwrap().windows(2).map(|pair| pair[1].1 - pair[0].1).collect()
    }

    pub fn wait_for(&self, event: &str, times: usize) {
        let is_short = |events: &mut Events| events.iter().filter(|(known, _)| known == event).count() < times;
        let timed_out =
            self.0.1.wait_timeout_while(self.0.0.lock().unwrap(), PATIENCE, is_short).unwrap().1.timed_out();
        assert!(!timed_out, "`{event}` did not happen {times} times");
    }

    /// Returns only once this many functions are here at the same time.
    pub fn meet(&self, place: &str, parties: usize) {
        self.hit(place);
        self.wait_for(place, parties);
    }

    /// The most functions that were between their `enter` and `leave` at one time.
    pub fn peak(&self) -> i32 {
        let step = |inside: &mut i32, event: String| {
            *inside += i32::from(event == "enter") - i32::from(event == "leave");
            Some(*inside)
        };
        self.events().into_iter().scan(0, step).max().unwrap_or(0)
    }

    /// Fails the first `times` times that `event` happens.
    pub fn fail(&self, event: &str, times: usize) -> std::io::Result<()> {
        let count = self.hit(event);
        if count <= times { Err(std::io::Error::other(format!("{event} {count}"))) } else { Ok(()) }
    }
}

/// What a blocking function that never ends by itself does.
pub fn until_cancelled(ctx: &TaskContext) {
    let started = Instant::now();
    while !ctx.is_cancelled() {
        assert!(started.elapsed() < PATIENCE, "it was never cancelled");
        std::thread::sleep(ms(1));
    }
}

/// Leaves its event when it is dropped.
pub struct OnDrop<'a>(pub &'a Trace, pub &'static str);

impl Drop for OnDrop<'_> {
    fn drop(&mut self) {
        self.0.hit(self.1);
    }
}

pub fn stored<G>(graph: Graph<G>) -> Graph<G> {
    graph.saver(MemorySaver::new()).thread("t")
}

/// A graph of one node, with the input `n` and the output `out`.
macro_rules! single {
    ($name:ident: $($node:tt)*) => {
        graph! { $name { context: Trace, channels { #[input] n: usize, #[output] out: usize } nodes { $($node)* } } }
    };
}

pub(crate) use single;
