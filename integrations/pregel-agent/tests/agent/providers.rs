//! `ChatModel` against a provider that misbehaves.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use pregel_agent::prelude::*;
use pregel_agent::{Block, ModelError, Usage};
use pregel_runtime::Error;
use serde_json::Value;

use crate::mock::Piece::{Call, Text, Thought};
use crate::mock::{FORMATS, Format, HANG, KEY, Mock, Piece, status};
use crate::support::{Notes, call, finish, noting, parts, stored, texts, threaded};

const NOTE_A: Piece<'_> = Call("a", &["{\"te", "xt\": \"", "a\"}"]);
const NOTE_B: Piece<'_> = Call("b", &["{\"text\":", " \"b\"}"]);

fn agent(mock: &Mock) -> (React, Notes) {
    let notes = Notes::default();
    (threaded(&Agent::new(mock.model.clone()).system("prompt").tool(notes.tool())), notes)
}

async fn failure(graph: &React) -> ModelError {
    graph.invoke_async(ReactInput::new("go")).await.unwrap_err().downcast_ref::<ModelError>().unwrap().clone()
}

/// The response up to the event that holds `marker`.
fn before(response: &str, marker: &str) -> String {
    response[..response[..response.find(marker).unwrap()].rfind("\n\n").unwrap() + 2].to_owned()
}

/// The ids of a request's calls, and those of the results that follow them at once.
fn pairs(body: &Value) -> (Vec<Value>, Vec<Value>) {
    let messages = body["messages"].as_array().unwrap();
    let listed = |message: &Value, list: &str, key: &str| -> Vec<Value> {
        message[list].as_array().into_iter().flatten().filter_map(|item| item.get(key).cloned()).collect()
    };
    let at = messages.iter().position(|message| message["role"] == "assistant").unwrap();
    let calls = [listed(&messages[at], "tool_calls", "id"), listed(&messages[at], "content", "id")].concat();
    let results = messages[at + 1..].iter().map_while(|message| message.get("tool_call_id").cloned());
    (calls, results.chain(listed(&messages[at + 1], "content", "tool_use_id")).collect())
}

#[tokio::test]
async fn a_round_trip_speaks_each_wire_format() {
    for format in FORMATS {
        let mock = Mock::new(format, [format.reply(&[Thought("hm"), NOTE_A]), format.reply(&[Text("done")])]);
        let output = finish(&agent(&mock).0, ReactInput::new("go")).await;
        assert_eq!((&*output.text(), output.messages.usage()), ("done", Usage::new(10, 14)));

        let (sent, schema) = (&mock.received()[1], Notes::default().tool().schema().clone());
        let (head, messages, tool) = match format {
            Format::OpenAi => (
                ["POST /v1/chat/completions ", "authorization: Bearer sk-secret-123"],
                json!([
                    {"role": "system", "content": "prompt"},
                    {"role": "user", "content": "go"},
                    {"role": "assistant", "content": "", "reasoning_content": "hm", "tool_calls": [
                        {"type": "function", "id": "a", "function": {"name": "note", "arguments": "{\"text\":\"a\"}"}},
                    ]},
                    {"role": "tool", "content": "noted a", "tool_call_id": "a"},
                ]),
                "/tools/0/function/parameters",
            ),
            Format::Anthropic => (
                ["POST /v1/messages ", "x-api-key: sk-secret-123"],
                json!([
                    {"role": "user", "content": "go"},
                    {"role": "assistant", "content": [
                        {"type": "thinking", "thinking": "hm", "signature": "sig"},
                        {"type": "tool_use", "id": "a", "name": "note", "input": {"text": "a"}},
                    ]},
                    {"role": "user", "content": [
                        {"type": "tool_result", "tool_use_id": "a", "is_error": false, "content": [{"type": "text", "text": "noted a"}]},
                    ]},
                ]),
                "/tools/0/input_schema",
            ),
        };
        assert!(head.iter().all(|line| sent.head.contains(line)), "{}", sent.head);
        assert_eq!((&sent.body["messages"], sent.body.pointer(tool)), (&messages, Some(&schema)));
        assert_eq!((&sent.body["model"], sent.body.get("reasoning_effort")), (&json!("m-max"), None));
    }
}

