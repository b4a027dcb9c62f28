//! Runs the workloads on this library and on its peers, and prints the comparison as a table.
//!
//!     cargo run --release -p pregel-benches --bin compare -- [--python PYTHON] [--chart FILE.svg]
//!
//! `PYTHON` has `peers/requirements.txt` installed. It adds LangGraph to the one workload where it is the fastest peer.

mod chart;

use std::error::Error;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

/// Each workload with the ratio that it aims at.
const TARGETS: [(&str, f64); 11] = [
    ("invoke_1", 5.0),
    ("chain_100", 10.0),
    ("loop_10k", 10.0),
    ("fanout_1k", 5.0),
    ("subgraph_100", 5.0),
    ("stream_10k", 5.0),
    ("chat_500", 2.0),
    ("chat_500_mem", 3.0),
    ("chat_500_sqlite", 3.0),
    ("fanout_cpu", 0.97),
    ("fanout_io", 0.97),
];

/// The two sides take turns, and each keeps its lowest median, so that a busy stretch of the machine decides nothing.
const ROUNDS: usize = 3;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn run(command: &mut Command) -> Outcome<Vec<Value>> {
    let output = command.stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(format!("{command:?} failed: {}", String::from_utf8_lossy(&output.stdout)).into());
    }
    Ok(serde_json::Deserializer::from_slice(&output.stdout).into_iter().collect::<Result<_, _>>()?)
}

fn cargo(action: &str, package: &Path) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([action, "--release", "--locked", "--manifest-path"]).arg(package.join("Cargo.toml"));
    cargo
}

fn show(nanos: f64) -> String {
    let time = Duration::from_secs_f64(nanos / 1e9);
    if nanos < 1e3 { format!("{nanos:.0} ns") } else { format!("{time:.1?}") }
}

fn main() -> Outcome<()> {
    let (mut python, mut chart, mut arguments) = (None, None, std::env::args().skip(1));
    while let Some(flag) = arguments.next() {
        match (flag.as_str(), arguments.next()) {
            ("--python", Some(path)) => python = Some(path),
            ("--chart", Some(path)) => chart = Some(path),
            _ => return Err("usage: compare [--python PYTHON] [--chart FILE.svg]".into()),
        }
    }
    let (ours, theirs) = (Path::new(env!("CARGO_MANIFEST_DIR")), &Path::new(env!("CARGO_MANIFEST_DIR")).join("peers"));
    run(cargo("build", ours).args(["--bin", "pregel-benches"]))?;
    run(&mut cargo("build", theirs))?;
    let (mut own, mut peers) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        own.extend(run(&mut cargo("run", ours))?);
        peers.extend(run(&mut cargo("run", theirs))?);
        if let Some(python) = &python {
            let script = theirs.join("langgraph_bench.py");
            peers.extend(run(Command::new(python).arg(script).args(["--workload", "chat_500_sqlite"]))?);
        }
    }

    println!(
        "| workload | no engine | Pregel | fastest peer | ratio | target | with async nodes |\n|---|--:|--:|--:|--:|--:|--:|"
    );
    let mut ratios = Vec::new();
    for (workload, target) in TARGETS {
        let timed = |line: &&Value| line["workload"] == workload && line["ns_per_unit"].is_number();
        let time = |line: &Value| line["ns_per_unit"].as_f64().unwrap_or(f64::NAN);
        let of =
            |peer: &str| own.iter().filter(timed).filter(|line| line["peer"] == peer).map(time).min_by(f64::total_cmp);
        let best =
            peers.iter().filter(timed).min_by(|a, b| time(a).total_cmp(&time(b))).ok_or("no peer ran a workload")?;
        let [bare, plain, asynchronous] =
            ["no-engine", "pregel", "pregel-async"].map(|peer| of(peer).unwrap_or(f64::NAN));
        let (peer, name) = (time(best), best["peer"].as_str().unwrap_or_default());
        let row = |label: &str, ours: f64, target: f64, last: String| {
            let missed = if peer / ours < target { ", missed" } else { "" };
            println!(
                "| {label} | {} | {} | {} {name} | {:.2}x | {target}x{missed} | {last} |",
                show(bare),
                show(ours),
                show(peer),
                peer / ours
            );
        };
        row(&format!("`{workload}`"), plain, target, format!("{}, {:.2}x", show(asynchronous), peer / asynchronous));
        if let Some(lagging) = of("pregel-async-durability") {
            row("the same, `async` durability", lagging, 20.0, String::new());
        }
        ratios.push((workload, peer / plain));
    }
    let stored = own.iter().find(|line| line["peer"] == "pregel" && line["disk_bytes"].is_number());
    println!("\n`chat_500_sqlite` takes {} bytes on disk.", stored.ok_or("the SQLite chat did not run")?["disk_bytes"]);
    chart.map_or(Ok(()), |path| std::fs::write(path, chart::svg(&ratios))).map_err(Into::into)
}
