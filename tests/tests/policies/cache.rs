//! When a result is used again. A cached function returns how often it has run, so a hit shows as an old number.

use std::collections::HashMap;
use std::time::Duration;

use pregel_runtime::Error;
use pregel_runtime::cache::{Cache, MemoryCache, SqliteCache};
use pregel_runtime::prelude::*;

use crate::support::*;

#[node(subscribe = "n", write = "out")]
fn count(_n: usize, #[context] trace: &Trace) -> usize {
    trace.hit("count")
}

single!(Plain: count);
single!(Cached: #[cache] count);
single!(Twin: #[cache] count);
single!(Parity: #[cache(key = |state: &ParityState| state.n.map(|n| n % 2))] count);
single!(Brief: #[cache(ttl = ms(20))] count);
single!(Lasting: #[cache(ttl = Duration::from_secs(3600))] count);
single!(Inside: #[subscribe(n)] child: Cached);
single!(Whole: #[subscribe(n)] #[cache] child: Plain);

/// The outputs of one handle for these inputs.
macro_rules! outs {
    ($driver:expr, $graph:expr, $input:ident, $inputs:expr) => {{
        let graph = &$graph;
        $inputs.map(|n| $driver.run(graph, $input { n }).unwrap().finished().unwrap().out)
    }};
}

#[test]
fn equal_inputs_or_equal_keys_share_a_result() {
    on_both(|driver| {
        assert_eq!(outs!(driver, Cached::with_context(Trace::default()), CachedInput, [1, 3, 1, 3]), [1, 2, 1, 2]);
        assert_eq!(outs!(driver, Parity::with_context(Trace::default()), ParityInput, [1, 3, 2, 4]), [1, 1, 2, 2]);
        assert_eq!(outs!(driver, Whole::with_context(Trace::default()), WholeInput, [1, 3, 1]), [1, 2, 1]);
    });
}

#[test]
fn an_entry_lasts_for_its_ttl() {
    on_both(|driver| {
        assert_eq!(outs!(driver, Lasting::with_context(Trace::default()), LastingInput, [1, 1]), [1, 1]);
        let brief = Brief::with_context(Trace::default());
        assert_eq!(outs!(driver, brief, BriefInput, [1]), [1]);
        std::thread::sleep(ms(40));
        assert_eq!(outs!(driver, brief, BriefInput, [1]), [2]);
    });
}

#[test]
fn a_bounded_cache_forgets_old_entries_and_keeps_new_ones() {
    let graph = Cached::with_context(Trace::default()).cache(MemoryCache::new().max_bytes(4096));
    assert_eq!(outs!(Driver::Threads, graph, CachedInput, std::array::from_fn::<_, 100, _>(|n| n))[99], 100);
    assert_eq!(outs!(Driver::Threads, graph, CachedInput, [99, 0]), [100, 101]);
}

#[test]
fn sqlite_keeps_entries_for_another_handle_until_they_are_cleared() {
    on_both(|driver| {
        let (folder, trace) = (tempfile::tempdir().unwrap(), Trace::default());
        let open = || Cached::with_context(trace.clone()).cache(SqliteCache::open(folder.path().join("db")).unwrap());
        assert_eq!([outs!(driver, open(), CachedInput, [1]), outs!(driver, open(), CachedInput, [1])], [[1], [1]]);
        open().clear_cache().unwrap();
        assert_eq!(outs!(driver, open(), CachedInput, [1]), [2]);
    });
}

#[node(write = "log")]
fn stamp(#[context] trace: &Trace) -> Vec<usize> {
    vec![trace.hit("stamp")]
}

graph! {
    #[cache]
    Pair {
        context: Trace,
        channels { #[output] #[reduce(append)] log: Vec<usize> }
        nodes { first = stamp, second = stamp }
        edges { START -> first -> second; }
    }
}

mod elsewhere {
    use super::*;

    graph! { pub Cached { context: Trace, channels { #[input] n: usize, #[output] out: usize } nodes { #[cache] count } } }
}

#[test]
fn graphs_never_share_an_entry_even_under_one_name() {
    use elsewhere::CachedInput as OtherInput;
    on_both(|driver| {
        let (cache, trace) = (MemoryCache::new(), Trace::default());
        assert_eq!(outs!(driver, Cached::with_context(trace.clone()).cache(cache.clone()), CachedInput, [1]), [1]);
        assert_eq!(outs!(driver, Twin::with_context(trace.clone()).cache(cache.clone()), TwinInput, [1]), [2]);
        assert_eq!(
            outs!(driver, elsewhere::Cached::with_context(trace.clone()).cache(cache.clone()), OtherInput, [1]),
            [3]
        );
        Twin::with_context(trace.clone()).cache(cache.clone()).clear_cache().unwrap();
        assert_eq!(outs!(driver, Cached::with_context(trace).cache(cache), CachedInput, [1]), [1]);
    });
}

#[test]
fn nodes_never_share_an_entry_and_are_cleared_one_by_one_or_all() {
    on_both(|driver| {
        let pair = Pair::with_context(Trace::default());
        let run = || driver.run(&pair, PairInput {}).unwrap().finished().unwrap().log;
        assert_eq!([run(), run()], [[1, 2], [1, 2]]);
        pair.clear_node_cache(PairNode::Second).unwrap();
        assert_eq!(run(), [1, 3]);
        pair.clear_cache().unwrap();
        assert_eq!(run(), [4, 5]);
    });
}

#[test]
fn a_subgraph_uses_its_parents_cache_and_is_cleared_with_it() {
    let graph = Inside::with_context(Trace::default());
    assert_eq!(outs!(Driver::Threads, graph, InsideInput, [1, 1]), [1, 1]);
    graph.clear_cache().unwrap();
    assert_eq!(outs!(Driver::Threads, graph, InsideInput, [1]), [2]);
}

#[node(write = "log", goto = "direct", send = "sent: u32")]
fn plan(weights: &HashMap<u32, u32>, #[context] trace: &Trace) -> (Vec<String>, [Goto; 2]) {
    (vec![format!("plan {}", trace.hit("plan"))], [Goto::direct, Goto::sent(weights.values().sum())])
}

#[router(goto = "routed, END")]
fn choose(detour: bool) -> Goto {
    if detour { Goto::routed } else { Goto::END }
}

#[node(write = "log")]
fn named(ctx: &Ctx) -> Vec<String> {
    vec![ctx.node().into()]
}

#[node(write = "log")]
fn sent(#[payload] sum: u32) -> Vec<String> {
    vec![format!("sent {sum}")]
}

graph! {
    Planner {
        context: Trace,
        channels {
            #[input] weights: HashMap<u32, u32>,
            #[input] detour: bool,
            #[output] #[reduce(append)] log: Vec<String>,
        }
        nodes { #[cache] #[allow(goto_and_edges)] plan, direct = named, routed = named, sent }
        edges { START -> plan -> route(choose); }
    }
}

#[test]
fn a_hit_replays_writes_gotos_and_sends_and_routes_anew_whatever_the_order_of_a_map() {
    on_both(|driver| {
        let planner = Planner::with_context(Trace::default());
        let input = |detour| PlannerInput { weights: (0..50).map(|n| (n, n)).collect(), detour };
        let run = |detour| driver.run(&planner, input(detour)).unwrap().finished().unwrap().log;
        assert_eq!(run(true), ["plan 1", "direct", "routed", "sent 1225"]);
        assert_eq!(run(false), ["plan 1", "direct", "sent 1225"]);
        insta::assert_snapshot!(driver.transcript(&planner, input(true), StreamMode::UPDATES));
    });
}

#[node(subscribe = "n", write = "out")]
fn unsteady(#[context] trace: &Trace) -> std::io::Result<usize> {
    trace.fail("unsteady", 1).map(|()| 1)
}

#[node(write = "out")]
fn fallback() -> usize {
    0
}

single!(Handled: #[cache] #[on_error(fallback)] unsteady);

#[test]
fn what_a_handler_wrote_is_not_cached() {
    on_both(|driver| assert_eq!(outs!(driver, Handled::with_context(Trace::default()), HandledInput, [1, 1]), [0, 1]));
}

#[node(subscribe = "n", write = "out")]
fn ask(ctx: &Ctx) -> Result<usize, Interrupted> {
    ctx.interrupt("how many?")
}

#[task(cache)]
fn ask_task(ctx: &Ctx) -> Result<usize, Interrupted> {
    ctx.interrupt("how many?")
}

#[node(subscribe = "n", write = "out")]
fn ask_through(n: usize, ctx: &Ctx, #[context] trace: &Trace) -> Result<usize, Error> {
    if n == 0 {
        return ask_task::call(ctx).wait();
    }
    Ok(Asking::with_context(trace.clone()).within(ctx).invoke(AskingInput { n })?.finished()?.out)
}

single!(Asking: #[cache] ask);
single!(AskingChild: #[subscribe(n)] #[cache] child: Asking);
single!(AskingThrough: #[cache] ask_through);

#[test]
fn one_persons_answer_never_reaches_another_thread_through_the_cache() {
    macro_rules! asks_each_thread {
        ($graph:ident, $input:expr) => {
            let graph = $graph::with_context(Trace::default()).saver(MemorySaver::new());
            for (thread, answer) in [("a", 1), ("b", 2)] {
                assert!(graph.thread(thread).invoke($input).unwrap().is_paused());
                assert_eq!(
                    graph.thread(thread).invoke(Command::resume(answer)).unwrap().finished().unwrap().out,
                    answer
                );
            }
        };
    }
    asks_each_thread!(Asking, AskingInput { n: 0 });
    asks_each_thread!(AskingChild, AskingChildInput { n: 0 });
    asks_each_thread!(AskingThrough, AskingThroughInput { n: 0 });
    asks_each_thread!(AskingThrough, AskingThroughInput { n: 1 });
}

/// Gives bytes that are no entry, or fails.
struct Broken(bool);

impl Cache for Broken {
    fn get(&self, _: &str, _: &[u8]) -> Result<Option<Vec<u8>>, BoxError> {
        if self.0 { Err("the disk is gone".into()) } else { Ok(Some(b"rubbish".to_vec())) }
    }

    fn put(&self, _: &str, _: &[u8], _: Vec<u8>, _: Option<Duration>) -> Result<(), BoxError> {
        Ok(())
    }

    fn clear(&self, _: &str) -> Result<(), BoxError> {
        Ok(())
    }
}

#[test]
fn a_damaged_entry_is_a_miss_and_a_failing_cache_is_an_error() {
    on_both(|driver| {
        let graph = Cached::with_context(Trace::default());
        assert_eq!(outs!(driver, graph.cache(Broken(false)), CachedInput, [1, 1]), [1, 2]);
        let error = driver.run(&graph.cache(Broken(true)), CachedInput { n: 1 }).unwrap_err();
        assert_eq!(error.to_string(), "the cache failed: the disk is gone");
    });
}

#[task(cache)]
fn exact(_n: usize, #[context] trace: &Trace) -> usize {
    trace.hit("task")
}

fn parity(n: &usize, _note: &str) -> usize {
    n % 2
}

#[task(cache(ttl = PATIENCE * 60, key = parity))]
fn rough(_n: usize, _note: &str, #[context] trace: &Trace) -> usize {
    trace.hit("task")
}

#[entrypoint]
fn both(n: usize, ctx: &Ctx, #[context] _trace: &Trace) -> Result<[usize; 2], Error> {
    Ok([exact::call(ctx, n).wait()?, rough::call(ctx, n, &n.to_string()).wait()?])
}

#[test]
fn a_durable_task_is_cached_across_runs_and_cleared_with_its_graph() {
    on_both(|driver| {
        let graph = Both::with_context(Trace::default());
        let run = |n| driver.run(&graph, BothInput { n }).unwrap().finished().unwrap().output;
        assert_eq!([run(1), run(1), run(3)], [[1, 2], [1, 2], [3, 2]]);
        insta::assert_snapshot!(driver.transcript(&graph, BothInput { n: 1 }, StreamMode::UPDATES | StreamMode::TASKS));
        graph.clear_cache().unwrap();
        assert_eq!(run(1), [4, 5]);
    });
}
