//! A terminal chat with tools, approval, and a memory in SQLite that outlasts the process.
//!
//!     PREGEL_MODEL=anthropic:NAME cargo run -p pregel-agent --features sqlite --example chat [FILE]

use std::io::Write;
use std::process::ExitCode;
use std::time::{SystemTime, SystemTimeError};

use pregel_agent::ReactState;
use pregel_agent::prelude::*;
use pregel_runtime::{Interrupt, ToolEvent};

/// Gives the time, in seconds since 1970.
#[tool]
fn clock() -> Result<u64, SystemTimeError> {
    Ok(SystemTime::UNIX_EPOCH.elapsed()?.as_secs())
}

/// Adds a line to the user's notes.
#[tool]
fn save_note(
    /// The note, on one line.
    text: &str,
) -> std::io::Result<&'static str> {
    writeln!(std::fs::File::options().create(true).append(true).open("notes.txt")?, "{text}")?;
    Ok("Saved in notes.txt.")
}

/// The user's next line, or nothing at the end of the input.
fn prompt(text: &str) -> std::io::Result<Option<String>> {
    print!("{text}");
    std::io::stdout().flush()?;
    std::io::stdin().lines().next().transpose()
}

/// Asks the user about one call.
fn review(question: &Interrupt) -> Result<Option<Command<ReactState>>, BoxError> {
    let call = question.question::<Approval>()?.tool_call;
    let line = prompt(&format!("Run {} {}? [y, new arguments as JSON, or why not] ", call.name, call.args))?;
    let decision = line.map(|line| match serde_json::from_str(&line) {
        Ok(args @ serde_json::Value::Object(_)) => Decision::Edit { args },
        _ if line.trim() == "y" => Decision::Approve,
        _ => Decision::reject(line),
    });
    Ok(decision.map(|decision| Command::answer(question.id, decision)))
}

/// Prints a run as it goes, and gives its open questions.
async fn show(agent: &React, command: Command<ReactState>) -> Result<Vec<Interrupt>, BoxError> {
    let mut stream = agent.stream_async(command, StreamMode::MESSAGES | StreamMode::TOOLS);
    while let Some(part) = stream.next().await {
        let part = part?;
        match (MessageEvent::of(&part), &part) {
            // A model's text must not steer the terminal.
            (Some(MessageEvent::Chunk(chunk)), _) => {
                print!("{}", chunk.text.replace(|letter: char| letter.is_control() && !"\n\t".contains(letter), ""));
            }
            (Some(MessageEvent::Discard(_)), _) => println!(" [the reply broke off]"),
            (_, Part::Tool(event)) => {
                if let ToolEvent::Started { tool_name, .. } = &event.value {
                    println!("[{}]", tool_name.escape_debug());
                }
            }
            _ => {}
        }
        std::io::stdout().flush()?;
    }
    println!();
    Ok(stream.output().await?.interrupts)
}

async fn chat() -> Result<(), BoxError> {
    let agent = Agent::new(ChatModel::from_env()?)
        .system("You are a concise assistant.")
        .tools([clock::tool(), save_note::tool().needs_approval()])
        .window(Window::tokens(20_000));
    let file = std::env::args().nth(1).unwrap_or("chat.db".into());
    let agent = agent.graph().saver(SqliteSaver::open(file)?).thread("chat");

    // A question that an earlier process left open is asked again.
    let is_known = agent.thread_info_async().await?.is_some();
    let mut questions = if is_known { agent.get_state_async().await?.interrupts } else { Vec::new() };
    loop {
        let command = match questions.first() {
            Some(question) => review(question)?,
            None => match prompt("> ")? {
                Some(line) if line.trim().is_empty() => continue,
                line => line.map(|line| Command::input(ReactInput::new(line))),
            },
        };
        let Some(command) = command else { return Ok(()) };
        questions = show(&agent, command).await.inspect_err(|error| eprintln!("{error}")).unwrap_or_default();
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    chat().await.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
