//! Error handlers. What LangGraph 1.3.6 does for the same graphs is in the snapshots.

use std::io;

use pregel_runtime::Error;
use pregel_runtime::prelude::*;

use crate::support::*;

/// Fails `failures` times.
#[node(write = "log")]
fn charge(failures: usize, #[context] trace: &Trace) -> io::Result<Vec<String>> {
    trace.fail("charge", failures).map(|()| vec!["charged".into()])
}

#[node(write = "log")]
fn ship() -> Vec<String> {
    vec!["shipped".into()]
}

#[node(write = "log")]
fn refund() -> Vec<String> {
    vec!["refunded".into()]
}

#[node(write = "log", goto = "refund")]
fn recover(
    plan: &str,
    #[error] error: &Error,
    ctx: &Ctx,
    #[context] trace: &Trace,
) -> Result<(Vec<String>, Option<Goto>), BoxError> {
    trace.hit("recover");
    Ok(match plan {
        "note" => (vec![error.downcast_ref::<io::Error>().unwrap().to_string()], None),
        "refund" => (vec!["handled".into()], Some(Goto::refund)),
        "ask" => (vec![ctx.interrupt(error.to_string())?], None),
        "hang" => {
            until_cancelled(ctx);
            (Vec::new(), None)
        }
        _ => return Err("gave up".into()),
    })
}

macro_rules! shop {
    ($(#[$($default:tt)*])* $name:ident: $($charge:tt)*) => {
        graph! {
            $(#[$($default)*])*
            $name {
                context: Trace,
                channels { #[input] failures: usize, #[input] plan: String, #[output] #[reduce(append)] log: Vec<String> }
                nodes { $($charge)*, ship, refund }
                edges { START -> pay -> ship; }
            }
        }
    };
}

shop!(Shop: #[retry(quickly(2))] #[on_error(recover)] pay = charge);

fn order(failures: usize, plan: &str) -> ShopInput {
    ShopInput { failures, plan: plan.into() }
}

#[test]
fn a_handler_runs_after_the_last_attempt_and_takes_the_place_of_the_nodes_edges() {
    on_both(|driver| {
        let run = |failures, plan| {
            driver.run(&Shop::with_context(Trace::default()), order(failures, plan)).unwrap().finished().unwrap().log
        };
        assert_eq!(run(1, "note"), ["charged", "shipped"]);
        assert_eq!(run(2, "note"), ["charge 2"]);
        assert_eq!(run(2, "refund"), ["handled", "refunded"]);
    });
}

#[test]
fn the_streams_show_the_failure_and_then_the_handler() {
    on_both(|driver| {
        for plan in ["refund", "ask", "fail"] {
            let (graph, modes) =
                (stored(Shop::with_context(Trace::default())), StreamMode::UPDATES | StreamMode::TASKS);
            insta::assert_snapshot!(format!("handler_{plan}"), driver.transcript(&graph, order(2, plan), modes));
        }
    });
}

#[test]
fn after_a_handlers_question_the_failed_node_does_not_run_again() {
    on_both(|driver| {
        for durability in [Durability::Sync, Durability::Exit] {
            let trace = Trace::default();
            let shop = stored(Shop::with_context(trace.clone())).durability(durability);
            let asked = driver.run(&shop, order(2, "ask")).unwrap().interrupts;
            assert_eq!(asked[0].value, "graph `Shop`, step 1: node `pay` failed: charge 2");
            assert!(matches!(driver.run(&shop, Command::resume(7)), Err(Error::WrongAnswer { .. })));
            assert_eq!(driver.run(&shop, Command::resume("cancel")).unwrap().finished().unwrap().log, ["cancel"]);
            assert_eq!(trace.count("charge"), 2);
        }
    });
}

#[test]
fn after_a_handler_fails_the_node_gets_another_chance() {
    on_both(|driver| {
        let trace = Trace::default();
        let shop = stored(Shop::with_context(trace.clone()));
        assert!(matches!(driver.run(&shop, order(2, "fail")), Err(Error::NodeFailed { node: "recover", .. })));
        assert_eq!(driver.run(&shop, Command::proceed()).unwrap().finished().unwrap().log, ["charged", "shipped"]);
        assert_eq!(trace.events(), ["charge", "charge", "recover", "charge"]);
    });
}

#[test]
fn a_cancellation_is_not_handled_and_a_cancelled_handler_goes_on() {
    on_both(|driver| {
        let (trace, control) = (Trace::default(), RunControl::new());
        let shop = stored(Shop::with_context(trace.clone()));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                trace.wait_for("recover", 1);
                control.cancel();
            });
            assert!(matches!(driver.run(&shop.control(&control), order(2, "hang")), Err(Error::Cancelled)));
        });
        let update = ShopUpdate { plan: Some("refund".into()), ..Default::default() };
        assert_eq!(
            driver.run(&shop, Command::proceed().update(update)).unwrap().finished().unwrap().log,
            ["handled", "refunded"]
        );
        assert_eq!(trace.events(), ["charge", "charge", "recover", "recover"]);
    });
}