#[tokio::test]
async fn images_of_the_user_and_of_tools_reach_the_provider() {
    let history = [
        Message::user([Block::Image("https://example.com/a.png".into())]),
        Message::calls([noting("a")]),
        Message::tool_result(&noting("a"), Block::image("image/png", [1, 2])),
    ];
    for (format, expected) in [
        (
            Format::OpenAi,
            [
                ("/1/content/0/image_url", json!({"url": "https://example.com/a.png"})),
                ("/4/content/1/image_url", json!({"url": "data:image/png;base64,AQI="})),
            ],
        ),
        (
            Format::Anthropic,
            [
                ("/0/content/0/source", json!({"type": "url", "url": "https://example.com/a.png"})),
                ("/2/content/0/content/0/source", json!({"type": "base64", "media_type": "image/png", "data": "AQI="})),
            ],
        ),
    ] {
        let mock = Mock::new(format, [format.reply(&[Text("seen")])]);
        finish(&agent(&mock).0, ReactInput::new(history.clone())).await;
        let sent = &mock.received()[0].body["messages"];
        expected.iter().for_each(|(path, image)| assert_eq!(sent.pointer(path), Some(image), "{sent}"));
    }
}

#[tokio::test]
async fn tokens_and_fragments_arrive_before_the_reply_ends() {
    for format in FORMATS {
        let mock = Mock::new(format, [before(&format.reply(&[Text("so "), NOTE_A]), "a\\\"}") + HANG]);
        let mut stream = agent(&mock).0.stream_async(ReactInput::new("go"), StreamMode::MESSAGES);
        let mut seen = Vec::new();
        for _ in 0..4 {
            let part = stream.next().await.unwrap().unwrap();
            let Some(MessageEvent::Chunk(chunk)) = MessageEvent::of(&part).cloned() else { panic!("{part:?}") };
            seen.push(chunk.call.map_or(chunk.text, |call| call.name.unwrap_or(call.args)));
        }
        assert_eq!(seen, ["so ", "note", "{\"te", "xt\": \""]);
    }
}

#[tokio::test]
async fn a_stream_cut_at_any_event_is_retried_and_each_tool_runs_once() {
    for format in FORMATS {
        let whole = format.reply(&[Text("so "), NOTE_A, NOTE_B]);
        let ends: Vec<_> = whole.match_indices("\n\n").map(|(at, _)| at).collect();
        // The last event marks the end. The cuts fall after each other event, and in the middle of it.
        for cut in ends[..ends.len() - 1].iter().flat_map(|at| [at - 5, at + 2]).chain([0]) {
            let mock = Mock::new(format, [whole[..cut].to_owned(), whole.clone(), format.reply(&[Text("done")])]);
            let (graph, notes) = agent(&mock);
            let parts = parts(&graph, ReactInput::new("go"), StreamMode::MESSAGES).await;
            assert_eq!(texts(&stored(&graph)), ["go", "so ", "noted a", "noted b", "done"], "cut at {cut}");
            assert_eq!(notes.sorted(), ["a", "b"]);

            // A client that honours `Discard` is left with the text that was stored.
            let mut shown: Vec<(&str, &str)> = Vec::new();
            for event in parts.iter().filter_map(MessageEvent::of) {
                match event {
                    MessageEvent::Chunk(chunk) => shown.push((&chunk.id, &chunk.text)),
                    MessageEvent::Discard(id) => shown.retain(|(shown, _)| shown != id),
                    _ => {}
                }
            }
            assert_eq!(shown.iter().map(|(_, text)| *text).collect::<String>(), "so done", "cut at {cut}");
        }
    }
}

#[tokio::test]
async fn a_silent_server_times_out() {
    let mock = Mock::new(Format::OpenAi, [HANG.to_owned()]);
    let model = mock.model.idle_timeout(Duration::from_millis(50)).retries(0, Duration::ZERO);
    assert!(matches!(failure(&Agent::new(model).graph()).await, ModelError::Broken(why) if why.contains("timed out")));
}

