//! What a user who turns on no feature has to build.

use std::collections::BTreeSet;
use std::process::Command;

#[test]
fn the_default_build_has_no_tokio_and_at_most_25_crates() {
    let arguments = "tree --offline --package pregel-runtime --edges normal,build --prefix none --format {p}";
    let output = Command::new(env!("CARGO")).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tree = String::from_utf8(output.stdout).unwrap();
    let crates: BTreeSet<Vec<_>> = tree.lines().map(|line| line.split(' ').take(2).collect()).collect();
    let has = |name| crates.iter().any(|package| package[0] == name);
    assert!(has("pregel-macros") && !has("tokio"), "{tree}");
    assert!(crates.len() <= 25, "{} crates: {crates:?}", crates.len());
}
