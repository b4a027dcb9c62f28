//! Cancel and drain, from another thread or task.

use std::future::pending;

use pregel_runtime::prelude::*;
use pregel_runtime::{Error, Graph, Shape};

use crate::support::*;

/// The first time that it is the node named `at`, it waits to be cancelled, or for `go`.
#[node(write = "log")]
fn step(at: &str, hangs: bool, ctx: &Ctx, #[context] trace: &Trace) -> Vec<String> {
    if trace.hit(ctx.node()) == 1 && ctx.node() == at {
        if hangs { until_cancelled(ctx) } else { trace.wait_for("go", 1) }
    }
    vec![ctx.node().into()]
}

macro_rules! steps {
    ($name:ident { $($nodes:tt)* } { $($edges:tt)* }) => {
        graph! {
            $name {
                context: Trace,
                channels { #[input] at: String, #[input] hangs: bool, #[output] #[reduce(append)] log: Vec<String> }
                nodes { $($nodes)* }
                edges { $($edges)* }
            }
        }
    };
}

steps!(Chain { a = step, b = step, c = step } { START -> a -> b -> c; });
steps!(Fork { a = step, b = step, c = step } { START -> [a, b]; [a, b] -> c; });
steps!(Outer { child: Chain, d = step } { START -> child -> d; });
steps!(Forgetful { #[memory(none)] child: Chain, d = step } { START -> child -> d; });

/// Runs the graph, and has another thread `stop` it once all of `events` have happened.
fn stopped<G: Shape, T>(
    graph: &Graph<G>,
    trace: &Trace,
    events: &[&str],
    stop: fn(&RunControl),
    run: impl FnOnce(&Graph<G>) -> T,
) -> T {
    let control = RunControl::new();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            events.iter().for_each(|event| trace.wait_for(event, 1));
            stop(&control);
            trace.hit("go");
        });
        run(&graph.control(&control))
    })
}

#[test]
fn a_cancelled_step_keeps_its_finished_tasks_and_goes_on() {
    on_both(|driver| {
        let trace = Trace::default();
        let graph = stored(Fork::with_context(trace.clone()));
        let run = |graph: &Fork| driver.run(graph, ForkInput { at: "b".into(), hangs: true });
        assert!(matches!(stopped(&graph, &trace, &["a", "b"], RunControl::cancel, run), Err(Error::Cancelled)));
        assert_eq!(graph.get_state().unwrap().status, Some(ThreadStatus::Paused));
        assert_eq!(driver.run(&graph, Command::proceed()).unwrap().finished().unwrap().log, ["a", "b", "c"]);
        assert_eq!(trace.sorted(), ["a", "b", "b", "c", "go"]);
    });
}

#[test]
fn a_drain_lets_the_step_end_and_stops_before_the_next() {
    on_both(|driver| {
        let trace = Trace::default();
        let graph = stored(Chain::with_context(trace.clone()));
        let run =
            |graph: &Chain| driver.transcript(graph, ChainInput { at: "b".into(), hangs: false }, StreamMode::UPDATES);
        insta::assert_snapshot!(stopped(&graph, &trace, &["b"], RunControl::drain, run));
        assert_eq!(graph.get_state().unwrap().next, [ChainNode::C]);
        assert_eq!(driver.run(&graph, Command::proceed()).unwrap().finished().unwrap().log, ["a", "b", "c"]);
        assert_eq!(trace.events(), ["a", "b", "go", "c"]);
    });
}

#[test]
fn a_drain_in_the_last_step_is_a_finished_run() {
    on_both(|driver| {
        let trace = Trace::default();
        let run = |graph: &Chain| driver.run(graph, ChainInput { at: "c".into(), hangs: false });
        let output = stopped(&Chain::with_context(trace.clone()), &trace, &["c"], RunControl::drain, run);
        assert_eq!(output.unwrap().finished().unwrap().log, ["a", "b", "c"]);
    });
}

#[test]
fn a_run_stopped_inside_a_subgraph_goes_on_there_under_every_durability() {
    on_both(|driver| {
        for durability in [Durability::Sync, Durability::Async, Durability::Exit] {
            for (hangs, stop) in [(true, RunControl::cancel as fn(&RunControl)), (false, RunControl::drain)] {
                let trace = Trace::default();
                let graph = stored(Outer::with_context(trace.clone())).durability(durability);
                let error = stopped(&graph, &trace, &["b"], stop, |graph| {
                    driver.run(graph, OuterInput { at: "b".into(), hangs })
                })
                .unwrap_err();
                assert!(matches!((hangs, &error), (true, Error::Cancelled) | (false, Error::Drained)), "{error}");
                assert_eq!(trace.count("c"), 0);
                assert_eq!(
                    driver.run(&graph, Command::proceed()).unwrap().finished().unwrap().log,
                    ["a", "b", "c", "d"]
                );
                assert_eq!(["a", "b"].map(|node| trace.count(node)), [1, 1 + usize::from(hangs)]);
            }
        }
    });
}

