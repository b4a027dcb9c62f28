//! Writes the graphs that are too long to write by hand, as the bodies of `graph!` calls.

use std::path::PathBuf;
use std::{env, fs, io};

fn numbered(count: usize, separator: &str, each: impl Fn(usize) -> String) -> String {
    (0..count).map(each).collect::<Vec<_>>().join(separator)
}

/// `count` nodes that are each the function `inc`, in a row.
fn chain(count: usize) -> String {
    let (nodes, edges) =
        (numbered(count, ", ", |n| format!("n{n} = inc")), numbered(count, " -> ", |n| format!("n{n}")));
    format!(
        "graph! {{ pub Chain {{ channels {{ #[input] #[output] count: i64 }} nodes {{ {nodes} }} edges {{ START -> {edges} -> END; }} }} }}"
    )
}

/// A loop of the node `tick`, beside nodes and channels that take no part in it.
fn idle(name: &str, nodes: usize, channels: usize) -> String {
    let nodes = numbered(nodes, "", |n| format!("n{n} = sleeper, "));
    let channels = numbered(channels, "", |n| format!("#[input(optional)] #[output(optional)] c{n}: String, "));
    let own = "#[input] #[output] left: usize, #[input(optional)] wake: bool,";
    format!("graph! {{ pub {name} {{ channels {{ {own} {channels} }} nodes {{ tick, {nodes} }} }} }}\n")
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(folder.join("chain.rs"), chain(100))?;
    fs::write(
        folder.join("idle.rs"),
        [idle("Small", 1, 0), idle("ManyNodes", 1000, 0), idle("ManyChannels", 1, 1000)].concat(),
    )
}
