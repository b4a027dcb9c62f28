//! The prebuilt agent's loop.

use pregel_agent::prelude::*;
use pregel_agent::{OutOfSteps, Usage};

use crate::support::{Notes, call, finish, noting, parts, stored, texts, threaded};

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct City {
    name: String,
    people: u32,
}

fn answer(value: serde_json::Value) -> Message {
    Message::calls([ToolCall::new("final_answer", json!({"answer": value}))])
}

#[tokio::test]
async fn the_model_hears_its_prompt_and_the_results_of_its_calls() {
    let mut replies = [Message::calls([noting("a")]), Message::assistant("done")];
    (replies[0].usage, replies[1].usage) = (Some(Usage::new(1, 2)), Some(Usage::new(10, 20)));
    let model = Scripted::new(replies);
    let agent = Agent::new(model.clone()).system("prompt").tool(Notes::default().tool());
    let output = finish(&agent.graph(), ReactInput::new("go")).await;
    assert_eq!(texts(&output.messages), ["go", "", "noted a", "done"]);
    assert_eq!(texts(&model.requests()[1]), ["prompt", "go", "", "noted a"]);
    assert_eq!(output.messages.usage(), Usage::new(11, 22));
}

#[tokio::test]
async fn chunks_have_langchains_shape_and_the_id_of_their_message() {
    let model = Scripted::new([Message::calls([noting("a")]), Message::assistant("all done")]);
    let graph = threaded(&Agent::new(model).tool(Notes::default().tool()));
    let parts = parts(&graph, ReactInput::new("go"), StreamMode::MESSAGES).await;
    assert_eq!(parts.iter().filter_map(token).collect::<Vec<_>>(), ["all ", "done"]);

    let messages = stored(&graph);
    let chunk = |at: usize, text, calls| json!({"type": "AIMessageChunk", "id": messages[at].id, "content": text, "tool_call_chunks": calls});
    let last = |at| {
        let mut last = chunk(at, "", json!([]));
        last["chunk_position"] = json!("last");
        last
    };
    let expected = [
        chunk(1, "", json!([{"type": "tool_call_chunk", "index": 0, "id": "a", "name": "note", "args": ""}])),
        chunk(
            1,
            "",
            json!([{"type": "tool_call_chunk", "index": 0, "id": null, "name": null, "args": "{\"text\":\"a\"}"}]),
        ),
        last(1),
        json!(messages[2]),
        chunk(3, "all ", json!([])),
        chunk(3, "done", json!([])),
        last(3),
    ];
    assert_eq!(parts.iter().map(|part| json!(part.data())[0].clone()).collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn the_step_budget_stops_a_loop_and_each_input_gets_a_new_one() {
    let notes = Notes::default();
    let agent = Agent::new(Scripted::from_fn(|_| Message::calls([noting("a")]))).tool(notes.tool()).max_steps(3);
    let graph = threaded(&agent);
    for spent in [3, 6] {
        let error = graph.invoke_async(ReactInput::new("go")).await.unwrap_err();
        assert_eq!((error.downcast_ref::<OutOfSteps>().unwrap().steps, notes.sorted().len()), (3, spent));
    }
    let error = graph.context(agent.max_steps(4)).invoke_async(Command::proceed()).await.unwrap_err();
    assert_eq!((error.downcast_ref::<OutOfSteps>().unwrap().steps, notes.sorted().len()), (4, 7));
}

#[tokio::test]
async fn a_failed_model_call_goes_on_without_running_a_tool_again() {
    let notes = Notes::default();
    let graph = threaded(&Agent::new(Scripted::new([Message::calls([noting("a")])])).tool(notes.tool()));
    let error = graph.invoke_async(ReactInput::new("go")).await.unwrap_err();
    assert!(error.to_string().ends_with("the script has no reply for request 2"), "{error}");
    let mended = graph.context(Agent::new(Scripted::new([Message::assistant("done")])).tool(notes.tool()));
    assert_eq!(texts(&finish(&mended, Command::proceed()).await.messages), ["go", "", "noted a", "done"]);
    assert_eq!(notes.sorted(), ["a"]);
}

#[tokio::test]
async fn a_call_that_finished_is_not_run_again_when_its_sibling_fails() {
    let broken = Tool::with_schema("other", "", json!({"type": "object"}).as_object().unwrap().clone(), {
        async |_: serde_json::Value, _| Err::<(), _>(Fatal::new("down").into())
    });
    let model = Scripted::new([
        Message::calls([noting("a"), call("b", "other", json!({"text": "b"}))]),
        Message::assistant("done"),
    ]);
    let notes = Notes::default();
    let agent = Agent::new(model).tool(notes.tool());
    let graph = threaded(&agent.clone().tool(broken));
    assert!(graph.invoke_async(ReactInput::new("go")).await.is_err());
    let output = finish(&graph.context(agent.tool(notes.tool().named("other"))), Command::proceed()).await;
    assert_eq!(texts(&output.messages[2..]), ["noted a", "noted b", "done"]);
    assert_eq!(notes.sorted(), ["a", "b"]);
}

#[tokio::test]
async fn structured_output_is_asked_for_until_it_has_the_type() {
    let model = Scripted::new([
        Message::assistant("Oslo"),
        answer(json!({"name": "Oslo", "people": "many"})),
        answer(json!({"name": "Oslo", "people": 7})),
    ]);
    let city: City = Agent::new(model.clone()).extract("Name a city.").await.unwrap();
    assert_eq!(city, City { name: "Oslo".into(), people: 7 });
    let heard: Vec<_> = model.requests().iter().map(|request| request.last().unwrap().text().into_owned()).collect();
    assert_eq!(heard[1], "Give your answer by calling the tool `final_answer`.");
    assert!(heard[2].contains("answer.people: invalid type"), "{heard:?}");
}

#[tokio::test]
async fn each_turn_has_its_own_structured_output() {
    let graph = threaded(&Agent::new(Scripted::new([answer(json!(1)), answer(json!(null))])).output::<Option<u8>>());
    assert_eq!(finish(&graph, ReactInput::new("a")).await.structured::<Option<u8>>().unwrap(), Some(1));
    assert_eq!(finish(&graph, ReactInput::new("b")).await.structured::<Option<u8>>().unwrap(), None);

    let plain = graph.context(Agent::new(Scripted::new([Message::assistant("text")])));
    let error = finish(&plain, ReactInput::new("c")).await.structured::<Option<u8>>().unwrap_err();
    assert!(error.to_string().contains("no structured output"), "{error}");
}
