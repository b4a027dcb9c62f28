//! Run, idle and step timeouts. A function that must time out never ends by itself, and one that must not is given
//! as many attempts as a stalled machine makes it need.

use std::future::pending;
use std::time::{Duration, Instant};

use pregel_runtime::Error;
use pregel_runtime::prelude::*;

use crate::support::*;

const SHORT: Duration = ms(30);
const IDLE: Duration = ms(100);

fn timed_out<T: std::fmt::Debug>(result: Result<T, Error>) -> (&'static str, bool) {
    match result {
        Err(Error::NodeTimedOut { node, idle, .. }) => (node, idle),
        other => panic!("not a timeout: {other:?}"),
    }
}

/// Hangs in its first `n` attempts, and returns a write all the same.
#[node(subscribe = "n", write = "out")]
fn hang(n: usize, ctx: &Ctx, #[context] trace: &Trace) -> usize {
    let count = trace.hit("hang");
    if count <= n {
        until_cancelled(ctx);
    }
    count
}

#[node(subscribe = "n", write = "out")]
fn oblivious() -> usize {
    std::thread::sleep(2 * SHORT);
    1
}

#[node(subscribe = "n", write = "out")]
async fn sleeper(#[context] trace: &Trace) -> usize {
    trace.hit("began");
    let _guard = OnDrop(trace, "dropped");
    pending().await
}

