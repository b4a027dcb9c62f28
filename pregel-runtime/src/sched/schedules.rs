//! Real graphs and the parts under them, on many seeded schedules. Shuttle reports a deadlock, a lost wake-up or a
//! thread that never ends. `.ci/schedules` runs this file.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use shuttle::rand::{Rng, thread_rng};
use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::sync::Barrier;
use shuttle::{Config, Runner, thread};

use super::{Permits, wait};
use crate::prelude::*;

/// Runs a test under uniformly random schedules, and under those that hold one thread back for long.
fn explore(test: impl Fn() + Clone + Send + Sync + 'static) {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().expect(name));
    let (seed, runs) = (setting("PREGEL_SCHEDULE_SEED", 1), setting("PREGEL_SCHEDULES", 300) as usize);
    let mut config = Config::new();
    config.stack_size = 1 << 20;
    Runner::new(RandomScheduler::new_from_seed(seed, runs), config.clone()).run(test.clone());
    Runner::new(PctScheduler::new_from_seed(seed, 3, runs), config).run(test);
}

#[derive(Default)]
struct Counts {
    began: AtomicUsize,
    inside: AtomicUsize,
    peak: AtomicUsize,
    afterwards: AtomicUsize,
    threads: std::sync::Mutex<std::collections::HashSet<thread::ThreadId>>,
    /// Where tasks wait for each other.
    meeting: Option<Barrier>,
}

impl Counts {
    fn during(&self, body: impl FnOnce()) {
        self.began.fetch_add(1, Relaxed);
        crate::lock(&self.threads).insert(thread::current().id());
        self.peak.fetch_max(self.inside.fetch_add(1, Relaxed) + 1, Relaxed);
        // A node that is always measured as slow is always handed out, so a seed gives the same run every time.
        let started = Instant::now();
        while started.elapsed() < Duration::from_micros(25) {}
        thread::sleep(Duration::ZERO);
        body();
        self.inside.fetch_sub(1, Relaxed);
    }
}

#[node(write = "done")]
fn work(#[payload] events: usize, #[context] counts: &Arc<Counts>, ctx: &Ctx) -> Vec<usize> {
    counts.during(|| {
        (0..events).for_each(|event| ctx.emit(event));
        counts.meeting.as_ref().map(Barrier::wait);
    });
    vec![events]
}

#[node]
fn pause(#[context] counts: &Arc<Counts>) {
    counts.afterwards.fetch_add(1, Relaxed);
}