shop!(#[on_error(recover)] #[retry(quickly(3))] Defaults: pay = charge);
shop!(#[timeout(ms(30))] Bounded: #[timeout(PATIENCE)] #[on_error(recover)] pay = charge);

#[test]
fn a_graphs_default_retries_and_timeout_apply_to_handlers_and_no_handler_catches_itself() {
    on_both(|driver| {
        let trace = Trace::default();
        let result =
            driver.run(&Defaults::with_context(trace.clone()), DefaultsInput { failures: 9, plan: "fail".into() });
        assert!(matches!(result, Err(Error::NodeFailed { node: "recover", .. })));
        assert_eq!([trace.count("charge"), trace.count("recover")], [3, 3]);
        let result = driver.run(&Bounded::with_context(trace), BoundedInput { failures: 9, plan: "hang".into() });
        assert!(matches!(result, Err(Error::NodeTimedOut { node: "recover", .. })), "{result:?}");
    });
}

graph! {
    Till {
        context: Trace,
        channels { #[input] failures: usize, #[output] #[reduce(append)] log: Vec<String> }
        nodes { charge }
        edges { START -> charge; }
    }
}

shop!(Nested: #[on_error(recover)] pay: Till);

#[test]
fn a_subgraphs_handler_is_given_the_failure_inside_it() {
    on_both(|driver| {
        let trace = Trace::default();
        let shop = stored(Nested::with_context(trace.clone()));
        let asked = driver.run(&shop, NestedInput { failures: 1, plan: "ask".into() }).unwrap().interrupts;
        assert_eq!(asked[0].value, "graph `Till`, step 1: node `charge` failed: charge 1");
        assert_eq!(driver.run(&shop, Command::resume("skip")).unwrap().finished().unwrap().log, ["skip"]);
        assert_eq!(trace.count("charge"), 1);
    });
}

#[node(write = "log")]
fn work(#[payload] job: &str, ctx: &Ctx) -> Vec<String> {
    match job {
        "panics" => panic!("a bug"),
        "hangs" => until_cancelled(ctx),
        _ => {}
    }
    vec![job.into()]
}

#[node(write = "log")]
async fn excuse(#[payload] job: &str, #[error] error: &Error) -> Vec<String> {
    let how = match error {
        Error::NodePanicked { message, .. } => message,
        Error::NodeTimedOut { .. } => "too slow",
        _ => "failed",
    };
    vec![format!("{job}: {how}")]
}

graph! {
    Batch {
        channels { #[input] jobs: Vec<String>, #[output] #[reduce(append)] log: Vec<String> }
        nodes { #[on_error(excuse)] work }
        edges { START -> each(work in jobs); }
    }
}

graph! {
    Hurried {
        channels { #[input] jobs: Vec<String>, #[output] #[reduce(append)] log: Vec<String> }
        nodes { #[timeout(ms(30))] #[on_error(excuse)] work }
        edges { START -> each(work in jobs); }
    }
}

#[test]
fn a_handler_gets_the_payload_of_the_task_that_panicked_or_timed_out() {
    let output =
        block_on(Batch::new().invoke_async(BatchInput { jobs: ["a", "panics", "b"].map(String::from).into() }));
    assert_eq!(output.unwrap().finished().unwrap().log, ["a", "panics: a bug", "b"]);
    let output = block_on(Hurried::new().invoke_async(HurriedInput { jobs: vec!["hangs".into()] }));
    assert_eq!(output.unwrap().finished().unwrap().log, ["hangs: too slow"]);
}
