//! Retries, timeouts, the cache, error handlers, durable tasks and the store.

use std::time::Duration;

use pregel_runtime::Error;
use pregel_runtime::cache::SqliteCache;
use pregel_runtime::prelude::*;
use pregel_runtime::store::{Filter, Item, Search};
use serde_json::json;

use crate::bench::Bench;

const HOUR: Duration = Duration::from_secs(3600);

#[node(subscribe = "left", write = "left")]
fn tick(left: usize) -> Option<usize> {
    left.checked_sub(1)
}

#[node(subscribe = "left", write = "left")]
fn second_try(left: usize, ctx: &Ctx) -> Result<Option<usize>, &'static str> {
    if ctx.attempt() == 1 { Err("not yet") } else { Ok(tick(left)) }
}

#[node(subscribe = "left")]
fn fail() -> Result<(), &'static str> {
    Err("never")
}

#[node(write = "left")]
fn stand_in(left: usize) -> Option<usize> {
    tick(left)
}

/// A case of a graph whose one node counts down. `options` are applied to its handle.
macro_rules! countdown {
    ($bench:ident, $case:literal, $options:expr, $($node:tt)*) => {{
        graph! { Countdown { channels { #[input] #[output] left: usize } nodes { $($node)* } } }
        let options: &dyn Fn(Countdown) -> Countdown = &$options;
        $bench.sized($case, 500, |steps| {
            let graph = options(Countdown::new());
            move || assert_eq!(graph.invoke(CountdownInput { left: steps }).unwrap().value.left, Some(0))
        });
    }};
}

fn policies(bench: &mut Bench) {
    countdown!(
        bench,
        "steps under a retry that is not needed",
        |graph| graph,
        #[retry]
        tick
    );
    countdown!(
        bench,
        "steps that are retried once",
        |graph| graph,
        #[retry(Retry::attempts(2).delay(Duration::ZERO))]
        second_try
    );
    countdown!(
        bench,
        "steps under a timeout and an idle timeout",
        |graph| graph,
        #[timeout(HOUR)]
        #[idle_timeout(HOUR)]
        tick
    );
    countdown!(bench, "steps under a step timeout", |graph| graph.step_timeout(HOUR), tick);
    countdown!(
        bench,
        "steps that an error handler takes over",
        |graph| graph,
        #[on_error(stand_in)]
        fail
    );
    // The warm-up fills the cache.
    countdown!(
        bench,
        "cache hits in memory",
        |graph| graph,
        #[cache]
        tick
    );
    let folder = tempfile::tempdir().unwrap();
    let cache = || SqliteCache::open(folder.path().join("cache")).unwrap();
    countdown!(
        bench,
        "cache hits in SQLite",
        |graph| graph.cache(cache()),
        #[cache]
        tick
    );
}

#[task]
fn one(_item: usize) -> usize {
    1
}

#[task]
async fn async_one(_item: usize) -> usize {
    tokio::task::yield_now().await;
    1
}

#[entrypoint]
fn in_turn(count: usize, fails: bool, ctx: &Ctx) -> Result<usize, BoxError> {
    let sum = (0..count).map(|item| one::call(ctx, item).wait()).sum::<Result<usize, Error>>()?;
    if fails { Err(format!("after {sum}").into()) } else { Ok(sum) }
}

#[entrypoint]
fn at_once(count: usize, ctx: &Ctx) -> Result<usize, Error> {
    Ok(ctx.all((0..count).map(|item| one::call(ctx, item))).wait()?.iter().sum())
}

#[entrypoint]
async fn awaited(count: usize, ctx: &AsyncCtx) -> Result<usize, Error> {
    Ok(ctx.all((0..count).map(|item| async_one::call(ctx, item))).await?.iter().sum())
}

fn durable_tasks(bench: &mut Bench) {
    let run = |graph: &InTurn, count| {
        assert_eq!(graph.invoke(InTurnInput { count, fails: false }).unwrap().value.output, Some(count));
    };
    let stored = || InTurn::new().saver(MemorySaver::new()).thread("t");
    bench.sized("durable tasks in turn", 1_000, |count| move || run(&InTurn::new(), count));
    bench.sized("durable tasks in turn, stored in memory", 1_000, |count| move || run(&stored(), count));
    bench.sized("durable tasks whose results are loaded", 1_000, |count| {
        let thread = stored();
        assert!(thread.invoke(InTurnInput { count, fails: true }).is_err());
        move || assert!(thread.invoke(Command::proceed()).unwrap_err().to_string().ends_with(&count.to_string()))
    });
    bench.beside("loading an entrypoint's thread, after runs of 20 durable tasks", 100, |runs| {
        let thread = stored();
        (0..runs).for_each(|_| run(&thread, 20));
        move || assert_eq!(thread.get_state().unwrap().values.output, Some(20))
    });
    bench.sized("blocking durable tasks at once", 1_000, |count| {
        move || assert_eq!(AtOnce::new().invoke(AtOnceInput { count }).unwrap().value.output, Some(count))
    });
    bench.sized("async durable tasks at once", 1_000, |count| {
        let (tokio, graph) = (tokio::runtime::Runtime::new().unwrap(), Awaited::new());
        move || {
            assert_eq!(tokio.block_on(graph.invoke_async(AwaitedInput { count })).unwrap().value.output, Some(count))
        }
    });
}

fn vector(text: &str) -> Vec<f32> {
    text.bytes().cycle().take(256).map(f32::from).collect()
}

fn store(bench: &mut Bench, name: &str, open: impl Fn() -> Store) {
    let named = |case: &str| format!("{name} store: {case}");
    let note = |n: usize| json!({"n": n, "text": format!("note {n}")});
    let filled = |items: usize| {
        let store = open().embedding(["text"], |texts| Ok(texts.iter().map(|text| vector(text)).collect()));
        (0..items).for_each(|n| store.put(["notes"], &n.to_string(), &note(n)).unwrap());
        store
    };
    let found = |store: &Store, search| store.search(search).map(|items: Vec<Item>| items.len()).unwrap();
    bench.beside(&named("a get, among items"), 200, |items| {
        let (store, expected) = (filled(items), Some(note(7)));
        move || assert_eq!(store.get(["notes"], "7").unwrap(), expected)
    });
    bench.beside(&named("a put, among items"), 200, |items| {
        let (store, note) = (filled(items), note(7));
        move || store.put(["notes"], "7", &note).unwrap()
    });
    bench.beside(&named("a page of 10, among items"), 200, |items| {
        let store = filled(items);
        move || assert_eq!(found(&store, Search::under(["notes"])), 10)
    });
    bench.sized(&named("a filter, by its items"), 200, |items| {
        let store = filled(items);
        move || assert_eq!(found(&store, Search::under(["notes"]).filter(Filter::new().eq("n", 7))), 1)
    });
    bench.sized(&named("a similarity search, by its items"), 200, |items| {
        let store = filled(items);
        move || assert_eq!(found(&store, Search::under(["notes"]).query("note 7")), 10)
    });
}

pub fn cases(bench: &mut Bench) {
    policies(bench);
    durable_tasks(bench);
    store(bench, "memory", Store::memory);
    let (folder, files) = (tempfile::tempdir().unwrap(), std::cell::Cell::new(0));
    store(bench, "SQLite", || Store::sqlite(folder.path().join(files.replace(files.get() + 1).to_string())).unwrap());
}
