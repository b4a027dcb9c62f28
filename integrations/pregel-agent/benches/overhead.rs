//! The agent's own CPU time per turn, with a scripted model. It prints one JSON line per case.
//! `overhead.py` defines the workloads, runs this, and does the same on LangGraph.

use std::hint::black_box;
use std::time::Duration;

use cpu_time::ProcessTime;
use pregel_agent::prelude::*;

/// Adds two numbers.
#[tool]
fn add(a: i64, b: i64) -> i64 {
    a + b
}

/// An agent whose model calls `add` until the conversation, with its reply, has a multiple of `length` messages.
fn agent(length: usize) -> React {
    let model = Scripted::from_fn(move |request| match (request.messages().len() + 1) % length {
        0 => Message::assistant("The sum is 3."),
        _ => Message::calls([ToolCall::new("add", json!({"a": 1, "b": 2}))]),
    });
    Agent::new(model).system("Be brief.").tool(add::tool()).max_steps(u32::MAX).graph()
}

/// Times one input, and checks that the conversation then has this many messages.
async fn ask(graph: &React, length: usize) -> Result<Duration, BoxError> {
    let started = ProcessTime::now();
    let output = black_box(graph.invoke_async(ReactInput::new("Add 1 and 2.")).await?.finished()?);
    assert_eq!((output.messages.len(), &*output.messages[length - 2].text()), (length, "3"));
    drop(output);
    Ok(started.elapsed())
}

async fn one_run(turns: usize) -> Result<Vec<Duration>, BoxError> {
    let (graph, mut samples) = (agent(2 * turns + 2), Vec::new());
    for _ in 0..(10_000 / turns).min(200) {
        samples.push(ask(&graph, 2 * turns + 2).await? / u32::try_from(turns)?);
    }
    Ok(samples)
}

async fn chat(turns: usize) -> Result<Vec<Duration>, BoxError> {
    let (graph, mut samples) = (agent(4).saver(MemorySaver::new()), Vec::new());
    for thread in 0..(1000 / turns).min(50) {
        let graph = graph.thread(thread.to_string());
        for turn in 0..turns + 5 {
            let time = ask(&graph, 4 * (turn + 1)).await?;
            samples.extend((turn >= turns).then_some(time));
        }
    }
    Ok(samples)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    for turns in [10, 1000] {
        for (workload, mut samples) in [("run", one_run(turns).await?), ("chat", chat(turns).await?)] {
            samples.sort();
            println!(
                "{}",
                json!({"workload": workload, "turns": turns, "seconds": samples[samples.len() / 2].as_secs_f64()})
            );
        }
    }
    Ok(())
}
