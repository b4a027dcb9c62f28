//! Durable tasks side by side, from blocking and async callers.

use std::sync::Arc;

use pregel_runtime::Error;
use pregel_runtime::prelude::*;
use tokio::sync::Barrier;

use crate::support::*;

/// Tasks meet in groups of `parties`, so the run ends only if that many run at once, to the last.
#[task]
fn gather(n: usize, parties: usize, #[context] trace: &Trace) -> usize {
    let group = (trace.hit("enter") - 1) / parties;
    trace.meet(&format!("group {group}"), parties);
    trace.hit("leave");
    n
}

#[entrypoint]
fn blocking(count: usize, parties: usize, ctx: &Ctx, #[context] _trace: &Trace) -> Result<Vec<usize>, Error> {
    ctx.all((0..count).map(|n| gather::call(ctx, n, parties))).wait()
}

#[entrypoint]
async fn awaiting(
    count: usize,
    parties: usize,
    ctx: &AsyncCtx,
    #[context] _trace: &Trace,
) -> Result<Vec<usize>, Error> {
    ctx.all((0..count).map(|n| gather::call(ctx, n, parties))).await
}

#[test]
fn blocking_tasks_run_at_once_and_give_their_results_in_order() {
    let expected: Vec<_> = (0..40).collect();
    on_both(|driver| {
        let output =
            driver.run(&stored(Blocking::with_context(Trace::default())), BlockingInput { count: 40, parties: 40 });
        assert_eq!(output.unwrap().finished().unwrap().output, expected);
    });
    let output =
        block_on(Awaiting::with_context(Trace::default()).invoke_async(AwaitingInput { count: 40, parties: 40 }));
    assert_eq!(output.unwrap().finished().unwrap().output, expected);
}

#[test]
fn tasks_use_all_of_max_concurrency_and_no_more() {
    for limit in [1, 3] {
        on_both(|driver| {
            let trace = Trace::default();
            let graph = Blocking::with_context(trace.clone()).max_concurrency(limit);
            assert!(driver.run(&graph, BlockingInput { count: 12, parties: limit }).is_ok());
            assert_eq!(trace.peak(), limit as i32);
        });
        let trace = Trace::default();
        let graph = Awaiting::with_context(trace.clone()).max_concurrency(limit);
        assert!(block_on(graph.invoke_async(AwaitingInput { count: 12, parties: limit })).is_ok());
        assert_eq!(trace.peak(), limit as i32);
    }
}

#[node]
fn early(#[context] trace: &Trace) {
    trace.meet("early", 3);
}

#[node]
fn late(ctx: &Ctx) -> Result<(), Error> {
    ctx.all((0..6).map(|n| gather::call(ctx, n, 3))).wait().map(drop)
}

