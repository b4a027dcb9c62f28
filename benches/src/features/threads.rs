//! Stored threads: long ones, many of them, and deep ones. With the `postgres` feature and `PREGEL_POSTGRES_URL`, on
//! that server too.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use pregel_runtime::checkpoint::Saver;
use pregel_runtime::prelude::*;

use crate::bench::Bench;

#[node(subscribe = "left", write = "left, log")]
fn say(left: usize, width: usize) -> Option<(usize, Vec<String>)> {
    let lines = if width == 0 { Vec::new() } else { vec!["x".repeat(width)] };
    Some((left.checked_sub(1)?, lines))
}

graph! {
    Talk {
        channels {
            #[input] left: usize,
            #[input] width: usize,
            #[output] #[reduce(append)] log: Vec<String>,
        }
        nodes { say }
    }
}

#[node(subscribe = "depth", write = "reached")]
fn descend(depth: usize, ctx: &Ctx) -> Result<usize, BoxError> {
    let Some(depth) = depth.checked_sub(1) else { return Ok(0) };
    Ok(1 + Deep::new().within(ctx).invoke(DeepInput { depth })?.finished()?.reached)
}

graph! { Deep { channels { #[input] depth: usize, #[output] reached: usize } nodes { descend } } }

fn new_thread() -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    format!("{}-{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed))
}

/// A thread of this many steps, each of which adds a line of `width` bytes.
fn long_thread(graph: &Talk, steps: usize, width: usize) -> Talk {
    let thread = graph.thread(new_thread());
    assert!(!thread.durability(Durability::Async).invoke(TalkInput { left: steps, width }).unwrap().is_paused());
    thread
}

fn lines(thread: &Talk) -> usize {
    thread.get_state().unwrap().values.log.as_ref().map_or(0, Vec::len)
}

fn on(bench: &mut Bench, name: &str, saver: Arc<dyn Saver>) {
    let graph = Talk::new().shared_saver(saver.clone()).recursion_limit(200_000);
    let named = |case: &str| format!("{name}: {case}");
    bench.sized(&named("steps of 100 bytes, `async`"), 1_000, |steps| {
        let graph = graph.clone();
        move || long_thread(&graph, steps, 100).delete_thread().unwrap()
    });
    // A new handle has not loaded the thread before.
    let anew = |thread: Talk| {
        let (saver, id) = (saver.clone(), thread.thread_info().unwrap().unwrap().id);
        move || Talk::new().shared_saver(saver.clone()).thread(&id)
    };
    bench.sized(&named("loading a list, by its items"), 1_000, |steps| {
        let thread = anew(long_thread(&graph, steps, 100));
        move || assert_eq!(lines(&thread()), steps)
    });
    bench.beside(&named("loading a list again, after steps"), 1_000, |steps| {
        let thread = long_thread(&graph, steps, 100);
        move || assert_eq!(lines(&thread), steps)
    });
    bench.beside(&named("loading a counter, after steps"), 1_000, |steps| {
        let thread = anew(long_thread(&graph, steps, 0));
        move || assert_eq!(lines(&thread()), 0)
    });
    bench.beside(&named("a history page of 10, after steps"), 1_000, |steps| {
        let thread = long_thread(&graph, steps, 0);
        move || assert_eq!(thread.get_state_history(History::all().limit(10)).map(Result::unwrap).count(), 10)
    });
    bench.sized(&named("a history page of 10, by the list's items"), 1_000, |steps| {
        let thread = long_thread(&graph, steps, 100);
        move || assert_eq!(thread.get_state_history(History::all().limit(10)).map(Result::unwrap).count(), 10)
    });
    let update = || StateUpdate::values(TalkUpdate { width: Some(0), ..Default::default() });
    bench.beside(&named("an update, after steps"), 1_000, |steps| {
        let thread = long_thread(&graph, steps, 0);
        move || assert!(thread.update_state(update()).is_ok())
    });
    bench.beside(&named("a fork of the middle, after steps"), 1_000, |steps| {
        let thread = long_thread(&graph, steps, 0);
        let middle = thread.get_state_history(History::all().metadata("step", steps / 2)).next().unwrap().unwrap();
        move || assert!(thread.at(middle.id).update_state(update()).is_ok())
    });
    bench.sized(&named("copy, prune and delete, by steps"), 1_000, |steps| {
        let thread = long_thread(&graph, steps, 100);
        move || {
            let id = new_thread();
            thread.copy_thread(&id).unwrap();
            assert!(thread.thread(&id).prune(10).unwrap() >= steps - 10);
            thread.thread(&id).delete_thread().unwrap();
        }
    });
    bench.sized(&named("levels of nested runs"), 3, |depth| {
        let graph = Deep::new().shared_saver(saver.clone());
        move || assert_eq!(graph.thread(new_thread()).invoke(DeepInput { depth }).unwrap().value.reached, Some(depth))
    });
    bench.beside(&named("going on with one thread, among threads"), 10_000, |count| {
        // Many at once, so that they share commits.
        let fill = || (0..count / 100).for_each(|_| graph.thread(new_thread()).label_thread().unwrap());
        std::thread::scope(|scope| (0..100).for_each(|_| drop(scope.spawn(fill))));
        let thread = long_thread(&graph, 10, 100);
        move || assert_eq!(thread.invoke(Command::proceed()).unwrap().finished().unwrap().log.len(), 10)
    });
}

pub fn cases(bench: &mut Bench) {
    on(bench, "memory", Arc::new(MemorySaver::new()));
    let folder = tempfile::tempdir().unwrap();
    on(bench, "SQLite", Arc::new(SqliteSaver::open(folder.path().join("threads.db")).unwrap()));
    #[cfg(feature = "postgres")]
    if let Ok(url) = std::env::var("PREGEL_POSTGRES_URL") {
        on(bench, "PostgreSQL", Arc::new(PostgresSaver::connect(&url).unwrap()));
    }
}
