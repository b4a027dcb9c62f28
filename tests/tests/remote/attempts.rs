//! Several attempts at one task.

use pregel_runtime::Error;
use pregel_runtime::checkpoint::SaverError;
use pregel_runtime::prelude::*;
use pregel_runtime::remote::{End, Next, Remote, Round, Ticket, is_passing};
use tokio::task::JoinHandle;

use crate::support::{Desk, finish, handed};

#[task]
fn charge(amount: u32, ctx: &Ctx) -> u32 {
    amount + ctx.attempt()
}

#[node(write = "log")]
fn first(#[context] desk: &Desk) -> Vec<String> {
    desk.see("first");
    vec!["first".into()]
}

#[node(write = "log")]
async fn second(#[context] desk: &Desk, ctx: &AsyncCtx) -> Result<Vec<String>, Error> {
    let charged = charge::call(ctx, 6).await?;
    desk.see("second");
    desk.pass().await;
    Ok(vec![format!("charged {charged}")])
}

graph! {
    Inner {
        context: Desk,
        channels { #[output] #[reduce(append)] log: Vec<String> }
        nodes { first, second }
        edges { START -> first -> second; }
    }
}

graph! {
    Outer {
        context: Desk,
        channels { #[output] #[reduce(append)] log: Vec<String> }
        nodes { inner: Inner }
        edges { START -> inner; }
    }
}

/// A run whose one task is under way on a worker that holds it up, and a second worker that does not.
struct Stuck {
    graph: Outer,
    round: Round,
    ticket: Ticket,
    slow: Desk,
    control: RunControl,
    attempt: JoinHandle<Result<(), Error>>,
    quick: Desk,
    other: Remote<OuterState>,
}

async fn stuck() -> Stuck {
    let (slow, quick, control) = (Desk::shut(), Desk::open(), RunControl::new());
    let graph = Outer::with_context(slow.clone()).saver(MemorySaver::new()).thread("t");
    let (remote, other) = (graph.remote().unwrap(), graph.context(quick.clone()).remote().unwrap());
    let (round, tickets) = handed(&remote, &remote.begin(OuterInput {}).await.unwrap()).await;
    let (ticket, given) = (tickets.get(0).unwrap(), (round.clone(), tickets.get(0).unwrap(), control.clone()));
    let attempt = tokio::spawn(async move { remote.run_task(&given.0, &given.1, &given.2).await });
    slow.until_one_waits().await;
    Stuck { graph, round, ticket, slow, control, attempt, quick, other }
}

fn log(graph: &Outer) -> Vec<String> {
    graph.get_state().unwrap().values.log.clone().unwrap()
}

#[tokio::test]
async fn a_second_attempt_goes_on_from_the_first_and_shuts_it_out() {
    let Stuck { graph, round, ticket, slow, attempt, quick, other, .. } = stuck().await;
    other.run_task(&round, &ticket, &RunControl::new()).await.unwrap();
    assert_eq!(quick.seen(), ["second"]);

    slow.let_through();
    let error = attempt.await.unwrap().unwrap_err();
    assert!(is_passing(&error) && error.to_string().contains("another attempt"), "{error}");
    assert_eq!(finish(&other, round).await.1, End::Done);
    assert_eq!(log(&graph), ["first", "charged 7"]);
}

#[tokio::test]
async fn an_attempt_that_outlives_its_round_stores_nothing() {
    let Stuck { graph, round, slow, attempt, quick, other, .. } = stuck().await;
    let (later, tickets) = handed(&other, &round).await;
    assert_eq!(tickets.len(), 1, "the task that has not ended is handed out again");

    slow.let_through();
    attempt.await.unwrap().unwrap();
    assert_eq!(finish(&other, later).await.1, End::Done);
    assert_eq!((quick.seen(), log(&graph)), (vec!["second".to_owned()], vec!["first".into(), "charged 7".into()]));
}

#[tokio::test]
async fn a_cancelled_attempt_leaves_its_task_to_the_next() {
    let Stuck { graph, round, ticket, control, attempt, other, .. } = stuck().await;
    control.cancel();
    assert!(matches!(attempt.await.unwrap(), Err(Error::Cancelled)));
    other.run_task(&round, &ticket, &RunControl::new()).await.unwrap();
    assert_eq!(other.advance(&round).await.unwrap(), Next::End(End::Done));
    assert_eq!(log(&graph), ["first", "charged 7"]);
}

#[tokio::test]
async fn a_stopped_run_takes_no_more_writes_and_can_go_on_locally() {
    let Stuck { graph, round, slow, attempt, quick, other, .. } = stuck().await;
    assert!(matches!(graph.invoke_async(Command::proceed()).await, Err(Error::ThreadBusy { .. })));
    let first = other.last_run().await.unwrap().unwrap();
    assert_eq!(other.stop(&first, End::Cancelled).await.unwrap(), End::Cancelled);
    assert_eq!(other.stop(&first, End::Done).await.unwrap(), End::Cancelled, "the first end stands");
    assert_eq!(other.advance(&round).await.unwrap(), Next::End(End::Cancelled));
    assert!(matches!(other.renew(&round).await, Err(Error::Saver(SaverError::ClaimLost))));

    slow.let_through();
    attempt.await.unwrap().unwrap();
    assert_eq!((graph.thread_info().unwrap().unwrap().status, log(&graph)), (ThreadStatus::Paused, vec![]));
    let output = graph.context(quick.clone()).invoke_async(Command::proceed()).await.unwrap();
    assert_eq!(output.finished().unwrap().log, ["first", "charged 7"]);
    assert_eq!(quick.seen(), ["second"]);
}

#[node(write = "squares")]
fn square(#[payload] n: u64) -> Vec<u64> {
    vec![n * n]
}

graph! {
    Squares {
        channels { #[input] numbers: Vec<u64>, #[output] #[reduce(append)] squares: Vec<u64> }
        nodes { square }
        edges { START -> each(square in numbers); }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn workers_that_all_race_for_every_task_store_each_once() {
    let folder = tempfile::tempdir().unwrap();
    let worker = || Squares::new().saver(SqliteSaver::open(folder.path().join("db")).unwrap()).thread("t").remote();
    let workers = [(); 3].map(|()| worker().unwrap());
    let first = workers[0].begin(SquaresInput { numbers: (0..40).collect() }).await.unwrap();
    let (round, tickets) = handed(&workers[1], &first).await;
    let mut attempts = tokio::task::JoinSet::new();
    for ticket in tickets.iter() {
        for (worker, round, ticket) in workers.iter().map(|worker| (worker.clone(), round.clone(), ticket.clone())) {
            attempts.spawn(async move { worker.run_task(&round, &ticket, &RunControl::new()).await });
        }
    }
    assert!(attempts.join_all().await.iter().all(|ended| ended.as_ref().err().is_none_or(is_passing)));

    let (one, two) = tokio::join!(workers[0].advance(&round), workers[2].advance(&round));
    assert_eq!([one.unwrap(), two.unwrap()], [Next::End(End::Done), Next::End(End::Done)]);
    assert_eq!(workers[1].follow(&round).await.unwrap().unwrap().0.len(), 40);
    let squares = workers[1].output(&round).await.unwrap().finished().unwrap().squares;
    assert_eq!(squares, (0..40).map(|n| n * n).collect::<Vec<_>>());
}
