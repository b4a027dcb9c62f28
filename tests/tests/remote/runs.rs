//! How a remote run begins, is followed and ends.

use pregel_runtime::Error;
use pregel_runtime::checkpoint::{Saver, SaverError};
use pregel_runtime::prelude::*;
use pregel_runtime::remote::{End, Next, is_passing};

use crate::support::{Desk, finish, handed};

#[node(write = "approved")]
fn review(amount: u32, #[context] desk: &Desk, ctx: &Ctx) -> Result<bool, Interrupted> {
    desk.see("review");
    ctx.interrupt(format!("Refund {amount}?"))
}

#[node(write = "checked")]
fn audit(amount: u32, #[context] desk: &Desk) -> Result<u32, &'static str> {
    desk.see("audit");
    if amount == 0 { Err("nothing to refund") } else { Ok(amount) }
}

graph! {
    Refund {
        context: Desk,
        channels { #[input] amount: u32, #[output] approved: bool, #[output] checked: u32 }
        nodes { review, audit }
        edges { START -> [review, audit]; }
    }
}

fn refund(desk: &Desk) -> Refund {
    Refund::with_context(desk.clone()).saver(MemorySaver::new()).thread("t")
}

fn status(graph: &Refund) -> ThreadStatus {
    graph.thread_info().unwrap().unwrap().status
}

#[tokio::test]
async fn a_round_shows_its_typed_updates_and_questions_once_it_has_ended() {
    let graph = refund(&Desk::open());
    let remote = graph.remote().unwrap();
    assert_eq!(remote.last_run().await.unwrap(), None);
    let first = remote.begin(RefundInput { amount: 5 }).await.unwrap();
    assert!(remote.follow(&first).await.unwrap().is_none());
    assert_eq!((remote.end(&first).await.unwrap(), status(&graph)), (None, ThreadStatus::Running));

    let (last, end) = finish(&remote, first.clone()).await;
    assert_eq!((end, status(&graph)), (End::Paused, ThreadStatus::Paused));
    assert_eq!(remote.last_run().await.unwrap().as_ref(), Some(&first));
    let (parts, next) = remote.follow(&first).await.unwrap().unwrap();
    assert!(parts.is_empty() && matches!(&next, Next::Tasks(round, tickets) if *round == last && tickets.len() == 2));
    let (parts, _) = remote.follow(&last).await.unwrap().unwrap();
    let [Part::Update { node, update, .. }, Part::Interrupted(questions)] = &parts[..] else { panic!("{parts:?}") };
    assert_eq!((&questions[0].value, *node, update.checked), (&"Refund 5?".into(), RefundNode::Audit, Some(5)));

    graph.invoke(Command::resume(true)).unwrap().finished().unwrap();
    assert_eq!((remote.end(&first).await.unwrap(), first.run()), (Some(End::Paused), last.run()));
    assert_ne!(remote.begin(RefundInput { amount: 5 }).await.unwrap().run(), first.run());
    let output = remote.output(&first).await.unwrap();
    assert_eq!((output.interrupts.len(), output.value.approved), (1, None), "a later run leaves its output alone");
}

#[tokio::test]
async fn an_answer_of_the_wrong_type_leaves_the_question_pending() {
    let desk = Desk::open();
    let graph = refund(&desk);
    let remote = graph.remote().unwrap();
    assert!(matches!(remote.begin(Command::resume(true)).await, Err(Error::NoPendingInterrupt { .. })));
    finish(&remote, remote.begin(RefundInput { amount: 5 }).await.unwrap()).await;

    let (_, end) = finish(&remote, remote.begin(Command::resume("yes")).await.unwrap()).await;
    assert!(matches!(&end, End::Failed { message, .. } if message.contains("asked for a `bool`")), "{end:?}");
    assert_eq!(status(&graph), ThreadStatus::Paused);
    let (last, _) = finish(&remote, remote.begin(Command::resume(true)).await.unwrap()).await;
    assert!(remote.output(&last).await.unwrap().finished().unwrap().approved);
    assert_eq!(desk.seen(), ["audit", "review", "review", "review"], "tasks come in order of name");
}

#[tokio::test]
async fn a_failure_outranks_a_question_and_names_its_node() {
    let graph = refund(&Desk::open());
    let remote = graph.remote().unwrap();
    let (last, end) = finish(&remote, remote.begin(RefundInput { amount: 0 }).await.unwrap()).await;
    let message = "graph `Refund`, step 1: node `audit` failed: nothing to refund".to_owned();
    assert_eq!((end, status(&graph)), (End::Failed { node: Some("audit".into()), message }, ThreadStatus::Failed));
    assert!(remote.output(&last).await.unwrap_err().to_string().contains("nothing to refund"));
}

#[tokio::test]
async fn a_run_that_lost_its_thread_does_not_take_the_next_run_for_itself() {
    for is_deleted in [false, true] {
        let saver = MemorySaver::new();
        let graph = Refund::with_context(Desk::open()).saver(saver.clone()).thread("t");
        let remote = graph.remote().unwrap();
        let (lost, tickets) = handed(&remote, &remote.begin(RefundInput { amount: 5 }).await.unwrap()).await;
        // In memory a claim never lapses by itself.
        saver.abandon("t", serde_json::to_value(&lost).unwrap()["token"].as_u64().unwrap());
        if is_deleted {
            graph.delete_thread().unwrap();
        }
        finish(&remote, remote.begin(RefundInput { amount: 6 }).await.unwrap()).await;
        let errors = [
            remote.advance(&lost).await.unwrap_err(),
            remote.run_task(&lost, &tickets.get(0).unwrap(), &RunControl::new()).await.unwrap_err(),
            remote.follow(&lost).await.unwrap_err(),
            remote.end(&lost).await.unwrap_err(),
        ];
        assert!(errors.iter().all(|error| matches!(error, Error::Saver(SaverError::ClaimLost))), "{errors:?}");
    }
}

graph! {
    Renamed {
        context: Desk,
        channels { #[input] amount: u32, #[output] approved: bool, #[output] checked: u32 }
        nodes { review, check = audit }
        edges { START -> [review, check]; }
    }
}

#[tokio::test]
async fn a_worker_whose_graph_does_not_fit_changes_nothing() {
    let (desk, saver) = (Desk::open(), MemorySaver::new());
    let remote = Refund::with_context(desk.clone()).saver(saver.clone()).thread("t").remote().unwrap();
    let other = Renamed::with_context(desk.clone()).saver(saver).remote().unwrap();
    let (round, tickets) = handed(&remote, &remote.begin(RefundInput { amount: 5 }).await.unwrap()).await;
    let task = other.run_task(&round, &tickets.get(0).unwrap(), &RunControl::new()).await.unwrap_err();
    for error in [task, other.advance(&round).await.unwrap_err()] {
        assert!(matches!(&error, Error::Mismatch { name, .. } if name == "audit") && !is_passing(&error), "{error}");
    }
    assert!(desk.seen().is_empty());
    assert_eq!(finish(&remote, round).await.1, End::Paused);
}

#[node(subscribe = "a", write = "scratch")]
fn jot(a: u32) -> u32 {
    a
}

graph! { Scratch { channels { #[input] a: u32, #[output] #[untracked] scratch: u32 } nodes { jot } } }
graph! { Around { channels { #[input] a: u32 } nodes { inner: Scratch } edges { START -> inner; } } }

#[test]
fn an_untracked_channel_at_any_depth_is_refused() {
    let saver = MemorySaver::new();
    for error in
        [Scratch::new().saver(saver.clone()).remote().unwrap_err(), Around::new().saver(saver).remote().unwrap_err()]
    {
        assert!(error.to_string().starts_with("graph `Scratch`: channel `scratch` is untracked"), "{error}");
    }
    assert!(matches!(Refund::with_context(Desk::open()).remote(), Err(Error::NoSaver)));
}

#[node(send = "even: u32, odd: u32")]
fn deal(count: u32, mixed: bool) -> Vec<Goto> {
    (0..count).map(|n| if mixed && n % 2 == 1 { Goto::odd(n) } else { Goto::even(n) }).collect()
}

#[node(write = "seen")]
fn note(#[payload] n: u32) -> Vec<u32> {
    vec![n]
}

graph! {
    Wide {
        channels { #[input] count: u32, #[input] mixed: bool, #[output] #[reduce(append)] seen: Vec<u32> }
        nodes { deal, even = note, odd = note }
        edges { START -> deal; }
    }
}

#[tokio::test]
async fn the_tickets_of_a_wide_step_stay_small_and_cover_every_task() {
    for (mixed, handed_first, most_bytes) in [(false, 2_500, 100), (true, 2_000, 100_000)] {
        let remote = Wide::new().saver(MemorySaver::new()).thread("t").remote().unwrap();
        let (round, dealer) = handed(&remote, &remote.begin(WideInput { count: 2_500, mixed }).await.unwrap()).await;
        remote.run_task(&round, &dealer.get(0).unwrap(), &RunControl::new()).await.unwrap();
        let (round, tickets) = handed(&remote, &round).await;
        assert_eq!((tickets.len(), tickets.iter().count()), (handed_first, handed_first));
        assert!(serde_json::to_vec(&tickets).unwrap().len() < most_bytes);

        let (last, _) = finish(&remote, round).await;
        assert_eq!(remote.output(&last).await.unwrap().finished().unwrap().seen, (0..2_500).collect::<Vec<_>>());
    }
}
