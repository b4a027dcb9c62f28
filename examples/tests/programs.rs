//! Runs each example as a user would, and checks what it prints.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command as Process, Stdio};

use pregel_runtime::prelude::*;
use serde_json::Value;

#[path = "../examples/refund/nodes.rs"]
mod nodes;

fn example(line: &str) -> Process {
    let (name, arguments) = line.split_once(' ').unwrap_or((line, ""));
    let mut cargo = Process::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--all-features", "--manifest-path", env!("CARGO_MANIFEST_PATH")]);
    // The examples run in other folders, from which a relative `CARGO_TARGET_DIR` would lead elsewhere.
    cargo.arg("--target-dir").arg(Path::new(env!("CARGO_TARGET_TMPDIR")).join(".."));
    cargo.args(["--example", name, "--"]).args(arguments.split_whitespace());
    cargo
}

/// What the example prints: to standard output if it succeeds, and to standard error if not.
fn run_in(folder: &Path, line: &str) -> Result<String, String> {
    let output = example(line).current_dir(folder).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

fn run(line: &str) -> String {
    run_in(Path::new("."), line).unwrap()
}

const QUESTION: &str = "Refund 2900 cents? The limit is 1000.\n";
const NOTICE: &str = "To customer17@example.com: your refund of 2900 cents is on its way.\n";

#[test]
fn a_refund_is_approved_in_a_second_process_and_notifies_once() {
    let folder = tempfile::tempdir().unwrap();
    let run = |line| run_in(folder.path(), line);
    assert_eq!(run("refund request 17").unwrap(), QUESTION);
    assert_eq!(run("refund approve 17").unwrap(), NOTICE);
    assert!(run("refund approve 17").unwrap_err().contains("an answer was given, but no question is pending"));

    assert_eq!(run("refund request 17").unwrap(), QUESTION);
    assert_eq!(run("refund decline 17").unwrap(), NOTICE.replace("on its way", "declined"));
}

#[test]
fn a_small_or_empty_refund_needs_no_approval_and_an_unknown_one_fails() {
    let folder = tempfile::tempdir().unwrap();
    let run = |line| run_in(folder.path(), line);
    assert_eq!(run("refund request 18").unwrap(), NOTICE.replace("17", "18").replace("2900", "400"));
    assert_eq!(run("refund request 19").unwrap(), NOTICE.replace("17", "19").replace("2900", "0"));
    assert!(run("refund request 20").unwrap_err().contains("node `find_items` failed: there is no order 20"));
}

#[test]
fn a_refund_that_paused_before_its_node_was_renamed_resumes() {
    use nodes::*;

    graph! {
        Refund {
            channels {
                #[input] order: u32, items: Vec<Item>, #[reduce(add)] total: u32,
                customer: String, past_refunds: u32, limit: u32, approved: bool,
            }
            nodes { find_items, assess, find_customer, find_history, find_limit, review = approve, notify }
            edges {
                START -> find_items -> each(assess in items);
                START -> find_customer -> find_history -> find_limit;
                [assess, find_limit] -> review -> notify;
            }
        }
    }

    let folder = tempfile::tempdir().unwrap();
    let old = Refund::new().saver(SqliteSaver::open(folder.path().join("refunds.db")).unwrap()).thread("17");
    assert!(old.invoke(RefundInput { order: 17 }).unwrap().is_paused());
    assert_eq!(old.get_state().unwrap().next, [RefundNode::Review]);
    assert_eq!(run_in(folder.path(), "refund approve 17").unwrap(), NOTICE);
}

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
fn research_streams_each_subgraphs_tokens_and_then_the_report() {
    let mut server = Server(example("research 0").stdout(Stdio::piped()).spawn().unwrap());
    let line = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let get = |path: &str| {
        let (mut socket, mut response) = (TcpStream::connect(&line["listening on ".len()..]).unwrap(), String::new());
        socket.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
        socket.read_to_string(&mut response).unwrap();
        response
    };

    let response = get("/research?question=tea+and+coffee");
    let events = response.lines().filter_map(|line| line.strip_prefix("data: "));
    let parts: Vec<Value> = events.map(|data| serde_json::from_str(data).unwrap()).collect();
    let mut said = std::collections::HashMap::<_, String>::new();
    for part in parts.iter().filter(|part| part["data"][0]["type"] == "AIMessageChunk") {
        *said.entry(part["ns"].as_array().unwrap()).or_default() += part["data"][0]["content"].as_str().unwrap();
    }
    let mut said: Vec<_> = said.iter().map(|(namespace, text)| (namespace.len(), text.as_str())).collect();
    said.sort_unstable();
    let [coffee, tea] = ["I read that coffee grows on hills.", "I read that tea grows on hills."];
    let report = format!("Report: {tea} {coffee}");
    assert_eq!(said, [(0, report.as_str()), (2, coffee), (2, tea)]);
    assert_eq!(parts.last().unwrap()["data"]["write"]["report"], report);

    assert!(get("/research").starts_with("HTTP/1.0 400"));
}

#[test]
fn the_calculator_calls_both_tools() {
    let conversation = r#"user: What is (3 + 4) * 6?
assistant: add({"a":3,"b":4})
tool add: 7
assistant: multiply({"a":7,"b":6})
tool multiply: 42
assistant: It is 42.
3 model calls
"#;
    assert_eq!(run("calculator"), conversation);
}

#[test]
fn an_approval_is_listed_until_it_is_given() {
    let folder = tempfile::tempdir().unwrap();
    let run = |line| run_in(folder.path(), line).unwrap();
    assert!(run("approval request order-7 120").starts_with("Refund $120 for order-7?"));
    assert_eq!(run("approval pending"), "Refund $120 for order-7?\n");
    assert_eq!(run("approval approve order-7"), "Refunded $120 for order-7.\n");
    assert_eq!(run("approval pending"), "");
}

#[test]
fn the_small_examples_end_with_their_results() {
    let endings = [
        ("doubler", "foofoo"),
        ("weather", "answer: It is 18 °C and sunny. The harbour bridge has reopened."),
        ("router_loop", "revision 3: The old harbour bridge reopens (30 characters)"),
        ("map_reduce", "documents: 0, words: 0, repeated: {}"),
        ("subgraph", "A superstep runs its tasks at once. A superstep ends by applying writes."),
        ("async_graph", "south is cheapest"),
    ];
    for (name, ending) in endings {
        let printed = run(name);
        assert!(printed.trim_end().ends_with(ending), "{name}: {printed}");
    }
}
