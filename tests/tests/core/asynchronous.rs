//! Async nodes and routers on tokio, beside blocking ones, and cancellation by drop.

use std::time::Duration;

use pregel_runtime::Error;
use pregel_runtime::prelude::*;

use crate::support::{Probe, block_on};

#[node(write = "lengths")]
async fn fetch(#[payload] url: &str, company: usize, #[context] probe: &Probe) -> Result<Vec<usize>, &'static str> {
    let _inside = probe.enter();
    probe.until("entered", company).await;
    tokio::task::yield_now().await;
    match url {
        "fail" => Err("refused"),
        "panic" => panic!("lost"),
        _ => Ok(vec![url.len()]),
    }
}

#[node(write = "total")]
fn sum(lengths: &[usize]) -> usize {
    lengths.iter().sum()
}

#[router(goto = "flag")]
async fn is_large(total: usize) -> Option<Goto> {
    tokio::task::yield_now().await;
    (total > 5).then_some(Goto::flag)
}

#[node(write = "large")]
fn flag() -> bool {
    true
}

graph! {
    Crawler {
        context: Probe,
        channels {
            #[input] urls: Vec<String>,
            #[input] company: usize,
            #[reduce(append)] lengths: Vec<usize>,
            #[output] total: usize,
            #[output] large: bool = false,
        }
        nodes { fetch, sum, flag }
        edges { START -> each(fetch in urls) -> sum -> route(is_large); }
    }
}