graph! {
    Staged {
        context: Trace,
        channels { #[input] n: u8 }
        nodes { a = early, b = early, c = early, late }
        edges { START -> [a, b, c]; [a, b, c] -> late -> END; }
    }
}

#[test]
fn the_idle_workers_of_an_earlier_step_leave_tasks_their_threads() {
    let trace = Trace::default();
    assert!(Staged::with_context(trace.clone()).max_concurrency(3).invoke(StagedInput { n: 0 }).is_ok());
    assert_eq!(trace.peak(), 3);
}

#[task]
fn tree(depth: u32, ctx: &Ctx) -> Result<u32, Error> {
    if depth == 0 {
        return Ok(1);
    }
    tree::call(ctx, depth - 1).and(tree::call(ctx, depth - 1)).wait().map(|(left, right)| left + right)
}

#[entrypoint]
fn forest(depth: u32, ctx: &Ctx) -> Result<u32, Error> {
    tree::call(ctx, depth).wait()
}

#[test]
fn nested_fan_out_ends_under_any_limit_and_past_the_thread_budget() {
    on_both(|driver| {
        for limit in [1, 2] {
            let output = driver.run(&Forest::new().max_concurrency(limit), ForestInput { depth: 5 });
            assert_eq!(output.unwrap().finished().unwrap().output, 32);
        }
    });
    assert_eq!(Forest::new().invoke(ForestInput { depth: 10 }).unwrap().finished().unwrap().output, 1024);
}

#[task]
async fn rendezvous(n: usize, #[untracked] barrier: Arc<Barrier>, #[context] trace: &Trace) -> usize {
    trace.hit("enter");
    tokio::time::timeout(PATIENCE, barrier.wait()).await.unwrap();
    tokio::task::yield_now().await;
    trace.hit("leave");
    n
}

#[entrypoint]
async fn joined(parties: usize, ctx: &AsyncCtx, #[context] _trace: &Trace) -> Result<usize, Error> {
    let barrier = Arc::new(Barrier::new(parties));
    let call = |n| rendezvous::call(ctx, n, barrier.clone()).into_future();
    let (a, b, c, d) = tokio::try_join!(call(1), call(2), call(3), call(4))?;
    Ok(a + b + c + d)
}

#[test]
fn calls_that_the_user_joins_share_the_limit() {
    for limit in [1, 2, 4] {
        let trace = Trace::default();
        let output = block_on(
            Joined::with_context(trace.clone()).max_concurrency(limit).invoke_async(JoinedInput { parties: limit }),
        );
        assert_eq!((output.unwrap().finished().unwrap().output, trace.peak()), (10, limit as i32));
    }
}

#[task]
fn fetch(page: &str, #[context] trace: &Trace) -> std::io::Result<String> {
    trace.fail(page, usize::from(page.starts_with("bad"))).map(|()| page.to_uppercase())
}

#[entrypoint]
fn crawl(pages: &[String], ctx: &Ctx, #[context] _trace: &Trace) -> Result<Vec<String>, Error> {
    ctx.all(pages.iter().map(|page| fetch::call(ctx, page))).wait()
}

#[entrypoint]
fn lenient(pages: &[String], ctx: &Ctx, #[context] _trace: &Trace) -> Result<Vec<Option<String>>, Error> {
    let results = ctx.all(pages.iter().map(|page| fetch::call(ctx, page).catch())).wait()?;
    Ok(results.into_iter().map(Result::ok).collect())
}

fn pages() -> Vec<String> {
    ["a", "bad1", "b", "bad2"].map(String::from).into()
}

#[test]
fn the_first_failure_is_reported_and_only_the_failed_tasks_run_again() {
    on_both(|driver| {
        let trace = Trace::default();
        let crawl = stored(Crawl::with_context(trace.clone()));
        let error = driver.run(&crawl, CrawlInput { pages: pages() }).unwrap_err();
        assert_eq!(error.downcast_ref::<std::io::Error>().unwrap().to_string(), "bad1 1");
        assert_eq!(
            driver.run(&crawl, Command::proceed()).unwrap().finished().unwrap().output,
            ["A", "BAD1", "B", "BAD2"]
        );
        assert_eq!(trace.sorted(), ["a", "b", "bad1", "bad1", "bad2", "bad2"]);
    });
}

#[test]
fn caught_failures_are_values_and_show_in_the_order_of_calling() {
    on_both(|driver| {
        let (graph, modes) = (Lenient::with_context(Trace::default()), StreamMode::UPDATES | StreamMode::TASKS);
        insta::assert_snapshot!(driver.transcript(&graph, LenientInput { pages: pages() }, modes));
    });
}

#[test]
fn an_empty_list_of_calls_gives_an_empty_list() {
    let output = Crawl::with_context(Trace::default()).invoke(CrawlInput { pages: Vec::new() });
    assert_eq!(output.unwrap().finished().unwrap().output, Vec::<String>::new());
}

#[task]
async fn ask(question: &str, ctx: &AsyncCtx, #[context] trace: &Trace) -> Result<u8, Interrupted> {
    trace.hit(question);
    ctx.interrupt(question)
}

#[entrypoint]
async fn survey(ctx: &AsyncCtx, #[context] _trace: &Trace) -> Result<(Vec<u8>, String), Error> {
    ctx.all(["same", "same", "other"].map(|question| ask::call(ctx, question))).and(fetch::call(ctx, "a")).await
}

#[test]
fn parallel_questions_are_all_asked_and_each_answer_reaches_its_own_task() {
    let trace = Trace::default();
    let survey = stored(Survey::with_context(trace.clone()));
    let asked = block_on(survey.invoke_async(SurveyInput {})).unwrap().interrupts;
    assert_eq!(asked.iter().map(|question| &question.value).collect::<Vec<_>>(), ["same", "same", "other"]);
    let left = block_on(survey.invoke_async(Command::answer(asked[1].id, 2))).unwrap().interrupts;
    assert_eq!(left, [asked[0].clone(), asked[2].clone()]);
    let output = block_on(survey.invoke_async(Command::answer(asked[2].id, 3).and_answer(asked[0].id, 1)));
    assert_eq!(output.unwrap().finished().unwrap().output, (vec![1, 2, 3], "A".into()));
    assert_eq!([trace.count("same"), trace.count("other"), trace.count("a")], [5, 3, 1]);
}

#[entrypoint]
async fn stalling(how: &str, ctx: &AsyncCtx) -> Result<u32, BoxError> {
    let blocking = ctx.blocking();
    Ok(match how {
        "wait" => tree::call(&blocking, 1).wait()?,
        "within" => Forest::new().within(ctx).invoke(ForestInput { depth: 1 })?.finished()?.output,
        "apart" => Forest::new().invoke(ForestInput { depth: 1 })?.finished()?.output,
        _ => tokio::task::spawn_blocking(move || tree::call(&blocking, 1).wait()).await??,
    })
}

#[test]
fn a_blocking_wait_is_refused_on_the_executor_and_allowed_off_it() {
    let run = |how: &str| block_on(Stalling::new().invoke_async(StallingInput { how: how.into() }));
    for how in ["wait", "within"] {
        let error = run(how).unwrap_err().to_string();
        assert!(error.contains("node `stalling` is async") && error.contains("would block its executor"), "{error}");
    }
    for how in ["spawned", "apart"] {
        assert_eq!(run(how).unwrap().finished().unwrap().output, 2);
    }
}

#[task]
fn count(n: u32, ctx: &Ctx) -> u32 {
    ctx.emit(n);
    n
}

#[entrypoint]
fn counting(to: u32, ctx: &Ctx) -> Result<u32, Error> {
    Ok(ctx.all((0..to).map(|n| count::call(ctx, n))).wait()?.iter().sum())
}

#[test]
fn more_events_than_the_queue_holds_all_reach_the_consumer() {
    on_both(|driver| {
        let parts =
            driver.transcript(&Counting::new(), CountingInput { to: 300 }, StreamMode::CUSTOM | StreamMode::UPDATES);
        let emitted =
            parts.parts().iter().filter(|part| part["type"] == "custom").map(|part| part["data"].as_u64().unwrap());
        assert!(emitted.eq(0..300));
        assert_eq!(parts.parts().len(), 601);
    });
}
