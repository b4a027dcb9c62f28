//! Measures what Temporal adds to a task, and how throughput grows with workers. `bash .ci/temporal bench` runs it.
//!
//! Each figure is the median of three runs after a warm-up, timed from the client's call to its checked output.

use std::env;
use std::process::Stdio;
use std::time::{Duration, Instant, SystemTime};

use pregel_runtime::prelude::*;
use pregel_temporal::Temporal;
use tokio::process::{Child, Command};

/// The tasks that a worker runs at once, when they block.
const SLOTS: usize = 4;
const BLOCK: Duration = Duration::from_millis(500);

#[node(write = "left")]
fn count_down(left: u32) -> u32 {
    left - 1
}

#[router(goto = "count_down, END")]
fn again(left: u32) -> Goto {
    if left > 0 { Goto::count_down } else { Goto::END }
}

graph! {
    Chain {
        channels { #[input] #[output] left: u32 }
        nodes { count_down }
        edges { START -> count_down -> route(again); }
    }
}

#[node(write = "done")]
fn block(#[payload] time: Duration) -> usize {
    std::thread::sleep(time);
    1
}

graph! {
    Wide {
        channels { #[input] times: Vec<Duration>, #[output] #[reduce(add)] done: usize }
        nodes { block }
        edges { START -> each(block in times); }
    }
}

fn unique() -> String {
    format!("throughput-{}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos())
}

/// Where runs go: to worker processes on a queue of their own, or with none, to this process's own driver.
struct Bench {
    saver: PostgresSaver,
    temporal: Temporal,
    slots: usize,
    workers: Vec<Child>,
}

impl Bench {
    async fn new(workers: usize, slots: usize) -> Result<Self, BoxError> {
        let (queue, mut worker) = (unique(), Command::new(env::current_exe()?));
        worker.args([&queue, &slots.to_string()]).stdin(Stdio::null()).kill_on_drop(true);
        let workers = (0..workers).map(|_| worker.spawn()).collect::<Result<_, _>>()?;
        let temporal = Temporal::connect(&env::var("PREGEL_TEMPORAL_URL")?).await?.queue(queue);
        Ok(Bench {
            saver: PostgresSaver::connect(env::var("PREGEL_POSTGRES_URL")?.as_str())?,
            temporal,
            slots,
            workers,
        })
    }

    async fn invoke<G: pregel_runtime::Shape>(
        &self,
        graph: pregel_runtime::Graph<G>,
        input: impl pregel_runtime::Start<G> + Send + 'static,
    ) -> Result<G::State, BoxError> {
        let thread = graph.saver(self.saver.clone()).thread(unique());
        Ok(match self.workers.len() {
            0 => thread.max_concurrency(self.slots).invoke_async(input).await?.value,
            _ => self.temporal.invoke(&thread, input).await?.value,
        })
    }

    async fn chain(&self, steps: u32) -> Result<(), BoxError> {
        assert_eq!(self.invoke(Chain::new(), ChainInput { left: steps }).await?.left, Some(0));
        Ok(())
    }

    async fn wide(&self, tasks: usize, time: Duration) -> Result<(), BoxError> {
        assert_eq!(self.invoke(Wide::new(), WideInput { times: vec![time; tasks] }).await?.done, Some(tasks));
        Ok(())
    }
}

/// In seconds.
async fn median(run: impl AsyncFn() -> Result<(), BoxError>) -> Result<f64, BoxError> {
    let mut times = Vec::new();
    for _ in 0..3 {
        let start = Instant::now();
        run().await?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times[1].as_secs_f64())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    if let [queue, slots] = &env::args().skip(1).collect::<Vec<_>>()[..] {
        let Bench { saver, temporal, .. } = Bench::new(0, 0).await?;
        let worker = temporal.queue(queue).worker().slots(slots.parse()?);
        return Ok(worker.graph(&Chain::new().saver(saver.clone()))?.graph(&Wide::new().saver(saver))?.run().await?);
    }

    println!("| empty tasks | a run of one | each of 100 in a chain | each of 1,000 in one step |\n|---|--:|--:|--:|");
    for (name, workers) in [("One process", 0), ("Temporal, 2 workers", 2)] {
        let bench = Bench::new(workers, 100).await?;
        bench.wide(100, Duration::ZERO).await?;
        let one = median(async || bench.chain(1).await).await? * 1e3;
        let chain = median(async || bench.chain(100).await).await? * 1e3 / 100.0;
        let wide = median(async || bench.wide(1_000, Duration::ZERO).await).await? * 1e3 / 1_000.0;
        println!("| {name} | {one:.1} ms | {chain:.2} ms | {wide:.2} ms |");
    }

    println!("\n| workers | tasks | seconds | tasks a second | of the ideal |\n|--:|--:|--:|--:|--:|");
    for workers in [1, 2, 4] {
        let (bench, tasks) = (Bench::new(workers, SLOTS).await?, 10 * workers * SLOTS);
        bench.wide(workers * SLOTS, BLOCK).await?;
        let seconds = median(async || bench.wide(tasks, BLOCK).await).await?;
        let (rate, ideal) = (tasks as f64 / seconds, (workers * SLOTS) as f64 / BLOCK.as_secs_f64());
        println!("| {workers} | {tasks} | {seconds:.2} | {rate:.1} | {:.0}% |", 100.0 * rate / ideal);
    }
    Ok(())
}