#[test]
fn a_subgraph_that_stores_nothing_runs_to_its_end_before_a_drain() {
    on_both(|driver| {
        let trace = Trace::default();
        let graph = stored(Forgetful::with_context(trace.clone()));
        let run = |graph: &Forgetful| driver.run(graph, ForgetfulInput { at: "a".into(), hangs: false });
        assert!(matches!(stopped(&graph, &trace, &["a"], RunControl::drain, run), Err(Error::Drained)));
        assert_eq!(trace.events(), ["a", "go", "b", "c"]);
        assert_eq!(driver.run(&graph, Command::proceed()).unwrap().finished().unwrap().log, ["a", "b", "c", "d"]);
    });
}

#[test]
fn a_control_that_was_used_stops_a_run_before_any_node_and_keeps_its_input() {
    on_both(|driver| {
        for stop in [RunControl::cancel, RunControl::drain] {
            let (trace, control) = (Trace::default(), RunControl::new());
            let graph = stored(Chain::with_context(trace.clone()));
            stop(&control);
            assert!(driver.run(&graph.control(&control), ChainInput { at: String::new(), hangs: false }).is_err());
            assert_eq!(trace.events(), [""; 0]);
            assert_eq!(driver.run(&graph, Command::proceed()).unwrap().finished().unwrap().log, ["a", "b", "c"]);
        }
    });
}

#[task]
fn quick(#[context] trace: &Trace) -> usize {
    trace.hit("quick")
}

#[task]
fn blocked(ctx: &Ctx, #[context] trace: &Trace) -> usize {
    let count = trace.hit("blocked");
    if count == 1 {
        until_cancelled(ctx);
        trace.hit("told");
    }
    count
}

#[task]
async fn parked(#[context] trace: &Trace) -> usize {
    let _guard = OnDrop(trace, "dropped");
    if trace.hit("parked") == 1 { pending().await } else { 2 }
}

#[entrypoint]
fn blocking(ctx: &Ctx, #[context] _trace: &Trace) -> Result<(usize, usize), Error> {
    quick::call(ctx).and(blocked::call(ctx)).wait()
}

#[entrypoint]
async fn awaiting(ctx: &AsyncCtx, #[context] _trace: &Trace) -> Result<(usize, (usize, usize)), Error> {
    Ok((quick::call(ctx).await?, blocked::call(ctx).and(parked::call(ctx)).await?))
}

#[test]
fn a_cancellation_reaches_durable_tasks_and_the_finished_ones_stay() {
    on_both(|driver| {
        let trace = Trace::default();
        let graph = stored(Blocking::with_context(trace.clone()));
        let result = stopped(&graph, &trace, &["quick", "blocked"], RunControl::cancel, |graph| {
            driver.run(graph, BlockingInput {})
        });
        assert!(matches!(result, Err(Error::Cancelled)));
        assert_eq!(driver.run(&graph, Command::proceed()).unwrap().finished().unwrap().output, (1, 2));
    });
}

#[test]
fn another_task_cancels_async_work_by_dropping_it() {
    let (trace, control) = (Trace::default(), RunControl::new());
    let graph = stored(Awaiting::with_context(trace.clone()));
    block_on(async {
        let run = tokio::spawn(graph.control(&control).invoke_async(AwaitingInput {}));
        ["blocked", "parked"].iter().for_each(|event| trace.wait_for(event, 1));
        tokio::spawn(async move { control.cancel() });
        assert!(matches!(run.await.unwrap(), Err(Error::Cancelled)));
        assert_eq!(trace.count("dropped"), 1);
        trace.wait_for("told", 1);
        assert_eq!(graph.invoke_async(Command::proceed()).await.unwrap().finished().unwrap().output, (1, (2, 2)));
    });
}

#[entrypoint]
async fn racing(ctx: &AsyncCtx, #[context] trace: &Trace) {
    let watched = trace.clone();
    tokio::select! {
        _ = blocked::call(ctx).into_future() => panic!("it ended by itself"),
        _ = tokio::task::spawn_blocking(move || watched.wait_for("blocked", 1)) => {}
    }
}

#[test]
fn a_blocking_task_is_told_when_its_call_is_dropped() {
    let trace = Trace::default();
    assert!(block_on(Racing::with_context(trace.clone()).invoke_async(RacingInput {})).is_ok());
    trace.wait_for("told", 1);
}
