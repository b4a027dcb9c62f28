//! Tools from functions, and what the model hears of their calls.

use std::sync::Arc;

use pregel_agent::prelude::*;
use pregel_agent::{Block, Content};
use pregel_runtime::{Error, ToolEvent};
use serde_json::Value;

use crate::support::{Notes, call, finish, noting, parts, texts, threaded};

#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
enum Unit {
    Metre,
    Foot,
}

/// Measures a route.
///
/// It is exact.
#[tool]
fn measure(
    /// The stops, in order.
    stops: &[String],
    unit: Unit,
    r#type: Option<&str>,
    #[call_id] id: &str,
    ctx: &Ctx,
) -> Value {
    ctx.emit_tool(ToolEvent::output_delta(id, "half way"));
    json!([stops.len(), unit, r#type])
}

type Parsed = Result<u8, std::num::ParseIntError>;

/// Parses a number.
#[tool]
async fn parse(text: String) -> Parsed {
    text.parse()
}

async fn result(tool: Tool, call: ToolCall) -> Message {
    Tools::from_iter([tool]).run(&call, &AsyncCtx::detached()).await.unwrap()
}

#[test]
fn the_schema_comes_from_types_and_doc_comments() {
    let tool = measure::tool();
    assert_eq!((tool.name(), tool.description()), ("measure", "Measures a route.\n\nIt is exact."));
    let expected = json!({
        "type": "object",
        "properties": {
            "stops": {"type": "array", "items": {"type": "string"}, "description": "The stops, in order."},
            "unit": {"type": "string", "enum": ["Metre", "Foot"]},
            "type": {"type": ["string", "null"]},
        },
        "required": ["stops", "unit"],
        "additionalProperties": false,
    });
    assert_eq!(*tool.schema(), expected);
}

#[tokio::test]
async fn text_and_content_go_to_the_model_as_they_are_and_other_values_as_json() {
    /// Draws.
    #[tool]
    fn draw() -> Content {
        Block::image("image/png", [1]).into()
    }
    let args = json!({"stops": ["a"], "unit": "Foot", "type": "x"});
    assert_eq!(result(measure::tool(), call("1", "measure", args)).await.text(), r#"[1,"Foot","x"]"#);
    assert_eq!(result(parse::tool(), call("1", "parse", json!({"text": "7"}))).await.text(), "7");
    assert_eq!(result(Notes::default().tool(), noting("a")).await.text(), "noted a");
    assert_eq!(result(draw::tool(), call("1", "draw", json!({}))).await.content, draw());
    assert_eq!(draw::tool().schema()["properties"], json!({}));
}

#[tokio::test]
async fn every_failure_goes_back_to_the_model() {
    for (name, args, expected) in [
        ("parse", json!({"text": "x"}), "Error: invalid digit found in string"),
        ("parse", json!({"text": 1}), "Error: bad arguments: text: invalid type: integer `1`, expected a string"),
        ("parse", json!({}), "Error: bad arguments: missing field `text`"),
        ("parse", json!({"txt": "1"}), "Error: bad arguments: txt: unknown field `txt`, expected `text`"),
        (
            "parse",
            json!("{\"te"),
            "Error: the arguments are not a JSON object: EOF while parsing a string at line 1 column 4",
        ),
        ("prase", json!({}), "Error: there is no tool \"prase\"; the tools are [\"parse\"]"),
    ] {
        let model = Scripted::new([Message::calls([call("1", name, args)]), Message::assistant("sorry")]);
        let output = finish(&threaded(&Agent::new(model.clone()).tool(parse::tool())), ReactInput::new("go")).await;
        let heard = &model.requests()[1][2];
        assert_eq!((&*heard.text(), heard.is_error(), heard.call_id()), (expected, true, Some("1")));
        assert_eq!(output.text(), "sorry");
    }
}

#[tokio::test]
async fn a_fatal_error_or_a_panic_fails_the_run() {
    /// Fails.
    #[tool]
    fn fail(panics: bool) -> Result<(), Fatal> {
        assert!(!panics, "a bug");
        Err(Fatal::new("no disk"))
    }
    let run = |panics: bool| {
        let model = Scripted::new([Message::calls([call("1", "fail", json!({"panics": panics}))])]);
        Agent::new(model).tool(fail::tool()).graph().invoke_async(ReactInput::new("go"))
    };
    assert!(run(false).await.unwrap_err().to_string().ends_with("node `tools` failed: no disk"));
    assert!(matches!(run(true).await, Err(Error::NodePanicked { message, .. }) if message == "a bug"));
}

#[tokio::test]
async fn calls_run_side_by_side_and_their_results_keep_their_order() {
    /// Waits for the other async call.
    #[tool]
    async fn meet(#[call_id] id: &str, #[context] barrier: &tokio::sync::Barrier) -> String {
        barrier.wait().await;
        id.into()
    }
    /// Blocks until the other blocking call has come.
    #[tool]
    fn block(#[call_id] id: &str, #[context] barrier: &Arc<std::sync::Barrier>) -> String {
        barrier.wait();
        id.into()
    }
    let calls =
        [("1", "block"), ("2", "meet"), ("3", "meet"), ("4", "block")].map(|(id, name)| call(id, name, json!({})));
    let agent = Agent::new(Scripted::new([Message::calls(calls), Message::assistant("done")]))
        .tools([meet::tool(tokio::sync::Barrier::new(2)), block::tool(Arc::new(std::sync::Barrier::new(2)))]);
    let output = finish(&agent.graph(), ReactInput::new("go")).await;
    assert_eq!(texts(&output.messages[2..]), ["1", "2", "3", "4", "done"]);
}

#[tokio::test]
async fn calls_report_on_the_tools_stream() {
    let args = json!({"stops": [], "unit": "Metre"});
    let model = Scripted::new([
        Message::calls([call("1", "measure", args.clone())]),
        Message::calls([call("2", "parse", json!({"text": ""}))]),
        Message::assistant("done"),
    ]);
    let graph = Agent::new(model).tools([measure::tool(), parse::tool()]).graph();
    let parts = parts(&graph, ReactInput::new("go"), StreamMode::TOOLS).await;
    let mut events: Vec<_> = parts.iter().map(|part| json!(part.data())).collect();
    assert_eq!(events[2]["output"].take()["content"], r#"[0,"Metre",null]"#);
    let expected = [
        json!({"event": "tool-started", "tool_call_id": "1", "tool_name": "measure", "input": args}),
        json!({"event": "tool-output-delta", "tool_call_id": "1", "delta": "half way"}),
        json!({"event": "tool-finished", "tool_call_id": "1", "output": null}),
        json!({"event": "tool-started", "tool_call_id": "2", "tool_name": "parse", "input": {"text": ""}}),
        json!({"event": "tool-error", "tool_call_id": "2", "message": "cannot parse integer from empty string"}),
    ];
    assert_eq!(events, expected);
}

#[tokio::test]
async fn tools_that_no_provider_would_take_are_refused_before_the_model_is_asked() {
    for (tool, cause) in [
        (parse::tool(), "two tools have the name `parse`"),
        (parse::tool().named("a b"), "the tool name \"a b\" is not"),
        (Tool::new("echo", "Echoes.", async |text: String, _| Ok(text)), "must be a struct"),
    ] {
        let model = Scripted::new([]);
        let graph = Agent::new(model.clone()).tools([parse::tool(), tool]).graph();
        let error = graph.invoke_async(ReactInput::new("go")).await.unwrap_err().to_string();
        assert!(error.contains(cause) && model.requests().is_empty(), "{error}");
    }
}