graph! {
    Twice {
        context: Arc<Counts>,
        channels { #[input] tasks: Vec<usize>, #[output] #[reduce(append)] done: Vec<usize> }
        nodes { work, pause, again = work }
        edges { START -> each(work in tasks) -> pause -> each(again in tasks); }
    }
}

#[node(write = "done")]
fn call(#[payload] _item: usize, #[context] counts: &Arc<Counts>, ctx: &Ctx) -> Result<Vec<usize>, crate::Error> {
    let (child, input) = (Twice::with_context(counts.clone()).within(ctx), TwiceInput { tasks: vec![1, 2] });
    let output = if ctx.step() == 1 { child.invoke(input) } else { child.stream(input, StreamMode::CUSTOM).output() };
    Ok(output?.finished()?.done)
}

graph! {
    Nested {
        context: Arc<Counts>,
        channels { #[input] tasks: Vec<usize>, #[output] #[reduce(append)] done: Vec<usize> }
        nodes { call, pause, listen = call, twice: Twice }
        edges { START -> each(call in tasks) -> pause -> each(listen in tasks); START -> twice; }
    }
}

#[test]
fn every_task_runs_once_within_the_limit() {
    explore(|| {
        let (counts, limit) = (Arc::<Counts>::default(), thread_rng().gen_range(1..=5));
        let graph = Twice::with_context(counts.clone()).max_concurrency(limit);
        assert_eq!(
            graph.invoke(TwiceInput { tasks: vec![0, 1, 2, 3] }).unwrap().value.done,
            Some([0, 1, 2, 3].repeat(2))
        );
        assert_eq!(counts.began.load(Relaxed), 8);
        assert!(counts.peak.load(Relaxed) <= limit);
    });
}

#[test]
fn workers_grow_until_every_blocked_task_has_one() {
    explore(|| {
        let tasks = thread_rng().gen_range(2..=6);
        let graph = Twice::with_context(Arc::new(Counts { meeting: Some(Barrier::new(tasks)), ..Counts::default() }));
        let input = TwiceInput { tasks: vec![1; tasks] };
        let output = if thread_rng().gen_bool(0.5) {
            graph.invoke(input)
        } else {
            graph.stream(input, StreamMode::CUSTOM).output()
        };
        assert_eq!(output.unwrap().value.done, Some(vec![1; 2 * tasks]));
    });
}

#[test]
fn nested_runs_end_within_the_limit() {
    explore(|| {
        let (counts, limit) = (Arc::<Counts>::default(), thread_rng().gen_range(1..=4));
        let graph = Nested::with_context(counts.clone()).max_concurrency(limit);
        let (input, modes) = (NestedInput { tasks: vec![0, 0] }, StreamMode::CUSTOM | StreamMode::SUBGRAPHS);
        let output = if thread_rng().gen_bool(0.5) { graph.invoke(input) } else { graph.stream(input, modes).output() };
        assert_eq!(output.unwrap().value.done.unwrap().len(), 20);
        assert!(counts.peak.load(Relaxed) <= limit);
    });
}

graph! {
    Callers {
        context: Arc<Counts>,
        channels { #[input] tasks: Vec<usize>, #[output] #[reduce(append)] done: Vec<usize> }
        nodes { call }
        edges { START -> each(call in tasks); }
    }
}

#[test]
fn called_graphs_run_on_the_threads_of_the_outermost() {
    explore(|| {
        let (counts, limit) = (Arc::<Counts>::default(), thread_rng().gen_range(1..=5));
        let output =
            Callers::with_context(counts.clone()).max_concurrency(limit).invoke(CallersInput { tasks: vec![0; 3] });
        assert_eq!(output.unwrap().value.done.unwrap().len(), 12);
        assert!(crate::lock(&counts.threads).len() <= limit);
    });
}

#[test]
fn a_stream_loses_no_event_when_its_queue_fills() {
    explore(|| {
        let graph = Twice::with_context(Arc::<Counts>::default());
        assert_eq!(
            graph.stream(TwiceInput { tasks: vec![70, 3] }, StreamMode::CUSTOM).map(Result::unwrap).count(),
            146
        );
    });
}

#[test]
fn a_stream_dropped_at_any_point_ends_its_tasks_and_starts_no_step() {
    explore(|| {
        let (counts, limit) = (Arc::<Counts>::default(), thread_rng().gen_range(1..=3));
        let graph = Twice::with_context(counts.clone()).max_concurrency(limit);
        let mut stream = graph.stream(TwiceInput { tasks: vec![80, 2, 1] }, StreamMode::CUSTOM);
        // The first step has 83 events.
        let wanted = [0, 1, 2, 5, 70, 83][thread_rng().gen_range(0..6)];
        assert_eq!(stream.by_ref().take(wanted).count(), wanted);
        if thread_rng().gen_bool(0.5) {
            // Long enough for the first task to fill the queue and wait for room.
            (0..600).for_each(|_| thread::yield_now());
        }
        drop(stream);
        assert_eq!((counts.inside.load(Relaxed), counts.afterwards.load(Relaxed)), (0, 0));
    });
}

#[test]
fn a_waiter_that_gives_up_loses_no_permit() {
    explore(|| {
        let (permits, counts) = (Permits::new(1, None), Counts::default());
        let try_once = || pin!(permits.acquire()).poll(&mut Context::from_waker(Waker::noop()));
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| drop(try_once()));
                scope.spawn(|| {
                    let _permit = wait(permits.acquire());
                    counts.during(|| {});
                });
            }
        });
        let (first, second) = (try_once(), try_once());
        assert_eq!((first.is_ready(), second.is_ready(), counts.peak.load(Relaxed)), (true, false, 1));
    });
}