fn crawl(urls: &[&str], company: usize) -> CrawlerInput {
    CrawlerInput { urls: crate::support::strings(urls), company }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn mixed_nodes_and_an_async_router_run_in_a_spawned_task() {
    let graph = Crawler::with_context(Probe::default());
    let invoked = tokio::spawn(graph.invoke_async(crawl(&["abc", "defg"], 0)));
    let streamed = tokio::spawn(async move {
        let (mut stream, mut nodes) = (graph.stream_async(crawl(&["a"], 0), StreamMode::UPDATES), Vec::new());
        while let Some(Ok(Part::Update { node, .. })) = stream.next().await {
            nodes.push(node);
        }
        nodes
    });
    assert_eq!(invoked.await.unwrap().unwrap().finished().unwrap(), CrawlerOutput { total: 7, large: true });
    assert_eq!(streamed.await.unwrap(), [CrawlerNode::Fetch, CrawlerNode::Sum]);
}

#[test]
fn async_tasks_all_wait_at_once_on_one_thread() {
    let probe = Probe::default();
    let output = block_on(Crawler::with_context(probe.clone()).invoke_async(crawl(&["a"; 1_100], 1_100)));
    assert_eq!(output.unwrap().value.total, Some(1_100));
    assert_eq!((probe.peak(), probe.other_threads()), (1_100, 0));
}

#[test]
fn max_concurrency_bounds_async_tasks() {
    let probe = Probe::default();
    let graph = Crawler::with_context(probe.clone()).max_concurrency(3);
    assert_eq!(block_on(graph.invoke_async(crawl(&["a"; 20], 3))).unwrap().value.total, Some(20));
    assert_eq!(probe.peak(), 3);
}

#[test]
fn an_async_nodes_error_or_panic_lets_its_siblings_finish() {
    for (how, text) in [("fail", "failed: refused"), ("panic", "panicked: lost")] {
        let stream = Crawler::with_context(Probe::default()).stream_async(crawl(&[how, "ok"], 2), StreamMode::UPDATES);
        let error = format!("error \"graph `Crawler`, step 1: node `fetch` {text}\"");
        let transcript = block_on(stream.transcript()).to_string();
        assert_eq!(transcript.lines().collect::<Vec<_>>(), [r#"updates {"fetch":{"lengths":[2]}}"#, &error]);
    }
}

/// Blocks until the test lets it go, and is never taken for trivial.
#[node]
fn block(#[payload] _task: bool, #[context] probe: &Probe) {
    let _inside = probe.enter();
    probe.wait_for("go", 1);
    std::thread::sleep(Duration::from_millis(1));
}

#[node]
fn after(#[context] probe: &Probe) {
    probe.mark("after");
}

graph! {
    Blocking {
        context: Probe,
        channels { #[input] tasks: Vec<bool> }
        nodes { block, after }
        edges { START -> each(block in tasks) -> after; }
    }
}

/// Ends only if the executor is free to release what `run` blocks on.
async fn release_during<T>(probe: &Probe, run: impl Future<Output = Result<T, Error>>) {
    let release = async {
        probe.until("entered", 1).await;
        probe.mark("go");
    };
    assert!(tokio::join!(run, release).0.is_ok());
}

#[node]
fn fickle(#[payload] blocks: bool, #[context] probe: &Probe) {
    if blocks {
        block(blocks, probe);
    }
}

graph! {
    Fickle {
        context: Probe,
        channels { #[input] tasks: Vec<bool> }
        nodes { fickle }
        edges { START -> each(fickle in tasks); }
    }
}

#[test]
fn a_blocking_node_never_stalls_the_executor_even_if_it_was_fast_before() {
    for count in [1, 3] {
        let probe = Probe::default();
        let graph = Fickle::with_context(probe.clone());
        block_on(async {
            for _ in 0..30 {
                assert!(graph.invoke_async(FickleInput { tasks: vec![false; count] }).await.is_ok());
            }
            release_during(&probe, graph.invoke_async(FickleInput { tasks: vec![true; count] })).await;
        });
    }
}

#[node]
async fn idle() {}

#[router(goto = "END")]
fn ponder(#[context] probe: &Probe, _ctx: &Ctx) -> Goto {
    block(true, probe);
    Goto::END
}

graph! { Pondering { context: Probe, channels {} nodes { idle } edges { START -> idle -> route(ponder); } } }

#[test]
fn a_router_with_a_ctx_may_block() {
    let probe = Probe::default();
    block_on(release_during(&probe, Pondering::with_context(probe.clone()).invoke_async(PonderingInput {})));
}

#[node(write = "total")]
async fn crawl_site(#[payload] pages: usize, #[context] probe: &Probe, ctx: &AsyncCtx) -> Result<usize, Error> {
    let crawler = Crawler::with_context(probe.clone()).within(ctx);
    Ok(crawler.invoke_async(crawl(&vec!["a"; pages], 0)).await?.finished()?.total)
}

graph! {
    Sites {
        context: Probe,
        channels { #[input] sites: Vec<usize>, #[output] #[reduce(add)] total: usize }
        nodes { crawl_site }
        edges { START -> each(crawl_site in sites); }
    }
}

#[test]
fn nested_async_fan_out_neither_deadlocks_nor_passes_max_concurrency() {
    for limit in [1, 2, 7] {
        let probe = Probe::default();
        let run =
            Sites::with_context(probe.clone()).max_concurrency(limit).invoke_async(SitesInput { sites: vec![5; 4] });
        assert_eq!(block_on(run).unwrap().value.total, Some(20));
        assert!(probe.peak() <= limit, "{} at once, with a limit of {limit}", probe.peak());
    }
}

#[node]
async fn hang(#[context] probe: &Probe) {
    let _inside = probe.enter();
    std::future::pending().await
}

graph! {
    Hanging {
        context: Probe,
        channels { #[input] tasks: Vec<bool> }
        nodes { hang, after }
        edges { START -> hang -> after; }
    }
}

#[node]
async fn call(#[context] probe: &Probe, ctx: &AsyncCtx) -> Result<(), Error> {
    Hanging::with_context(probe.clone()).within(ctx).invoke_async(HangingInput { tasks: vec![] }).await.map(drop)
}

#[node]
fn call_blocking(#[context] probe: &Probe, ctx: &Ctx) -> Result<(), Error> {
    Blocking::with_context(probe.clone()).within(ctx).invoke(BlockingInput { tasks: vec![true] }).map(drop)
}

graph! {
    Family {
        context: Probe,
        channels { #[input] tasks: Vec<bool> }
        nodes { hanging: Hanging, blocking: Blocking, call, call_blocking, after }
        edges { START -> [hanging, blocking, call, call_blocking] -> after; }
    }
}

/// Drops `run` once `bodies` nodes are running, and checks that they end and nothing starts after them.
fn drop_midway<F: Future>(bodies: usize, run: impl FnOnce(Probe) -> F) {
    let probe = Probe::default();
    block_on(async {
        tokio::select! {
            _ = run(probe.clone()) => panic!("the run ended"),
            () = probe.until("entered", bodies) => {}
        }
        probe.mark("go");
        probe.released().await;
    });
    assert_eq!((probe.count("entered"), probe.count("left"), probe.count("after")), (bodies, bodies, 0));
}

#[test]
fn dropping_the_future_cancels_children_of_every_kind() {
    drop_midway(4, |probe| Family::with_context(probe).invoke_async(FamilyInput { tasks: vec![true] }));
}

#[test]
fn dropping_the_stream_cancels_children_of_every_kind() {
    let modes = StreamMode::UPDATES | StreamMode::SUBGRAPHS;
    drop_midway(4, |probe| Family::with_context(probe).stream_async(FamilyInput { tasks: vec![true] }, modes).output());
}

#[test]
fn dropping_the_future_stops_a_graph_of_blocking_nodes() {
    drop_midway(1, |probe| Blocking::with_context(probe).invoke_async(BlockingInput { tasks: vec![true] }));
}

#[test]
fn tasks_that_wait_for_their_turn_never_start_after_a_drop() {
    let input = BlockingInput { tasks: vec![true; 9] };
    drop_midway(2, |probe| Blocking::with_context(probe).max_concurrency(2).invoke_async(input));
}

#[node(subscribe = "n", write = "n")]
async fn spin(n: u64, #[context] probe: &Probe, ctx: &AsyncCtx) -> Option<u64> {
    if n < 9 {
        probe.mark("began");
        ctx.emit(n).await;
        probe.mark("ended");
    }
    n.checked_add(1)
}

graph! { Spinner { context: Probe, channels { #[input] #[output] n: u64 } nodes { spin } } }

#[tokio::test]
async fn an_async_stream_is_pulled_and_its_events_are_live() {
    let probe = Probe::default();
    let mut stream = Spinner::with_context(probe.clone()).stream_async(SpinnerInput { n: 0 }, StreamMode::CUSTOM);
    for read in 1..4 {
        assert!(matches!(stream.next().await, Some(Ok(Part::Custom(_)))));
        tokio::time::sleep(Duration::from_millis(2)).await;
        assert_eq!((probe.count("began"), probe.count("ended")), (read, read - 1));
    }
}

#[tokio::test]
async fn a_loop_that_never_waits_still_lets_other_tasks_run() {
    let control = RunControl::new();
    let graph = Spinner::with_context(Probe::default()).recursion_limit(1_000_000).control(&control);
    tokio::spawn(async move { control.cancel() });
    assert!(matches!(graph.invoke_async(SpinnerInput { n: 9 }).await, Err(Error::Cancelled)));
}
