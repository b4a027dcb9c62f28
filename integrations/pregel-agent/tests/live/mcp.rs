//! A server process from MCP's official Python SDK.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use pregel_agent::Block;
use pregel_agent::prelude::*;

fn server() -> Command {
    let mut command = Command::new(crate::setting("PREGEL_TEST_PYTHON"));
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/live/mcp_server.py"));
    command
}

struct Stopped(Child);

impl Drop for Stopped {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// A server over HTTP, and its port.
fn listen(port: &str) -> (Stopped, String) {
    let mut process = Stopped(server().arg(port).stdout(Stdio::piped()).spawn().unwrap());
    let port = BufReader::new(process.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    (process, port)
}

async fn result(tools: &Tools, name: &str) -> Message {
    tools.run(&ToolCall::new(name, json!({})), &AsyncCtx::detached()).await.unwrap()
}

async fn an_agent_uses(server: Mcp) {
    let tools = server.tools().await.unwrap();
    assert_eq!((tools[0].name(), tools[0].description()), ("math_divide", "Divides a by b."));
    assert_eq!(tools[0].schema()["required"], json!(["a", "b"]));

    let calls = [json!({"a": 3, "b": 2}), json!({"a": 3, "b": 0}), json!({"a": 3})];
    let calls =
        calls.map(|args| ToolCall::new("math_divide", args)).into_iter().chain([ToolCall::new("draw", json!({}))]);
    let agent = Agent::new(Scripted::new([Message::calls(calls), Message::assistant("done")])).tools(tools);
    let messages = agent.graph().invoke_async(ReactInput::new("go")).await.unwrap().finished().unwrap().messages;
    assert_eq!((&*messages[2].text(), messages[2].is_error()), ("1.5", false));
    assert!(messages[3].is_error() && messages[3].text().contains("b is zero"), "{messages:?}");
    assert!(messages[4].is_error(), "{messages:?}");
    assert_eq!(messages[5].content.blocks, [Block::image("image/png", [1, 2])]);
}

#[tokio::test]
#[ignore = "needs .ci/model"]
async fn an_agent_uses_a_server_on_stdio() {
    an_agent_uses(Mcp::spawn(server).await.unwrap()).await;
}

#[tokio::test]
#[ignore = "needs .ci/model"]
async fn an_agent_uses_a_server_over_http() {
    let (_process, port) = listen("0");
    an_agent_uses(Mcp::http(&format!("http://127.0.0.1:{port}/mcp"), None).await.unwrap()).await;
}

#[tokio::test]
#[ignore = "needs .ci/model"]
async fn a_server_over_http_is_reached_again_after_its_restart() {
    let (process, port) = listen("0");
    let server = Mcp::http(&format!("http://127.0.0.1:{port}/mcp"), None).await.unwrap();
    let tools = Tools::from_iter(server.tools().await.unwrap());
    drop(process);
    assert!(result(&tools, "pid").await.is_error());
    let (process, _) = listen(&port);
    // This call may still meet a connection to the old process.
    result(&tools, "pid").await;
    assert_eq!(result(&tools, "pid").await.text(), process.0.id().to_string());
}

#[tokio::test]
#[ignore = "needs .ci/model"]
async fn a_server_that_stalls_or_dies_gives_the_model_an_error_and_is_started_again() {
    let server = Mcp::spawn(server).await.unwrap();
    let tools = Tools::from_iter(server.tools().await.unwrap());
    let hasty = Tools::from_iter(server.timeout(Duration::from_millis(100)).tools().await.unwrap());
    assert_eq!(result(&hasty, "stall").await.text(), "Error: cannot call the MCP server: no answer in 100ms");
    let pid = async |tools| result(tools, "pid").await.text().parse::<u32>().unwrap();
    let first = pid(&tools).await;
    assert!(result(&tools, "crash").await.text().starts_with("Error: cannot call the MCP server"));
    let (second, same) = tokio::join!(pid(&tools), pid(&tools));
    assert!(second != first && second == same, "{first}, {second}, {same}");
}

#[tokio::test]
#[ignore = "needs .ci/model"]
async fn the_server_ends_when_its_tools_are_dropped() {
    let tools = Tools::from_iter(Mcp::spawn(server).await.unwrap().tools().await.unwrap());
    let process = std::path::Path::new("/proc").join(&*result(&tools, "pid").await.text());
    assert!(process.exists());
    drop(tools);
    let ended = async {
        while process.exists() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), ended).await.unwrap();
}

#[tokio::test]
async fn a_missing_program_is_named() {
    let error = Mcp::spawn(|| Command::new("./no-such-server")).await.unwrap_err().to_string();
    assert!(error.starts_with("cannot connect to the MCP server: \"./no-such-server\" does not start"), "{error}");
}
