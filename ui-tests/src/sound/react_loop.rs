//! An agent calls tools until it can answer.

use pregel_runtime::prelude::*;

#[node(write = "messages")]
fn agent(messages: &[String]) -> Vec<String> {
    vec![if messages.len() < 3 { "call" } else { "answer" }.into()]
}

#[node(write = "messages")]
fn tools() -> Vec<String> {
    vec!["result".into()]
}

#[router(goto = "tools, END")]
fn wants_tools(messages: &[String]) -> Goto {
    if messages.last().is_some_and(|last| last == "call") { Goto::tools } else { Goto::END }
}

graph! {
    /// The graph.
    pub Flow {
        channels { #[input] #[output] #[reduce(append)] messages: Vec<String> }
        nodes { agent, tools }
        edges {
            START -> agent -> route(wants_tools);
            tools -> agent;
        }
    }
}

#[test]
fn calls_a_tool_and_answers() -> Result<(), pregel_runtime::Error> {
    assert_eq!(
        Flow::new().invoke(FlowInput { messages: vec!["ask".into()] })?.finished()?.messages,
        ["ask", "call", "result", "answer"]
    );
    Ok(())
}
