//! Calls that wait for a person.

use pregel_agent::prelude::*;
use pregel_runtime::{Error, Interrupt};

use crate::support::{Notes, call, finish, noting, parts, texts, threaded};

/// An agent that makes these calls at once. Every note but `free` needs approval.
fn guarded(calls: impl IntoIterator<Item = ToolCall>) -> (React, Notes) {
    let (model, notes) = (Scripted::new([Message::calls(calls), Message::assistant("done")]), Notes::default());
    (threaded(&Agent::new(model).tool(notes.tool().needs_approval_if(|args| args["text"] != "free"))), notes)
}

fn asked(questions: &[Interrupt]) -> Vec<String> {
    questions.iter().map(|question| question.question::<Approval>().unwrap().tool_call.id).collect()
}

#[tokio::test]
async fn each_answer_reaches_its_own_call() {
    let (graph, notes) = guarded(["a", "free", "b", "c"].map(noting));
    let questions = graph.invoke_async(ReactInput::new("go")).await.unwrap().interrupts;
    assert_eq!(asked(&questions), ["a", "b", "c"]);
    assert_eq!(notes.sorted(), ["free"]);

    let answers = Command::answer(questions[2].id, Decision::Edit { args: json!({"text": "C"}) })
        .and_answer(questions[0].id, Decision::reject("Too risky."));
    let left = graph.invoke_async(answers).await.unwrap().interrupts;
    assert_eq!(asked(&left), ["b"]);

    let output = finish(&graph, Command::answer(left[0].id, json!({"type": "approve"}))).await;
    let expected = [
        "Error: a reviewer rejected this call, so it did not run. Too risky.",
        "noted free",
        "noted b",
        "A reviewer changed the arguments to {\"text\":\"C\"}.\nnoted C",
        "done",
    ];
    assert_eq!(texts(&output.messages[2..]), expected);
    assert_eq!(notes.sorted(), ["C", "b", "free"]);
}

#[tokio::test]
async fn approving_one_of_two_equal_calls_runs_one() {
    let (graph, notes) = guarded(["1", "2"].map(|id| call(id, "note", json!({"text": "same"}))));
    let questions = graph.invoke_async(ReactInput::new("go")).await.unwrap().interrupts;
    let left = graph.invoke_async(Command::answer(questions[1].id, Decision::Approve)).await.unwrap().interrupts;
    assert_eq!((asked(&left), notes.sorted()), (vec!["1".into()], vec!["same".into()]));
}

#[tokio::test]
async fn an_answer_that_is_no_decision_runs_nothing_and_leaves_the_question() {
    let (graph, notes) = guarded([noting("a")]);
    assert!(graph.invoke_async(ReactInput::new("go")).await.unwrap().is_paused());
    assert!(matches!(graph.invoke_async(Command::resume(true)).await, Err(Error::WrongAnswer { .. })));
    assert!(notes.sorted().is_empty());
    assert_eq!(finish(&graph, Command::resume(Decision::Approve)).await.messages[2].text(), "noted a");
}

#[tokio::test]
async fn nobody_is_asked_about_a_call_that_cannot_run() {
    let (graph, _) = guarded([call("1", "note", json!({"text": 1}))]);
    assert!(finish(&graph, ReactInput::new("go")).await.messages[2].is_error());
}

#[tokio::test]
async fn a_bad_edit_does_not_run() {
    let (graph, notes) = guarded([noting("a")]);
    assert!(graph.invoke_async(ReactInput::new("go")).await.unwrap().is_paused());
    let output = finish(&graph, Command::resume(Decision::Edit { args: json!({}) })).await;
    assert!(output.messages[2].text().ends_with("did not run: bad arguments: missing field `text`"));
    assert!(notes.sorted().is_empty());
}

#[tokio::test]
async fn a_tools_own_question_pauses_the_run_and_is_no_error() {
    /// Asks the user.
    #[tool]
    fn ask(ctx: &Ctx) -> Result<String, Interrupted> {
        ctx.interrupt("Name?")
    }
    let model = Scripted::new([Message::calls([call("1", "ask", json!({}))]), Message::assistant("done")]);
    let graph = threaded(&Agent::new(model).tool(ask::tool().needs_approval()));
    assert!(graph.invoke_async(ReactInput::new("go")).await.unwrap().is_paused());
    let events = parts(&graph, Command::resume(Decision::Approve), StreamMode::TOOLS | StreamMode::MESSAGES).await;
    assert_eq!(events.iter().map(|part| json!(part.data())["event"].clone()).collect::<Vec<_>>(), ["tool-started"]);
    assert_eq!(finish(&graph, Command::resume("Ada")).await.messages[2].text(), "Ada");
}

#[tokio::test]
async fn ending_an_open_step_keeps_the_finished_results_for_the_next_input() {
    let notes = Notes::default();
    let calls = [noting("a"), call("b", "guarded", json!({"text": "b"}))];
    let model = Scripted::new([Message::calls(calls), Message::assistant("done")]);
    let graph =
        threaded(&Agent::new(model.clone()).tools([notes.tool(), notes.tool().named("guarded").needs_approval()]));
    assert!(graph.invoke_async(ReactInput::new("go")).await.unwrap().is_paused());

    graph.update_state_async(StateUpdate::end()).await.unwrap();
    finish(&graph, ReactInput::new("never mind")).await;
    let seen = texts(&model.requests()[1]);
    assert_eq!((&*seen[2], &*seen[4], notes.sorted()), ("noted a", "never mind", vec!["a".to_owned()]));
    assert!(seen[3].starts_with("This call was interrupted"), "{seen:?}");
}
