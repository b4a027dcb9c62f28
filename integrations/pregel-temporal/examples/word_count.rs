//! A map-reduce on any number of workers, which waits for a person's approval before it reports.
//!
//! ```text
//! export DATABASE_URL=postgres://localhost/app TEMPORAL_ADDRESS=localhost:7233
//! cargo run --example word_count -- worker        # in as many terminals as you like
//! cargo run --example word_count -- count job-1 'to be or not to be' 'that is the question'
//! cargo run --example word_count -- approve job-1
//! ```

use std::process::ExitCode;

use futures::TryStreamExt;
use pregel_runtime::prelude::*;
use pregel_temporal::Temporal;

#[node(write = "words")]
fn count(#[payload] page: &str) -> usize {
    println!("counting {page:?}");
    page.split_whitespace().count()
}

#[node(write = "report")]
fn publish(words: usize, ctx: &Ctx) -> Result<String, Interrupted> {
    let approved = ctx.interrupt(format!("Publish a count of {words}?"))?;
    Ok(if approved { format!("{words} words") } else { "withheld".into() })
}

graph! {
    WordCount {
        channels { #[input] pages: Vec<String>, #[reset] #[reduce(add)] words: usize, #[output] report: String }
        nodes { count, publish }
        edges { START -> each(count in pages) -> publish; }
    }
}

async fn run(arguments: &[&str]) -> Result<(), BoxError> {
    let database = std::env::var("DATABASE_URL").map_err(|_| "set DATABASE_URL to a PostgreSQL database")?;
    let graph = WordCount::new().saver(PostgresSaver::connect(database.as_str())?);
    let temporal = Temporal::from_env().await?.queue("word-count");

    let run = match *arguments {
        ["worker"] => return Ok(temporal.worker().graph(&graph)?.run().await?),
        ["count", job, ref pages @ ..] => {
            let pages = pages.iter().map(|page| page.to_string()).collect();
            temporal.start(&graph.thread(job), WordCountInput { pages }).await?
        }
        ["approve", job] => temporal.start(&graph.thread(job), Command::resume(true)).await?,
        _ => return Err("usage: word_count worker | count JOB PAGE... | approve JOB".into()),
    };

    let mut updates = run.updates();
    while let Some(part) = updates.try_next().await? {
        if let Part::Update { node, .. } = part {
            println!("{node} finished");
        }
    }
    let output = run.output().await?;
    match output.interrupts.first() {
        Some(asked) => println!("{}", asked.question::<String>()?),
        None => println!("{}", output.finished()?.report),
    }
    Ok(())
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()).await;
    outcome.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