single!(Hanging: hang);
single!(Bounded: #[timeout(SHORT)] hang);
single!(Idle: #[idle_timeout(SHORT)] hang);
single!(Oblivious: #[timeout(SHORT)] oblivious);
single!(Again: #[timeout(SHORT)] #[retry(quickly(1000))] hang);
single!(Generous: #[timeout(Duration::MAX)] #[idle_timeout(Duration::MAX)] hang);
single!(Sleeping: sleeper);
single!(Dropped: #[timeout(SHORT)] #[retry(quickly(3))] sleeper);
single!(BoundedChild: #[subscribe(n)] #[timeout(SHORT)] child: Hanging);
single!(SleepingChild: #[subscribe(n)] #[idle_timeout(SHORT)] child: Sleeping);

#[test]
fn a_blocking_node_sees_its_timeout_and_its_writes_are_dropped() {
    on_both(|driver| {
        let graph = stored(Bounded::with_context(Trace::default()));
        assert_eq!(timed_out(driver.run(&graph, BoundedInput { n: 9 })), ("hang", false));
        let state = graph.get_state().unwrap();
        assert_eq!(
            (state.values.out, state.next, state.status),
            (None, vec![BoundedNode::Hang], Some(ThreadStatus::Failed))
        );
        assert_eq!(timed_out(driver.run(&Idle::with_context(Trace::default()), IdleInput { n: 9 })), ("hang", true));
        assert_eq!(
            timed_out(driver.run(&Oblivious::with_context(Trace::default()), ObliviousInput { n: 0 })),
            ("oblivious", false)
        );
    });
}

#[test]
fn each_attempt_has_the_whole_timeout_and_only_the_last_one_writes() {
    on_both(|driver| {
        let trace = Trace::default();
        let out = driver.run(&Again::with_context(trace.clone()), AgainInput { n: 2 }).unwrap().finished().unwrap().out;
        assert!(out >= 3 && out == trace.count("hang"));
    });
}

#[test]
fn a_timeout_too_long_for_the_clock_never_passes() {
    on_both(|driver| {
        let output = driver.run(&Generous::with_context(Trace::default()), GenerousInput { n: 0 });
        assert_eq!(output.unwrap().finished().unwrap().out, 1);
    });
}

#[test]
fn an_async_node_is_dropped_at_each_timeout_and_fails_once() {
    let (trace, modes) = (Trace::default(), StreamMode::UPDATES | StreamMode::TASKS);
    let transcript =
        block_on(Dropped::with_context(trace.clone()).stream_async(DroppedInput { n: 0 }, modes).transcript());
    insta::assert_snapshot!(transcript);
    assert_eq!(trace.count("began"), trace.count("dropped"));
}

#[test]
fn a_subgraphs_timeout_reaches_the_nodes_inside_it() {
    on_both(|driver| {
        let graph = BoundedChild::with_context(Trace::default());
        assert_eq!(timed_out(driver.run(&graph, BoundedChildInput { n: 9 })), ("child", false));
        assert_eq!(timed_out(driver.run(&stored(graph), BoundedChildInput { n: 9 })), ("child", false));
    });
    let graph = SleepingChild::with_context(Trace::default());
    assert_eq!(timed_out(block_on(graph.invoke_async(SleepingChildInput { n: 0 }))), ("child", true));
}

#[task]
fn tick(_round: usize) {}

/// Works for twice the idle timeout, showing progress in the `n`th way.
#[node(subscribe = "n", write = "out")]
fn busy(n: usize, ctx: &Ctx) -> Result<usize, Error> {
    let (started, mut round) = (Instant::now(), 0);
    while started.elapsed() < 2 * IDLE {
        round += 1;
        match n {
            0 => ctx.heartbeat(),
            1 => ctx.emit(round),
            _ => tick::call(ctx, round).wait()?,
        }
        std::thread::sleep(ms(2));
    }
    Ok(n)
}

single!(Busy: busy);
single!(Alive: #[idle_timeout(IDLE)] #[retry(quickly(50))] busy);
single!(AliveChild: #[subscribe(n)] #[idle_timeout(IDLE)] #[retry(quickly(50))] child: Busy);
single!(Capped: #[timeout(SHORT)] #[idle_timeout(PATIENCE)] busy);

#[test]
fn heartbeats_events_and_tasks_hold_off_the_idle_timeout_but_not_the_run_timeout() {
    on_both(|driver| {
        for n in 0..3 {
            let output = driver.run(&Alive::with_context(Trace::default()), AliveInput { n });
            assert_eq!(output.unwrap().finished().unwrap().out, n);
        }
        assert!(driver.run(&AliveChild::with_context(Trace::default()), AliveChildInput { n: 0 }).is_ok());
        assert_eq!(
            timed_out(driver.run(&Capped::with_context(Trace::default()), CappedInput { n: 0 })),
            ("busy", false)
        );
    });
}

#[node(subscribe = "n", write = "out")]
async fn beating(n: usize, ctx: &AsyncCtx) -> usize {
    let started = Instant::now();
    while started.elapsed() < 2 * IDLE {
        ctx.heartbeat();
        tokio::time::sleep(ms(2)).await;
    }
    if n == 0 { 0 } else { pending().await }
}

single!(Beating: #[idle_timeout(IDLE)] #[retry(quickly(50))] beating);
single!(Stopping: #[idle_timeout(IDLE)] beating);

#[test]
fn an_async_node_lives_while_it_beats() {
    assert!(block_on(Beating::with_context(Trace::default()).invoke_async(BeatingInput { n: 0 })).is_ok());
    let stopping = Stopping::with_context(Trace::default());
    assert_eq!(timed_out(block_on(stopping.invoke_async(StoppingInput { n: 1 }))), ("beating", true));
}

#[test]
fn a_step_timeout_is_not_retried_and_leaves_a_thread_that_goes_on() {
    on_both(|driver| {
        let trace = Trace::default();
        let graph = stored(Patient::with_context(trace.clone()));
        let result = driver.run(&graph.step_timeout(SHORT), PatientInput { n: 1 });
        assert!(matches!(result, Err(Error::StepTimedOut { after: SHORT, .. })), "{result:?}");
        assert!(trace.count("hang") <= 1);
        trace.hit("hang");
        assert!(driver.run(&graph, Command::proceed()).unwrap().finished().is_ok());
    });
    let result =
        block_on(Sleeping::with_context(Trace::default()).step_timeout(SHORT).invoke_async(SleepingInput { n: 0 }));
    assert!(matches!(result, Err(Error::StepTimedOut { .. })));
}

single!(Patient: #[retry(quickly(9).when(|_| true))] hang);

#[node(subscribe = "n", write = "n")]
fn plod(n: usize) -> Option<usize> {
    std::thread::sleep(ms(2));
    n.checked_sub(1)
}

graph! { Plodding { channels { #[input] n: usize } nodes { plod } } }

#[test]
fn a_step_timeout_bounds_each_step_and_not_the_run() {
    on_both(|driver| {
        assert!((0..50).any(|_| driver.run(&Plodding::new().step_timeout(IDLE), PloddingInput { n: 80 }).is_ok()))
    });
}

#[task(timeout = SHORT)]
fn stuck(ctx: &Ctx) {
    until_cancelled(ctx);
}

#[task(idle_timeout = SHORT)]
async fn asleep() {
    pending().await
}

#[entrypoint]
async fn tolerant(ctx: &AsyncCtx) -> Result<Vec<String>, Error> {
    let ends = ctx.all([stuck::call(ctx).catch(), asleep::call(ctx).catch()]).await?;
    Ok(ends.into_iter().map(|end| format!("{:?}", timed_out(end))).collect())
}

#[test]
fn a_durable_tasks_timeout_is_its_callers_to_handle() {
    let output = block_on(Tolerant::new().invoke_async(TolerantInput {})).unwrap().finished().unwrap().output;
    assert_eq!(output, [r#"("stuck", false)"#, r#"("asleep", true)"#]);
    assert_eq!(timed_out(stuck::call(&Ctx::detached()).wait()), ("stuck", false));
}

#[task]
fn overrun(#[context] trace: &Trace) -> usize {
    std::thread::sleep(2 * SHORT);
    trace.hit("overrun")
}

#[entrypoint(timeout = SHORT, retry = quickly(1000))]
fn hasty(ctx: &Ctx, #[context] _trace: &Trace) -> Result<usize, Error> {
    overrun::call(ctx).wait()
}

#[test]
fn a_task_that_finishes_after_its_callers_timeout_is_not_run_again() {
    on_both(|driver| {
        let output = driver.run(&Hasty::with_context(Trace::default()), HastyInput {});
        assert_eq!(output.unwrap().finished().unwrap().output, 1);
    });
}

/// It outlasts the attempt that called it, and the next.
#[task]
fn straggler(#[context] trace: &Trace) -> usize {
    let count = trace.hit("straggler");
    trace.wait_for("called", trace.count("called") + 2);
    count
}

#[entrypoint(timeout = SHORT, retry = quickly(1000))]
async fn impatient(ctx: &AsyncCtx, #[context] trace: &Trace) -> Result<usize, Error> {
    trace.hit("called");
    straggler::call(ctx).await
}

#[test]
fn a_retry_waits_for_the_blocking_task_that_its_dropped_attempt_left_running() {
    let trace = Trace::default();
    let output = block_on(Impatient::with_context(trace.clone()).invoke_async(ImpatientInput {}));
    assert_eq!((output.unwrap().finished().unwrap().output, trace.count("straggler")), (1, 1));
}