#[tokio::test]
async fn a_rate_limit_is_retried_no_sooner_than_it_asks() {
    for (format, header, wait) in
        [(Format::OpenAi, "retry-after-ms: 300\r\n", 300), (Format::Anthropic, "retry-after: 1\r\n", 1000)]
    {
        let mock = Mock::new(format, [format.reply(&[NOTE_A]), status(429, header, ""), format.reply(&[Text("done")])]);
        let (graph, notes) = agent(&mock);
        assert_eq!(texts(&finish(&graph, ReactInput::new("go")).await.messages), ["go", "", "noted a", "done"]);
        let received = mock.received();
        assert!(received[2].at - received[1].at >= Duration::from_millis(wait));
        assert_eq!((&received[2].body, notes.sorted()), (&received[1].body, vec!["a".into()]));
    }
}

#[tokio::test]
async fn a_very_long_retry_after_fails_at_once_and_the_thread_can_go_on() {
    for header in ["retry-after: 3600\r\n", "retry-after: Fri, 01 Jan 2100 00:00:00 GMT\r\n"] {
        let mock = Mock::new(Format::OpenAi, [status(429, header, ""), Format::OpenAi.reply(&[Text("done")])]);
        let graph = agent(&mock).0;
        let error = failure(&graph).await;
        assert!(matches!(error, ModelError::Status { retry_after: Some(wait), .. } if wait.as_secs() >= 3600));
        assert_eq!(texts(&finish(&graph, Command::proceed()).await.messages), ["go", "done"]);
    }
}

#[tokio::test]
async fn only_transient_failures_are_retried() {
    for format in FORMATS {
        let in_stream = |kind| {
            let error = json!({"type": "error", "error": {"type": kind}});
            before(&format.reply(&[Text("a"), Text("cut")]), "cut") + &format!("event: error\ndata: {error}\n\n")
        };
        let statuses = [(500, 3), (529, 3), (408, 3), (401, 1), (403, 1), (400, 1), (404, 1), (307, 1)];
        let cases = statuses.map(|(code, tries)| (status(code, "location: /elsewhere\r\n", "why"), tries));
        for (response, tries) in
            cases.into_iter().chain([(in_stream("overloaded_error"), 3), (in_stream("authentication_error"), 1)])
        {
            let mock = Mock::new(format, vec![response.clone(); 4]);
            let error = failure(&agent(&mock).0).await;
            assert_eq!((mock.received().len(), error.is_transient()), (tries, tries > 1), "{response}");
        }
    }
}

#[tokio::test]
async fn malformed_arguments_go_back_to_the_model_and_the_other_call_runs_once() {
    for format in FORMATS {
        let mock = Mock::new(
            format,
            [format.reply(&[Call("x", &["{\"text\": ", "oops"]), NOTE_A]), format.reply(&[Text("done")])],
        );
        let (graph, notes) = agent(&mock);
        let messages = finish(&graph, ReactInput::new("go")).await.messages;
        assert_eq!(messages[1].tool_calls, [call("x", "note", json!("{\"text\": oops")), noting("a")]);
        assert!(messages[2].text().starts_with("Error: the arguments are not a JSON object"));
        assert_eq!((notes.sorted(), &stored(&graph)), (vec!["a".into()], &messages));
        let sent = &mock.received()[1].body;
        assert_eq!(pairs(sent), (vec![json!("x"), json!("a")], vec![json!("x"), json!("a")]));
        assert!(sent.to_string().contains("malformed"));
    }
}

#[tokio::test]
async fn a_call_cut_off_by_the_token_limit_does_not_run() {
    for (format, reason) in [(Format::OpenAi, "\"length\""), (Format::Anthropic, "\"max_tokens\"")] {
        let mock = Mock::new(
            format,
            [format.reply(&[Call("a", &[])]).replace("\"stop\"", reason), format.reply(&[Text("done")])],
        );
        let messages = finish(&agent(&mock).0, ReactInput::new("go")).await.messages;
        assert!(messages[2].text().contains("not a JSON object"), "{messages:?}");
    }
}

