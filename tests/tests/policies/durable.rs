//! A durable task that finished does not run again.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Instant;

use pregel_runtime::prelude::*;
use pregel_runtime::{Error, Limits};

use crate::support::*;

#[task]
fn send(to: &str, #[context] trace: &Trace) -> String {
    format!("{to} #{}", trace.hit(format!("send {to}")))
}

#[task]
fn approve(what: String, ctx: &Ctx) -> Result<bool, Error> {
    send::call(ctx, "boss").wait()?;
    Ok(ctx.interrupt(what).unwrap_or(false))
}

#[node(subscribe = "to", write = "receipt")]
fn mail(to: &str, ctx: &Ctx) -> Result<String, Error> {
    let sent = send::call(ctx, to).wait()?;
    Ok(format!("{sent} {}", approve::call(ctx, sent.clone()).wait()?))
}

graph! { Mail { context: Trace, channels { #[input] to: String, #[output] receipt: String } nodes { mail } } }

graph! {
    Office {
        context: Trace,
        channels { #[input] to: String, #[output] receipt: String }
        nodes { #[subscribe(to)] inner: Mail }
    }
}

#[test]
fn an_email_before_a_question_is_sent_once_under_every_durability() {
    on_both(|driver| {
        for durability in [Durability::Sync, Durability::Async, Durability::Exit] {
            let (trace, folder) = (Trace::default(), tempfile::tempdir().unwrap());
            let open = || {
                let saver = SqliteSaver::open(folder.path().join("db")).unwrap();
                Mail::with_context(trace.clone()).saver(saver).durability(durability).thread("t")
            };
            let paused = driver.run(&open(), MailInput { to: "ada".into() }).unwrap();
            assert_eq!(paused.interrupts[0].value, "ada #1");
            let output = driver.run(&open(), Command::resume(true)).unwrap().finished().unwrap();
            assert_eq!(output.receipt, "ada #1 true");
            assert_eq!(trace.events(), ["send ada", "send boss"]);
        }
    });
}

#[test]
fn tasks_in_a_subgraph_are_kept_too() {
    on_both(|driver| {
        let trace = Trace::default();
        let office = stored(Office::with_context(trace.clone()));
        assert!(driver.run(&office, OfficeInput { to: "ada".into() }).unwrap().is_paused());
        assert_eq!(driver.run(&office, Command::resume(true)).unwrap().finished().unwrap().receipt, "ada #1 true");
        assert_eq!(trace.events(), ["send ada", "send boss"]);
    });
}

#[test]
fn a_new_run_on_the_thread_runs_its_tasks_anew() {
    let mail = stored(Mail::with_context(Trace::default()));
    for expected in ["ada #1 true", "ada #2 true"] {
        assert!(mail.invoke(MailInput { to: "ada".into() }).unwrap().is_paused());
        assert_eq!(mail.invoke(Command::resume(true)).unwrap().finished().unwrap().receipt, expected);
    }
}

#[test]
fn a_wrong_answer_to_a_task_leaves_its_question_pending() {
    let mail = stored(Mail::with_context(Trace::default()));
    assert!(mail.invoke(MailInput { to: "ada".into() }).unwrap().is_paused());
    assert!(matches!(mail.invoke(Command::resume("yes")), Err(Error::WrongAnswer { node: "mail", .. })));
    assert_eq!(mail.invoke(Command::resume(true)).unwrap().finished().unwrap().receipt, "ada #1 true");
}

#[test]
fn tasks_show_in_the_streams_as_in_langgraph() {
    on_both(|driver| {
        let (mail, modes) = (stored(Mail::with_context(Trace::default())), StreamMode::UPDATES | StreamMode::TASKS);
        insta::assert_snapshot!(
            "tasks_until_the_question",
            driver.transcript(&mail, MailInput { to: "ada".into() }, modes)
        );
        insta::assert_snapshot!("tasks_after_the_answer", driver.transcript(&mail, Command::resume(true), modes));
        let mail = Mail::with_context(Trace::default());
        insta::assert_snapshot!(
            "tasks_debug",
            driver.transcript(&mail, MailInput { to: "ada".into() }, StreamMode::DEBUG)
        );
    });
}

#[task(retry = quickly(2))]
fn deliver(ctx: &Ctx, #[context] trace: &Trace) -> Result<String, BoxError> {
    let sent = send::call(ctx, "inner").wait()?;
    trace.fail("deliver", 1)?;
    Ok(format!("{sent} at attempt {}", ctx.attempt()))
}

#[node(subscribe = "n", write = "out")]
fn shaky(ctx: &Ctx, #[context] trace: &Trace) -> Result<Vec<String>, BoxError> {
    let out = vec![send::call(ctx, "a").wait()?, send::call(ctx, "a").wait()?, deliver::call(ctx).wait()?];
    trace.fail("shaky", 1)?;
    Ok(out)
}

graph! { Shaky { context: Trace, channels { #[input] n: u8, #[output] out: Vec<String> } nodes { shaky } } }

graph! {
    Retried {
        context: Trace,
        channels { #[input] n: u8, #[output] out: Vec<String> }
        nodes { #[retry(quickly(2))] shaky }
    }
}

graph! {
    RetriedChild {
        context: Trace,
        channels { #[input] n: u8, #[output] out: Vec<String> }
        nodes { #[subscribe(n)] #[retry(quickly(2))] child: Shaky }
    }
}

const ONCE_EACH: [&str; 3] = ["a #1", "a #2", "inner #1 at attempt 2"];
const SHAKY_EVENTS: [&str; 7] = ["send a", "send a", "send inner", "deliver", "deliver", "shaky", "shaky"];

#[test]
fn a_retry_at_any_level_skips_finished_tasks_with_or_without_a_saver() {
    on_both(|driver| {
        for saves in [false, true] {
            let [own, childs] = [Trace::default(), Trace::default()];
            let (node, child) = (Retried::with_context(own.clone()), RetriedChild::with_context(childs.clone()));
            let (node, child) = if saves { (stored(node), stored(child)) } else { (node, child) };
            assert_eq!(driver.run(&node, RetriedInput { n: 0 }).unwrap().finished().unwrap().out, ONCE_EACH);
            assert_eq!(driver.run(&child, RetriedChildInput { n: 0 }).unwrap().finished().unwrap().out, ONCE_EACH);
            assert_eq!([own.events(), childs.events()], [SHAKY_EVENTS; 2]);
        }
    });
}

#[test]
fn going_on_after_a_failure_skips_finished_tasks() {
    on_both(|driver| {
        let trace = Trace::default();
        let shaky = stored(Shaky::with_context(trace.clone()));
        assert!(matches!(driver.run(&shaky, ShakyInput { n: 0 }), Err(Error::NodeFailed { node: "shaky", .. })));
        assert_eq!(driver.run(&shaky, Command::proceed()).unwrap().finished().unwrap().out, ONCE_EACH);
        assert_eq!(trace.events(), SHAKY_EVENTS);
    });
}

#[entrypoint]
fn crashing(ctx: &Ctx, #[context] trace: &Trace) -> Result<Vec<String>, Error> {
    let mut sent = ctx.all(["a", "b"].map(|to| send::call(ctx, to))).wait()?;
    sent.push(send::call(ctx, "c").wait()?);
    if trace.count("die") > 0 {
        std::process::exit(7);
    }
    sent.push(send::call(ctx, "d").wait()?);
    Ok(sent)
}

#[test]
fn a_process_that_dies_has_stored_every_result_that_it_saw() {
    const DATABASE: &str = "PREGEL_TEST_DYING_DATABASE";
    let trace = Trace::default();
    let open = |path| Crashing::with_context(trace.clone()).saver(SqliteSaver::open(path).unwrap()).thread("t");
    if let Some(path) = std::env::var_os(DATABASE) {
        trace.hit("die");
        panic!("it lived: {:?}", open(path.into()).invoke(CrashingInput {}));
    }
    let folder = tempfile::tempdir().unwrap();
    let (path, mut child) = (folder.path().join("db"), std::process::Command::new(std::env::current_exe().unwrap()));
    let child = child.arg("a_process_that_dies_has_stored").env(DATABASE, &path).output().unwrap();
    assert_eq!(child.status.code(), Some(7));
    let (thread, died) = (open(path), Instant::now());
    while thread.get_state().unwrap().status != Some(ThreadStatus::Crashed) {
        assert!(died.elapsed() < PATIENCE, "the dead process's claim never lapsed");
        std::thread::sleep(ms(50));
    }
    let output = thread.invoke(Command::proceed()).unwrap().finished().unwrap().output;
    assert_eq!(output, ["a #1", "b #1", "c #1", "d #1"]);
    assert_eq!(trace.events(), ["send d"]);
}

mod other {
    use super::*;

    #[task]
    pub fn send(to: &str) -> String {
        format!("other {to}")
    }
}

#[task(was = "policies::durable::send")]
fn renamed(to: &str) -> String {
    format!("renamed {to}")
}

#[task(was = "policies::durable::send")]
fn retyped(to: &str) -> usize {
    to.len()
}

/// The run context stands for the version of the code that is deployed.
#[entrypoint(retry = quickly(3))]
fn changing(ctx: &Ctx, #[context] trace: &Trace) -> Result<Vec<String>, BoxError> {
    let calls = match trace.events().first().map(String::as_str) {
        Some("reordered") => {
            vec![other::send::call(ctx, "a"), send::call(ctx, "c"), send::call(ctx, "b"), send::call(ctx, "a")]
        }
        Some("renamed") => vec![renamed::call(ctx, "a"), renamed::call(ctx, "c")],
        Some("retyped") => {
            trace.hit("attempt");
            return Ok(vec![retyped::call(ctx, "a").wait().unwrap_or(0).to_string()]);
        }
        _ => vec![send::call(ctx, "a"), send::call(ctx, "b")],
    };
    let sent = ctx.all(calls).wait()?;
    ctx.interrupt::<()>("go on?")?;
    Ok(sent)
}

fn paused_then_changed(change: &str) -> (Changing, Trace) {
    let (graph, trace) = (stored(Changing::with_context(Trace::default())), Trace::default());
    assert!(graph.invoke(ChangingInput {}).unwrap().is_paused());
    trace.hit(change);
    (graph.context(trace.clone()), trace)
}

#[test]
fn changed_code_gets_only_the_results_of_the_same_task_and_input() {
    let (graph, trace) = paused_then_changed("reordered");
    assert_eq!(
        graph.invoke(Command::resume(())).unwrap().finished().unwrap().output,
        ["other a", "c #1", "b #1", "a #1"]
    );
    assert_eq!(trace.events(), ["reordered", "send c"]);
}

#[test]
fn a_task_keeps_its_results_under_the_path_that_it_was() {
    let (graph, _) = paused_then_changed("renamed");
    assert_eq!(graph.invoke(Command::resume(())).unwrap().finished().unwrap().output, ["a #1", "renamed c"]);
}

#[test]
fn a_stored_result_of_another_type_is_an_error_that_cannot_be_swallowed_and_loses_nothing() {
    let (graph, trace) = paused_then_changed("retyped");
    let error = graph.invoke(Command::resume(())).unwrap_err();
    assert!(matches!(&error, Error::Mismatch { name, .. } if name == "retyped"), "{error}");
    assert_eq!(trace.count("attempt"), 1);
    // A refused call is taken back, so its question waits again.
    assert_eq!(graph.get_state().unwrap().interrupts.len(), 1);
    let restored = Trace::default();
    let output = graph.context(restored.clone()).invoke(Command::resume(())).unwrap().finished().unwrap().output;
    assert_eq!((output, restored.events()), (vec!["a #1".into(), "b #1".into()], vec![]));
}

struct Client(u32);

#[task]
fn total(prices: HashMap<u32, u32>, #[untracked] client: Arc<Client>, #[context] trace: &Trace) -> u32 {
    trace.hit("total");
    prices.values().sum::<u32>() + client.0
}

#[entrypoint]
fn checkout(ctx: &Ctx, #[context] trace: &Trace) -> Result<u32, BoxError> {
    let client = Arc::new(Client(trace.hit("run") as u32));
    let sum = total::call(ctx, (0..50).map(|n| (n, n)).collect(), client).wait()?;
    Ok(sum + ctx.interrupt::<u32>("tip?")?)
}

#[test]
fn a_call_is_the_same_whatever_the_order_of_its_maps_and_its_untracked_arguments() {
    let trace = Trace::default();
    let graph = stored(Checkout::with_context(trace.clone()));
    assert!(graph.invoke(CheckoutInput {}).unwrap().is_paused());
    assert_eq!(graph.invoke(Command::resume(10)).unwrap().finished().unwrap().output, 1225 + 1 + 10);
    assert_eq!(trace.count("total"), 1);
}

type Attempt<T> = Result<T, io::Error>;

#[task]
fn fallible(how: &str) -> Attempt<u8> {
    match how {
        "fail" => Err(io::ErrorKind::NotFound.into()),
        "panic" => panic!("oh no"),
        _ => Ok(1),
    }
}

#[test]
fn a_failure_or_panic_is_the_callers_to_handle() {
    let ctx = &Ctx::detached();
    let error = fallible::call(ctx, "fail").wait().unwrap_err();
    assert_eq!(error.downcast_ref::<io::Error>().unwrap().kind(), io::ErrorKind::NotFound);
    assert!(matches!(fallible::call(ctx, "panic").wait(), Err(Error::NodePanicked { node: "fallible", .. })));
    assert_eq!(fallible::call(ctx, "work").wait().unwrap(), 1);
}

#[test]
fn a_context_that_the_run_lacks_is_named() {
    let error = send::call(&Ctx::detached(), "a").wait().unwrap_err().to_string();
    assert!(error.contains("`send`") && error.contains("Trace"), "{error}");
}

#[task]
fn descend(levels: u32, ctx: &Ctx) -> Result<u32, Error> {
    Ok(if levels == 1 { 1 } else { descend::call(ctx, levels - 1).wait()? + 1 })
}

#[entrypoint]
fn deep(levels: u32, ctx: &Ctx) -> Result<u32, Error> {
    descend::call(ctx, levels).wait()
}

#[test]
fn tasks_nest_down_to_the_depth_limit() {
    on_both(|driver| {
        assert_eq!(driver.run(&stored(Deep::new()), DeepInput { levels: 32 }).unwrap().finished().unwrap().output, 32);
        let refused = driver.run(&Deep::new(), DeepInput { levels: 33 });
        assert!(matches!(refused, Err(Error::LimitPassed { limit: "depth", max: 32, .. })));
    });
}

#[task]
fn pad(text: &str, width: usize) -> String {
    format!("{text:width$}")
}

#[entrypoint]
fn padded(length: usize, width: usize, ctx: &Ctx) -> Result<usize, Error> {
    Ok(pad::call(ctx, &"x".repeat(length), width).wait()?.len())
}

#[test]
fn an_input_or_result_past_the_size_limit_is_refused_by_name() {
    let mut limits = Limits::default();
    limits.value_bytes = 100;
    for (length, width) in [(200, 0), (0, 200)] {
        let error = Padded::new().limits(limits).invoke(PaddedInput { length, width }).unwrap_err();
        assert!(
            matches!(&error, Error::Unstorable { name: "pad", reason, .. } if reason.contains("value_bytes")),
            "{error}"
        );
    }
}

#[task]
fn run_mail(to: String, ctx: &Ctx, #[context] trace: &Trace) -> Result<String, Error> {
    Ok(Mail::with_context(trace.clone()).within(ctx).invoke(MailInput { to })?.finished()?.receipt)
}

#[entrypoint]
fn delegating(ctx: &Ctx, #[context] _trace: &Trace) -> Result<String, Error> {
    run_mail::call(ctx, "ada".into()).wait()
}

#[test]
fn a_graph_within_a_task_pauses_and_goes_on() {
    on_both(|driver| {
        let trace = Trace::default();
        let graph = stored(Delegating::with_context(trace.clone()));
        assert!(driver.run(&graph, DelegatingInput {}).unwrap().is_paused());
        assert_eq!(driver.run(&graph, Command::resume(true)).unwrap().finished().unwrap().output, "ada #1 true");
        assert_eq!(trace.events(), ["send ada", "send boss"]);
    });
}

fn paused_mail() -> (Mail, Trace) {
    let trace = Trace::default();
    let mail = stored(Mail::with_context(trace.clone()));
    assert!(mail.invoke(MailInput { to: "ada".into() }).unwrap().is_paused());
    (mail, trace)
}

#[test]
fn results_outlast_a_copy_a_prune_an_update_in_a_command_and_a_second_answer() {
    let (mail, trace) = paused_mail();
    let receipt = |graph: Mail, command| graph.invoke(command).unwrap().finished().unwrap().receipt;
    let asked_at = mail.get_state().unwrap().id;
    mail.copy_thread("copy").unwrap();
    mail.thread("copy").prune(1).unwrap();
    assert_eq!(receipt(mail.thread("copy"), Command::resume(true)), "ada #1 true");
    let update = MailUpdate { receipt: Some("draft".into()), ..Default::default() };
    assert_eq!(receipt(mail.clone(), Command::resume(true).update(update)), "ada #1 true");
    assert_eq!(receipt(mail.at(asked_at), Command::resume(false)), "ada #1 false");
    assert_eq!(trace.events(), ["send ada", "send boss"]);
}

#[test]
fn a_replay_or_an_update_from_outside_is_a_new_step_whose_tasks_run() {
    let (mail, _) = paused_mail();
    let replayed = mail.at(mail.get_state().unwrap().id).invoke(Command::proceed()).unwrap();
    assert_eq!(replayed.interrupts[0].value, "ada #2");
    let update = MailUpdate { to: Some("ada".into()), ..Default::default() };
    mail.update_state(StateUpdate::as_node(MailNode::Mail, update)).unwrap();
    assert_eq!(mail.invoke(Command::proceed()).unwrap().interrupts[0].value, "ada #3");
}

#[test]
fn a_task_whose_argument_is_a_hash_set_is_not_run_again() {
    #[task]
    fn send_all(to: std::collections::HashSet<u8>, #[context] trace: &Trace) {
        trace.hit(format!("sent {}", to.len()));
    }
    #[node]
    fn announce(ctx: &Ctx) -> Result<(), BoxError> {
        send_all::call(ctx, (0..50).collect()).wait()?;
        Ok(ctx.interrupt("Done?")?)
    }
    graph! { News { context: Trace, channels {} nodes { announce } edges { START -> announce; } } }

    let trace = Trace::default();
    let news = stored(News::with_context(trace.clone()));
    assert!(news.invoke(NewsInput {}).unwrap().is_paused());
    assert!(!news.invoke(Command::resume(())).unwrap().is_paused());
    assert_eq!(trace.events(), ["sent 50"]);
}
