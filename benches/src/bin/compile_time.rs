//! Times `cargo check` of generated graphs of 100 and 1,000 nodes, and prints one JSON line for each.
//!
//! Every node is its own function with its own channel. "Cold" checks the crate with no incremental cache, its
//! dependencies being checked already; "edit" follows a change to one function's body. Each figure is the least of
//! its rounds. CPU time is given too, because it varies less on a busy machine.

use std::error::Error;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// The nodes in a graph, and the rounds that it gets.
const SIZES: [(usize, usize); 2] = [(100, 3), (1_000, 1)];

#[derive(Clone, Copy)]
enum Shape {
    /// Each node reads what the one before it wrote.
    Chain,
    /// All nodes but the last run at once, and the last waits for them.
    Wide,
}

#[derive(Clone, Copy)]
struct Seconds {
    wall: f64,
    cpu: f64,
}

fn main() -> Outcome<()> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).parent().ok_or("the package has no workspace")?;
    let package = workspace.join("target/compile-time");
    fs::create_dir_all(package.join("src"))?;
    fs::copy(workspace.join("Cargo.lock"), package.join("Cargo.lock"))?;
    fs::write(package.join("Cargo.toml"), MANIFEST)?;
    check(&package, "")?;
    for (name, shape) in [("chain", Shape::Chain), ("wide", Shape::Wide)] {
        for (nodes, rounds) in SIZES {
            let (mut cold, mut edit) = (Vec::new(), Vec::new());
            for _ in 0..rounds {
                fs::remove_dir_all(package.join("target/debug/incremental"))?;
                cold.push(check(&package, &source(shape, nodes, 1)?)?);
                edit.push(check(&package, &source(shape, nodes, 2)?)?);
            }
            let (cold, edit) = (least(&cold), least(&edit));
            println!(
                r#"{{"workload":"check_{name}_{nodes}","cold_s":{:.2},"cold_cpu_s":{:.2},"edit_s":{:.2},"edit_cpu_s":{:.2}}}"#,
                cold.wall, cold.cpu, edit.wall, edit.cpu
            );
        }
    }
    Ok(())
}

const MANIFEST: &str = r#"[package]
name = "generated"
edition = "2024"

[dependencies]
pregel-runtime = { path = "../../pregel-runtime" }

[workspace]
"#;

/// A crate with one graph, whose first node adds `increment`.
fn source(shape: Shape, nodes: usize, increment: u64) -> Outcome<String> {
    let mut text = String::from("use pregel_runtime::prelude::*;\n");
    for node in 1..=nodes {
        let read = if matches!(shape, Shape::Wide) && node < nodes { 0 } else { node - 1 };
        let added = if node == 1 { increment } else { 1 };
        writeln!(text, "#[node(write = \"c{node}\")]\nfn n{node}(c{read}: u64) -> u64 {{\n    c{read} + {added}\n}}")?;
    }
    let inner: Vec<_> = (1..nodes).map(|node| format!("n{node}")).collect();
    let channels: String = (1..nodes).map(|node| format!("c{node}: u64, ")).collect();
    let (list, chain) = (inner.join(", "), inner.join(" -> "));
    let middle = if matches!(shape, Shape::Wide) { format!("[{list}]") } else { chain };
    writeln!(text, "graph! {{\n    pub Large {{")?;
    writeln!(text, "        channels {{ #[input] c0: u64, {channels}#[output] c{nodes}: u64 }}")?;
    writeln!(text, "        nodes {{ {list}, n{nodes} }}")?;
    writeln!(text, "        edges {{ START -> {middle} -> n{nodes} -> END; }}\n    }}\n}}")?;
    writeln!(text, "pub fn run() -> Result<u64, pregel_runtime::Error> {{")?;
    writeln!(text, "    Ok(Large::new().invoke(LargeInput {{ c0: 0 }})?.finished()?.c{nodes})\n}}")?;
    Ok(text)
}

fn check(package: &Path, source: &str) -> Outcome<Seconds> {
    fs::write(package.join("src/lib.rs"), source)?;
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["check", "--quiet", "--target-dir", "target"]).env("CARGO_INCREMENTAL", "1").current_dir(package);
    let (start, cpu_before) = (Instant::now(), cpu_of_children()?);
    if !cargo.status()?.success() {
        return Err("the generated crate does not compile".into());
    }
    Ok(Seconds { wall: start.elapsed().as_secs_f64(), cpu: cpu_of_children()? - cpu_before })
}

#[cfg(unix)]
fn cpu_of_children() -> Outcome<f64> {
    use nix::sys::resource::{UsageWho, getrusage};
    use nix::sys::time::TimeValLike;
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_milliseconds() as f64 / 1e3)
}

#[cfg(not(unix))]
fn cpu_of_children() -> Outcome<f64> {
    Err("CPU time is measured on Unix only".into())
}

fn least(rounds: &[Seconds]) -> Seconds {
    let least = |part: fn(&Seconds) -> f64| rounds.iter().map(part).fold(f64::INFINITY, f64::min);
    Seconds { wall: least(|round| round.wall), cpu: least(|round| round.cpu) }
}
