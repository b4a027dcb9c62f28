//! Which failures are tried again, how often and after how long. Waits are checked from below on the real clock, and
//! exactly on tokio's paused one.

use std::io;
use std::sync::Mutex;
use std::time::Duration;

use pregel_runtime::Error;
use pregel_runtime::prelude::*;

use crate::support::*;

/// Fails `n` times.
#[node(subscribe = "n", write = "out")]
fn flaky(n: usize, ctx: &Ctx, #[context] trace: &Trace) -> io::Result<usize> {
    ctx.emit("trying");
    trace.fail("flaky", n).map(|()| ctx.attempt() as usize)
}

single!(Thrice: #[retry(quickly(3))] flaky);
single!(Never: flaky);
single!(Growing: #[retry(Retry::attempts(4).delay(ms(10)).backoff(3.0))] flaky);
single!(Endless: #[retry(quickly(2000))] flaky);
single!(Slow: #[retry(Retry::attempts(2).delay(Duration::MAX).max_delay(Duration::MAX))] flaky);

#[test]
fn a_node_runs_until_it_succeeds_or_its_attempts_are_used_up() {
    on_both(|driver| {
        let output = driver.run(&Thrice::with_context(Trace::default()), ThriceInput { n: 2 });
        assert_eq!(output.unwrap().finished().unwrap().out, 3);
        let error = driver.run(&Thrice::with_context(Trace::default()), ThriceInput { n: 9 }).unwrap_err();
        assert_eq!(error.to_string(), "graph `Thrice`, step 0: node `flaky` failed: flaky 3");
        let error = driver.run(&Never::with_context(Trace::default()), NeverInput { n: 9 }).unwrap_err();
        assert!(error.to_string().ends_with("flaky 1"));
    });
}

#[test]
fn events_carry_their_attempt_and_the_task_starts_and_ends_once() {
    on_both(|driver| {
        let modes = StreamMode::CUSTOM | StreamMode::TASKS | StreamMode::UPDATES;
        insta::assert_snapshot!(driver.transcript(
            &Thrice::with_context(Trace::default()),
            ThriceInput { n: 2 },
            modes
        ));
    });
}

#[test]
fn each_wait_lasts_at_least_its_backoff() {
    on_both(|driver| {
        let trace = Trace::default();
        assert!(driver.run(&Growing::with_context(trace.clone()), GrowingInput { n: 3 }).is_ok());
        let gaps = trace.gaps();
        assert!(gaps.len() == 3 && gaps.iter().zip([10, 30, 90]).all(|(gap, least)| *gap >= ms(least)), "{gaps:?}");
    });
}

#[test]
fn no_delay_stays_none_when_its_backoff_overflows() {
    let output = Endless::with_context(Trace::default()).step_timeout(PATIENCE).invoke(EndlessInput { n: 1100 });
    assert_eq!(output.unwrap().finished().unwrap().out, 1101);
}

#[test]
fn a_wait_ends_with_a_cancellation_or_the_step_timeout() {
    on_both(|driver| {
        let (trace, control) = (Trace::default(), RunControl::new());
        let graph = Slow::with_context(trace.clone());
        std::thread::scope(|scope| {
            scope.spawn(|| {
                trace.wait_for("flaky", 1);
                control.cancel();
            });
            assert!(matches!(driver.run(&graph.control(&control), SlowInput { n: 9 }), Err(Error::Cancelled)));
        });
        assert_eq!(trace.count("flaky"), 1);
        assert!(matches!(driver.run(&graph.step_timeout(ms(30)), SlowInput { n: 9 }), Err(Error::StepTimedOut { .. })));
    });
}

type Times = std::sync::Arc<Mutex<Vec<tokio::time::Instant>>>;

#[node(subscribe = "n")]
async fn doomed(#[context] times: &Times) -> Result<(), &'static str> {
    times.lock().unwrap().push(tokio::time::Instant::now());
    Err("no")
}

/// The milliseconds between the attempts of a node under this policy.
macro_rules! waits {
    ($($policy:tt)*) => {{
        graph! { Timed { context: Times, channels { #[input] n: u8 } nodes { #[$($policy)*] doomed } } }
        let times = Times::default();
        assert!(Timed::with_context(times.clone()).invoke_async(TimedInput { n: 0 }).await.is_err());
        times.lock().unwrap().windows(2).map(|pair| (pair[1] - pair[0]).as_millis()).collect::<Vec<_>>()
    }};
}

#[tokio::test(start_paused = true)]
async fn waits_grow_by_the_factor_up_to_the_longest() {
    let waits =
        waits!(retry(Retry::attempts(6).delay(ms(100)).backoff(3.0).max_delay(ms(1000)).jitter(Duration::ZERO)));
    assert_eq!(waits, [100, 300, 900, 1000, 1000]);
}

#[tokio::test(start_paused = true)]
async fn jitter_adds_a_varying_time_up_to_its_bound() {
    let waits = waits!(retry(Retry::attempts(60).delay(ms(100)).backoff(1.0).jitter(ms(50))));
    assert!(waits.iter().all(|wait| (100..=150).contains(wait)), "{waits:?}");
    assert!(waits.iter().any(|wait| *wait < 125) && waits.iter().any(|wait| *wait > 125), "{waits:?}");
}

#[tokio::test(start_paused = true)]
async fn the_default_is_three_attempts_from_half_a_second() {
    let waits = waits!(retry);
    assert!(matches!(waits[..], [500..=1000, 1000..=2000]), "{waits:?}");
}

/// Fails in the way that the script has for each attempt.
#[node(subscribe = "script")]
fn scripted(script: &str, ctx: &Ctx, #[context] trace: &Trace) -> Result<(), BoxError> {
    trace.hit("attempt");
    match script.chars().nth(ctx.attempt() as usize - 1) {
        Some('i') => Err(io::Error::other("io").into()),
        Some('f') => Err(std::fmt::Error.into()),
        Some('F') => Err(Fatal::new(io::Error::other("fatal")).into()),
        Some('p') => panic!("a bug"),
        Some('q') => Ok(ctx.interrupt("why?")?),
        Some(_) => Err("something else".into()),
        None => Ok(()),
    }
}

/// How many attempts the script gets under these policies, and whether the call is `Ok`.
macro_rules! attempts {
    ($($policy:expr),*) => {{
        graph! { Scripted { context: Trace, channels { #[input] script: String } nodes { #[retry($($policy),*)] scripted } } }
        |driver: Driver, script: &str| {
            let trace = Trace::default();
            let result = driver.run(&Scripted::with_context(trace.clone()), ScriptedInput { script: script.into() });
            (trace.count("attempt"), result.is_ok())
        }
    }};
}

#[test]
fn by_default_a_fatal_error_a_panic_and_a_question_are_not_retried() {
    let run = attempts!(quickly(9));
    on_both(|driver| {
        assert_eq!(
            ["ifx", "iFi", "ipi", "iqi"].map(|script| run(driver, script)),
            [(4, true), (2, false), (2, false), (2, true)]
        );
    });
}

#[test]
fn a_predicate_chooses_the_failures_but_cannot_retry_a_fatal_one() {
    let (panics, all) = (
        attempts!(quickly(9).when(|error| matches!(error, Error::NodePanicked { .. }))),
        attempts!(quickly(9).when(|_| true)),
    );
    let broken = attempts!(quickly(9).when(|_| panic!("a bad predicate")));
    on_both(|driver| {
        assert_eq!([panics(driver, "pp"), panics(driver, "pi")], [(3, true), (2, false)]);
        assert_eq!([all(driver, "pF"), broken(driver, "i")], [(2, false), (1, false)]);
    });
}

#[test]
fn the_first_policy_that_applies_decides_and_all_count_the_same_attempts() {
    let run = attempts!(quickly(5).on::<io::Error>(), quickly(4).on::<std::fmt::Error>(), quickly(9).on::<io::Error>());
    on_both(|driver| {
        assert_eq!(
            ["iiffff", "iiiiii", "ix", "fi"].map(|script| run(driver, script)),
            [(4, false), (5, false), (2, false), (3, true)]
        );
    });
}

#[node(write = "log")]
fn note(#[context] trace: &Trace) -> Vec<usize> {
    vec![trace.hit("note")]
}

#[node(write = "log")]
fn stumble(#[context] trace: &Trace) -> io::Result<Vec<usize>> {
    trace.fail("stumble", 1).map(|()| vec![0])
}

graph! {
    Halfway {
        context: Trace,
        channels { #[output] #[reduce(append)] log: Vec<usize> }
        nodes { note, stumble }
        edges { START -> note -> stumble; }
    }
}

graph! {
    Whole {
        context: Trace,
        channels { #[output] #[reduce(append)] log: Vec<usize> }
        nodes { #[retry(quickly(2))] child: Halfway }
        edges { START -> child; }
    }
}

#[test]
fn a_retried_subgraph_drops_its_failed_attempt_or_with_a_saver_goes_on_inside() {
    on_both(|driver| {
        let graph = || Whole::with_context(Trace::default());
        assert_eq!(driver.run(&graph(), WholeInput {}).unwrap().finished().unwrap().log, [2, 0]);
        assert_eq!(driver.run(&stored(graph()), WholeInput {}).unwrap().finished().unwrap().log, [1, 0]);
    });
}

graph! {
    #[retry(quickly(3))]
    Defaults {
        context: Trace,
        channels { #[input] n: usize, #[output] out: usize }
        nodes { flaky }
    }
}

graph! {
    #[retry(quickly(3))]
    Overridden {
        context: Trace,
        channels { #[input] n: usize, #[output] out: usize }
        nodes { #[retry(quickly(2))] flaky }
    }
}

graph! {
    #[retry(quickly(3))]
    Around {
        context: Trace,
        channels { #[input] n: usize, #[output] out: usize }
        nodes { #[subscribe(n)] child: Never }
    }
}

#[test]
fn a_graphs_default_yields_to_a_nodes_own_and_stays_out_of_subgraphs() {
    on_both(|driver| {
        let traces: [Trace; 3] = Default::default();
        assert!(driver.run(&Defaults::with_context(traces[0].clone()), DefaultsInput { n: 9 }).is_err());
        assert!(driver.run(&Overridden::with_context(traces[1].clone()), OverriddenInput { n: 9 }).is_err());
        assert!(driver.run(&Around::with_context(traces[2].clone()), AroundInput { n: 9 }).is_err());
        assert_eq!(traces.map(|trace| trace.count("flaky")), [3, 2, 1]);
    });
}

#[task(retry(quickly(3).on::<io::Error>(), quickly(2)))]
fn charge(card: &str, #[context] trace: &Trace) -> Result<(), BoxError> {
    trace.hit(card);
    Err(match card {
        "offline" => io::Error::other("offline").into(),
        "stolen" => Fatal::new("stolen").into(),
        _ => "declined".into(),
    })
}

#[entrypoint(retry = quickly(2))]
fn pay(card: &str, ctx: &Ctx, #[context] _trace: &Trace) -> Result<(), Error> {
    charge::call(ctx, card).wait()
}

#[test]
fn a_durable_task_has_its_own_retries_and_its_fatal_error_is_fatal_to_its_caller() {
    on_both(|driver| {
        for (card, attempts) in [("offline", 6), ("empty", 4), ("stolen", 1)] {
            let trace = Trace::default();
            assert!(driver.run(&Pay::with_context(trace.clone()), PayInput { card: card.into() }).is_err());
            assert_eq!(trace.count(card), attempts);
        }
    });
}