#[tokio::test]
async fn odd_indexes_and_repeated_ids_run_each_call_once() {
    let format = Format::OpenAi;
    let from_one =
        format.reply(&[NOTE_A, NOTE_B]).replace("\"index\":1", "\"index\":2").replace("\"index\":0", "\"index\":1");
    let same_id = format.reply(&[NOTE_A, NOTE_B]).replace("\"id\":\"b\"", "\"id\":\"a\"");
    for response in [from_one, same_id] {
        let mock = Mock::new(format, [response, format.reply(&[Text("done")])]);
        let (graph, notes) = agent(&mock);
        finish(&graph, ReactInput::new("go")).await;
        let (calls, results) = pairs(&mock.received()[1].body);
        assert_eq!(notes.sorted(), ["a", "b"]);
        assert!(calls == results && calls.len() == 2 && calls[0] != calls[1], "{calls:?} {results:?}");
    }
}

#[tokio::test]
async fn after_a_cancel_in_mid_call_the_next_turns_history_is_valid() {
    /// Cancels the run, and never returns.
    #[tool]
    async fn stall(text: String, #[context] control: &RunControl) -> String {
        if text == "b" {
            control.cancel();
            std::future::pending::<()>().await;
        }
        text
    }
    for format in FORMATS {
        let (mock, control) =
            (Mock::new(format, [format.reply(&[NOTE_A, NOTE_B]), format.reply(&[Text("done")])]), RunControl::new());
        let graph = threaded(&Agent::new(mock.model.clone()).tool(stall::tool(control.clone()).named("note")));
        assert!(matches!(graph.control(&control).invoke_async(ReactInput::new("go")).await, Err(Error::Cancelled)));
        assert_eq!(finish(&graph, ReactInput::new("never mind")).await.text(), "done");
        let sent = &mock.received()[1].body;
        assert_eq!(pairs(sent), (vec![json!("a"), json!("b")], vec![json!("a"), json!("b")]));
        assert_eq!(sent["messages"].as_array().unwrap().last().unwrap()["content"], "never mind");
        assert!(sent.to_string().contains("interrupted before it gave a result"));
    }
}

/// Keeps every field of every event that is logged.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<String>>);

impl tracing::Subscriber for Log {
    fn enabled(&self, metadata: &tracing::Metadata<'_>) -> bool {
        metadata.is_event()
    }
    fn event(&self, event: &tracing::Event<'_>) {
        self.0.lock().unwrap().push_str(&format!("{event:?}\n"));
    }
    fn new_span(&self, _: &tracing::span::Attributes<'_>) -> tracing::Id {
        tracing::Id::from_u64(1)
    }
    fn record(&self, _: &tracing::Id, _: &tracing::span::Record<'_>) {}
    fn record_follows_from(&self, _: &tracing::Id, _: &tracing::Id) {}
    fn enter(&self, _: &tracing::Id) {}
    fn exit(&self, _: &tracing::Id) {}
}

#[tokio::test]
async fn the_key_reaches_no_checkpoint_event_or_log_even_if_the_server_quotes_it() {
    let log = Log::default();
    tracing::subscriber::set_global_default(log.clone()).unwrap();
    for format in FORMATS {
        let quote = format!("bad key {KEY}");
        let mock = Mock::new(format, [format.reply(&[NOTE_A]), status(500, "", &quote), status(401, "", &quote)]);
        let graph = agent(&mock).0;
        let modes = StreamMode::DEBUG | StreamMode::MESSAGES | StreamMode::TOOLS | StreamMode::VALUES;
        let (mut stream, mut seen) = (graph.stream_async(ReactInput::new("go"), modes), format!("{:?}", mock.model));
        while let Some(part) = stream.next().await {
            seen += &part.map_or_else(|error| format!("{error} {error:?}"), |part| json!(part).to_string());
        }
        let history = graph.get_state_history_async(History::default()).await.unwrap();
        for text in [seen, format!("{history:?}")] {
            assert!(text.contains("bad key [redacted]") && !text.contains(KEY), "{text}");
        }
    }
    tracing::error!("the log is kept");
    let log = log.0.lock().unwrap().clone();
    assert!(log.contains("the log is kept") && !log.contains(KEY), "{log}");
}
