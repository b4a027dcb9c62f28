//! Prints the stream of a small graph, superstep by superstep. It takes a question as an optional argument.

mod graph;

use graph::{Weather, WeatherInput};
use pregel_runtime::TaskEnd;
use pregel_runtime::prelude::*;

fn main() -> Result<(), BoxError> {
    let mut question = std::env::args().skip(1).collect::<Vec<_>>().join(" ");
    if question.is_empty() {
        question = "What is the weather, and is there any news?".into();
    }
    println!("question: {question}");

    // Mode `DEBUG` has each task's start and end, with the number of its step.
    let mut stream = Weather::new().stream(WeatherInput { question }, StreamMode::DEBUG);
    let mut current = None;
    for part in &mut stream {
        let Part::Debug { step, part, .. } = part? else { continue };
        if current.replace(step) != Some(step) {
            println!("\nstep {step}");
        }
        match *part {
            Part::TaskStarted(task) => println!("  {} starts", task.node),
            Part::TaskFinished(task) => {
                if let TaskEnd::Done(update) = task.end {
                    println!("  {} writes {}", task.node, serde_json::to_string(&update)?);
                }
            }
            _ => {}
        }
    }

    println!("\nanswer: {}", stream.output()?.finished()?.answer);
    Ok(())
}
