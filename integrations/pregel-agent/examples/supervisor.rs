//! A supervisor that hands work to two agents, each with a prompt, tools and a conversation of its own.
//!
//!     PREGEL_MODEL=anthropic:NAME cargo run -p pregel-agent --example supervisor [QUESTION]

use std::process::ExitCode;

use pregel_agent::prelude::*;

/// Gives the price of an item, in euros.
#[tool]
fn price(item: &str) -> Result<f64, &'static str> {
    match item {
        "tea" => Ok(3.5),
        "scone" => Ok(2.25),
        _ => Err("the shop has only `tea` and `scone`"),
    }
}

/// Multiplies two numbers.
#[tool]
fn multiply(a: f64, b: f64) -> f64 {
    a * b
}

/// Adds numbers.
#[tool]
fn add(terms: &[f64]) -> f64 {
    terms.iter().sum()
}

async fn supervise() -> Result<(), BoxError> {
    let model = ChatModel::from_env()?;
    let clerk = Agent::new(model.clone()).system("You look up prices.").tool(price::tool());
    let accountant = Agent::new(model.clone()).system("You do sums with tools.").tools([multiply::tool(), add::tool()]);
    let supervisor = Agent::new(model)
        .system("You lead a clerk and an accountant. Hand each the work that suits it, then answer.")
        .tool(clerk.into_tool("clerk", "Knows the shop's prices."))
        .tool(accountant.into_tool("accountant", "Does arithmetic."));

    let question = std::env::args().nth(1).unwrap_or("What do 12 teas and 7 scones cost?".into());
    let modes = StreamMode::MESSAGES | StreamMode::SUBGRAPHS;
    let mut stream = supervisor.graph().stream_async(ReactInput::new(question), modes);
    while let Some(part) = stream.next().await {
        let part = part?;
        if let Some(MessageEvent::Message(result)) = MessageEvent::of(&part) {
            let indent = if part.namespace().is_root() { "" } else { "    " };
            println!("{indent}{}: {:?}", result.name.as_deref().unwrap_or_default().escape_debug(), result.text());
        }
    }
    println!("supervisor: {:?}", stream.output().await?.finished()?.text());
    Ok(())
}

#[tokio::main]
async fn main() -> ExitCode {
    supervise().await.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
