//! The agent and its parts in other graphs.

use pregel_agent::prelude::*;
use pregel_agent::{call_model, call_tool, route_calls};

use crate::support::{Notes, call, finish, noting, parts, texts, threaded};

/// An agent that takes a note, once it is approved, and then says so.
fn clerk(notes: &Notes) -> Agent {
    let model = Scripted::new([Message::calls([noting("a")]), Message::assistant("filed")]);
    Agent::new(model).tool(notes.tool().needs_approval())
}

#[node(write = "messages")]
fn sign() -> Edits {
    Message::assistant("signed").into()
}

graph! {
    Signed {
        context: Agent,
        channels { #[input] #[output] #[reduce] messages: Messages }
        nodes { agent: React, sign }
        edges { START -> agent -> sign -> END; }
    }
}

#[tokio::test]
async fn as_a_subgraph_it_pauses_its_parent_and_hands_back_only_what_it_added() {
    let notes = Notes::default();
    let graph = Signed::with_context(clerk(&notes)).saver(MemorySaver::new()).thread("t");
    assert!(graph.invoke_async(SignedInput { messages: "go".into() }).await.unwrap().is_paused());
    let mut stream = graph.stream_async(Command::resume(Decision::Approve), StreamMode::UPDATES);
    let update = json!(stream.next().await.unwrap().unwrap().data());
    assert_eq!(update["agent"]["messages"].as_array().unwrap().len(), 3);
    let output = stream.output().await.unwrap().finished().unwrap();
    assert_eq!(texts(&output.messages), ["go", "", "noted a", "filed", "signed"]);
    assert_eq!(notes.sorted(), ["a"]);
}

graph! {
    Own {
        context: Agent,
        channels { #[input] #[output] #[reduce] messages: Messages }
        nodes { model = call_model, tools = call_tool, sign }
        edges {
            START -> model -> route(route_calls);
            tools -> sign -> model;
        }
    }
}

#[tokio::test]
async fn its_nodes_serve_a_graph_of_ones_own() {
    let graph = Own::with_context(clerk(&Notes::default())).saver(MemorySaver::new()).thread("t");
    assert!(graph.invoke_async(OwnInput { messages: "go".into() }).await.unwrap().is_paused());
    let output = graph.invoke_async(Command::resume(Decision::Approve)).await.unwrap().finished().unwrap();
    assert_eq!(texts(&output.messages), ["go", "", "noted a", "signed", "filed"]);
}

#[tokio::test]
async fn as_a_tool_it_streams_asks_and_resumes_through_its_caller() {
    let notes = Notes::default();
    let model =
        Scripted::new([Message::calls([call("1", "clerk", json!({"task": "file"}))]), Message::assistant("done")]);
    let graph = threaded(&Agent::new(model).tool(clerk(&notes).into_tool("clerk", "Files things.")));
    let paused = graph.invoke_async(ReactInput::new("go")).await.unwrap();
    assert_eq!(paused.interrupts[0].question::<Approval>().unwrap().tool_call, noting("a"));

    let parts = parts(&graph, Command::resume(Decision::Approve), StreamMode::MESSAGES | StreamMode::SUBGRAPHS).await;
    assert_eq!(parts.iter().filter_map(token).collect::<Vec<_>>(), ["filed", "done"]);
    assert_eq!(texts(&crate::support::stored(&graph)), ["go", "", "filed", "done"]);
    assert_eq!(notes.sorted(), ["a"]);
}

#[tokio::test]
async fn the_failure_of_an_agent_that_is_a_tool_goes_to_the_calling_model() {
    let model = Scripted::new([Message::calls([call("1", "mute", json!({"task": "x"}))]), Message::assistant("done")]);
    let agent = Agent::new(model).tool(Agent::new(Scripted::new([])).into_tool("mute", "Says nothing."));
    let output = finish(&agent.graph(), ReactInput::new("go")).await;
    assert!(output.messages[2].is_error() && output.messages[2].text().contains("the script has no reply"));
}

struct Team {
    first: Agent,
    second: Agent,
}

graph! {
    Pair {
        context: Team,
        channels { #[input] #[output] #[reduce] messages: Messages }
        nodes { #[context(first)] one: React, #[context(second)] two: Signed }
        edges { START -> one -> two -> END; }
    }
}

#[tokio::test]
async fn each_subgraph_gets_the_agent_that_its_parent_lends_it_at_any_depth() {
    let notes = Notes::default();
    let team = Team { first: Agent::new(Scripted::new([Message::assistant("first")])), second: clerk(&notes) };
    let graph = Pair::with_context(team).saver(MemorySaver::new()).thread("t");
    assert!(graph.invoke_async(PairInput { messages: "go".into() }).await.unwrap().is_paused());

    // An update inside the child runs its router, which reads the context too.
    let outer = graph.inside(graph.get_state().unwrap().tasks[0].namespace.as_ref().unwrap()).unwrap();
    let inner = outer.inside(outer.get_state().unwrap().tasks[0].namespace.as_ref().unwrap()).unwrap();
    let inner = inner.typed::<pregel_agent::ReactState>().unwrap();
    let mut reply = inner.get_state().unwrap().values.messages.as_ref().unwrap()[2].clone();
    reply.tool_calls = vec![noting("b")];
    let update = pregel_agent::ReactUpdate { messages: Some(Edits::from(reply).into()), ..Default::default() };
    inner.update_state_async(StateUpdate::as_node(pregel_agent::ReactNode::Model, update)).await.unwrap();
    assert!(graph.invoke_async(Command::proceed()).await.unwrap().is_paused());

    let output = graph.invoke_async(Command::resume(Decision::Approve)).await.unwrap().finished().unwrap();
    assert_eq!(texts(&output.messages), ["go", "first", "", "noted b", "filed", "signed"]);
}
