//! Translates each conformance scenario into `#[node]` and `graph!` source, with one test named after its file.
//!
//! `PREGEL_SCENARIOS=DIR` takes the scenarios of that folder, and `PREGEL_ASYNC_NODES=1` makes every function async.

mod bodies;
mod graphs;

use std::error::Error;
use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed=PREGEL_SCENARIOS");
    println!("cargo::rerun-if-env-changed=PREGEL_ASYNC_NODES");
    let package = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let folders = match env::var_os("PREGEL_SCENARIOS") {
        // Cargo runs this in the package, and a relative path is meant from the root of the workspace.
        Some(folder) => vec![package.join("..").join(folder)],
        None => ["cases", "corrected"].map(|folder| package.join("conformance").join(folder)).into(),
    };
    let mut paths = Vec::new();
    for folder in &folders {
        println!("cargo::rerun-if-changed={}", folder.display());
        for entry in fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))? {
            paths.extend(
                Some(entry?.path()).filter(|path| path.extension().is_some_and(|extension| extension == "json")),
            );
        }
    }
    if paths.is_empty() {
        return Err(format!("there are no scenarios in {folders:?}").into());
    }
    paths.sort();

    let (is_async, mut source) = (env::var_os("PREGEL_ASYNC_NODES").is_some(), String::new());
    for path in paths {
        let scenario: serde_json::Value =
            serde_json::from_slice(&fs::read(&path)?).map_err(|error| format!("{}: {error}", path.display()))?;
        let stem =
            path.file_stem().unwrap_or_default().to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let name = if stem.starts_with(char::is_alphabetic) { format!("r#{stem}") } else { format!("_{stem}") };
        let graphs = graphs::translate(&scenario["graph"], "Root", None, is_async);
        writeln!(source, "mod {name} {{\nuse pregel_runtime::prelude::*;\nuse crate::tally::*;\n{graphs}}}")?;
        writeln!(source, "#[test]\nfn {name}() {{")?;
        writeln!(
            source,
            "crate::check(include_str!({path:?}), |tally| {name}::Root::with_context(tally).untyped());\n}}"
        )?;
    }
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("scenarios.rs"), source)?)
}
