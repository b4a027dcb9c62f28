//! The JSON of messages, and their channel.

use pregel_agent::prelude::*;
use pregel_agent::{Block, Usage};
use pregel_runtime::Reduce;
use serde_json::Value;

use crate::support::{call, finish, stored, texts, threaded};

fn read(json: Value) -> Messages {
    serde_json::from_value(json).unwrap()
}

fn named(id: &str) -> Message {
    Message::user(id).with_id(id)
}

#[test]
fn every_form_that_clients_send_is_read() {
    for json in [
        json!("hi"),
        json!(["hi"]),
        json!([["user", "hi"]]),
        json!({"type": "human", "content": "hi"}),
        json!([{"role": "user", "content": "hi", "id": null, "name": null, "example": false}]),
        json!([{"type": "human", "content": [{"type": "text", "text": "hi"}], "additional_kwargs": {}}]),
    ] {
        let messages = read(json);
        assert_eq!((texts(&messages), &messages[0].role), (vec!["hi".into()], &Role::User));
    }
}

#[test]
fn messages_without_ids_get_different_ones() {
    assert_eq!(read(json!(["same", "same", {"type": "human", "content": "same", "id": ""}])).len(), 3);
}

#[test]
fn images_are_read_in_the_formats_of_openai_anthropic_and_langchain() {
    let messages = read(json!({"role": "user", "content": [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AQI="}},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AQI="}},
        {"type": "image", "base64": "AQI=", "mime_type": "image/png"},
        {"type": "image", "data": "AQI=", "mimeType": "image/png"},
    ]}));
    assert_eq!(messages[0].content.blocks, vec![Block::image("image/png", [1, 2]); 4]);
}

#[test]
fn tool_calls_are_read_in_openais_format() {
    let function = json!({"name": "add", "arguments": "{\"a\": 1}"});
    let messages =
        read(json!({"role": "assistant", "content": null, "tool_calls": [{"id": "c", "function": function}]}));
    assert_eq!(messages[0].tool_calls, [call("c", "add", json!({"a": 1}))]);
}

#[test]
fn a_bad_message_is_refused_with_its_cause() {
    for (json, cause) in [
        (json!({"content": "hi"}), "needs a `type` or a `role`"),
        (json!({"role": "wizard", "content": "hi"}), "unknown variant `wizard`"),
        (json!({"role": "user", "text": "hi"}), "needs `content`"),
        (json!({"role": "tool", "content": "hi"}), "needs a `tool_call_id`"),
        (json!({"role": "user", "content": [{"type": "audio"}]}), "`audio` is not supported"),
        (json!({"role": "user", "content": [{"type": "text"}]}), "needs a string `text`"),
        (json!({"type": "remove"}), "needs an `id`"),
        (json!(7), "a list of messages, one message or a string"),
    ] {
        let error = serde_json::from_value::<Edits>(json).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn messages_are_written_as_langchain_writes_them() {
    let (good, bad) = (call("1", "add", json!({"a": 1})), call("2", "add", json!("{\"a")));
    let mut reply = Message::calls([good.clone(), bad]).with_id("r");
    reply.usage = Some(Usage::new(3, 4));
    let messages: Messages = [named("q"), reply, Message::tool_error(&good, "no").with_id("t")].into_iter().collect();
    let error = "the arguments are not a JSON object: EOF while parsing a string at line 1 column 3";
    let expected = json!([
        {"type": "human", "id": "q", "content": "q"},
        {
            "type": "ai", "id": "r", "content": "",
            "tool_calls": [{"type": "tool_call", "id": "1", "name": "add", "args": {"a": 1}}],
            "invalid_tool_calls": [{"type": "invalid_tool_call", "id": "2", "name": "add", "args": "{\"a", "error": error}],
            "usage_metadata": {"input_tokens": 3, "output_tokens": 4, "total_tokens": 7},
        },
        {"type": "tool", "id": "t", "content": "no", "name": "add", "tool_call_id": "1", "status": "error"},
    ]);
    assert_eq!(json!(messages), expected);
    assert_eq!(read(expected), messages);
}

#[test]
fn edits_append_replace_and_remove() {
    let mut messages: Messages = ["a", "b", "c", "d"].map(named).into_iter().collect();
    let edits = json!([
        {"type": "remove", "id": "a"},
        {"type": "human", "id": "c", "content": "C"},
        {"type": "remove", "id": "b"},
        {"type": "human", "id": "a", "content": "A"},
    ]);
    messages.reduce(serde_json::from_value(edits).unwrap()).unwrap();
    messages.reduce(Message::user("D").with_id("d").into()).unwrap();
    assert_eq!(texts(&messages), ["C", "D", "A"]);
    assert_eq!((messages.by_id("a"), messages.by_id("b")), (messages.last(), None));

    messages.reduce(serde_json::from_value(json!([{"type": "remove", "id": "__remove_all__"}, "e"])).unwrap()).unwrap();
    assert_eq!(texts(&messages), ["e"]);
}

#[tokio::test]
async fn removing_an_unknown_message_is_refused_and_the_thread_stays_whole() {
    let graph = threaded(&Agent::new(Scripted::from_fn(|_| Message::assistant("ok"))));
    finish(&graph, ReactInput::new("one")).await;
    let error = graph.invoke_async(ReactInput::new(Edit::Remove("nope".into()))).await.unwrap_err();
    assert!(error.to_string().contains("no message with the id \"nope\""), "{error}");
    assert_eq!(texts(&finish(&graph, ReactInput::new("two")).await.messages), ["one", "ok", "two", "ok"]);
}

#[tokio::test]
async fn a_thread_gives_back_exactly_what_it_was_given() {
    let mut reply = Message::assistant([
        Block::Reasoning { text: "hm".into(), signature: Some("s".into()) },
        Block::RedactedReasoning("x".into()),
        Block::text("ok"),
    ]);
    reply.metadata.insert("finish_reason".into(), "stop".into());
    let mut question = Message::user([Block::text("a\0"), Block::image("image/png", [1])]);
    question.extra.insert("tag".into(), json!([null, 1.5]));
    let graph = threaded(&Agent::new(Scripted::from_fn(move |_| reply.clone())));
    let first = finish(&graph, ReactInput::new([named("old"), question])).await.messages;
    assert_eq!((&stored(&graph), first[2].content.blocks.len()), (&first, 3));

    let second = finish(&graph, ReactInput::new([Edit::Remove("old".into()), named("new").into()])).await.messages;
    assert_eq!((&stored(&graph), &second[..2]), (&second, &first[1..]));
}

#[test]
fn malformed_calls_keep_their_places_among_sound_ones() {
    let calls = [json!("{"), json!({}), json!("["), json!({"n": 1}), json!("]")].map(|args| ToolCall::new("f", args));
    let message = Message::calls(calls);
    assert_eq!(serde_json::from_value::<Message>(json!(message)).unwrap(), message);
}
