//! The agent of LangGraph's quickstart, with its loop wired by hand. `python.py` is the same program on LangGraph.

use pregel_agent::prelude::*;

/// Adds two numbers.
#[tool]
fn add(a: i32, b: i32) -> i64 {
    i64::from(a) + i64::from(b)
}

/// Multiplies two numbers.
#[tool]
fn multiply(a: i32, b: i32) -> i64 {
    i64::from(a) * i64::from(b)
}

#[node(write = "messages, calls")]
async fn model(messages: &[Message], #[context] agent: &Agent, ctx: &AsyncCtx) -> Result<(Message, u32), BoxError> {
    Ok((agent.reply(messages, ctx).await?, 1))
}

graph! {
    Calculator {
        context: Agent,
        channels { #[input] #[output] #[reduce] messages: Messages, #[output] #[reduce(add)] calls: u32 }
        nodes { model, tools = call_tool }
        edges { START -> model -> route(route_calls); tools -> model; }
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let script = Scripted::new([
        Message::calls([ToolCall::new("add", json!({"a": 3, "b": 4}))]),
        Message::calls([ToolCall::new("multiply", json!({"a": 7, "b": 6}))]),
        Message::assistant("It is 42."),
    ]);
    let agent = Agent::new(script).system("Do arithmetic.").tools([add::tool(), multiply::tool()]);
    let input = CalculatorInput { messages: "What is (3 + 4) * 6?".into() };
    let output = Calculator::with_context(agent).invoke_async(input).await?.finished()?;
    output.messages.iter().for_each(|message| println!("{message}"));
    println!("{} model calls", output.calls);
    Ok(())
}
