//! Real processes on one database: races, `kill -9`, a full disk and a lost connection.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use pregel_runtime::Error;
use pregel_runtime::prelude::*;

use crate::graphs::*;
use crate::rig::*;

/// Set in a peer, to the path or URL of its database.
const DATABASE: &str = "PREGEL_TEST_PEER_DATABASE";

fn connect(database: &str) -> Rig {
    #[cfg(feature = "postgres")]
    if database.contains("://") {
        return Rig::on(Arc::new(PostgresSaver::connect(database).unwrap()));
    }
    Rig::on(Arc::new(SqliteSaver::open(database).unwrap()))
}

/// A test that starts a [`Peer`] calls this first. In the peer it obeys one order a line, and does not return.
fn serve_if_peer() {
    let Ok(database) = std::env::var(DATABASE) else { return };
    let rig = connect(&database);
    println!("reply: ready");
    for order in std::io::stdin().lines() {
        let result = match order.unwrap().split(' ').collect::<Vec<_>>()[..] {
            ["answer", thread, answer] => open!(rig, Asking).thread(thread).invoke(Command::resume(answer)).map(drop),
            ["add", bytes] => {
                let log = Some(vec!["x".repeat(bytes.parse().unwrap())]);
                open!(rig, Line).invoke(LineInput { log }).map(drop)
            }
            ["hang"] => {
                rig.probe.once("c", || {
                    println!("reply: hanging");
                    loop {
                        std::thread::park();
                    }
                });
                open!(rig, Line).invoke(LineInput::default()).map(drop)
            }
            ref other => panic!("unknown order {other:?}"),
        };
        println!(
            "reply: ran [{}]: {}",
            rig.probe.ran(),
            result.map_or_else(|error| error.to_string(), |()| "ok".into())
        );
    }
    std::process::exit(0);
}

/// The calling test, run again in another process. Dropping it is `kill -9`.
struct Peer {
    child: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

impl Peer {
    /// Runs `setup` in the shell that becomes the peer.
    fn start(database: &str, setup: &str) -> Self {
        let mut command = std::process::Command::new("bash");
        command.args(["-c", &format!("{setup}\nexec \"$0\" \"$@\"")]).arg(std::env::current_exe().unwrap());
        command.args([std::thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"]);
        let mut child = command.env(DATABASE, database).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut peer = Peer { replies: BufReader::new(child.stdout.take().unwrap()).lines(), child };
        assert_eq!(peer.reply(), "ready");
        peer
    }

    fn order(&mut self, order: &str) -> &mut Self {
        self.child.stdin.as_ref().unwrap().write_all(format!("{order}\n").as_bytes()).unwrap();
        self
    }

    fn reply(&mut self) -> String {
        self.replies.find_map(|line| Some(line.unwrap().split_once("reply: ")?.1.to_owned())).expect("the peer died")
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

fn one_of_two_answers_runs(database: &str) {
    let rig = connect(database);
    let mut peers = ["approve", "reject"].map(|answer| (answer, Peer::start(database, "")));
    let mut overlaps = 0;
    for round in 0..100 {
        let graph = open!(rig, Asking).thread(round.to_string());
        run!(rig, graph);
        peers.reverse();
        for (answer, peer) in &mut peers {
            peer.order(&format!("answer {round} {answer}"));
        }
        let mut replies = peers.each_mut().map(|(answer, peer)| (peer.reply(), *answer));
        replies.sort();
        let [(lost, _), (won, answer)] = replies;
        assert_eq!(won, "ran [c q]: ok");
        let overlapped = lost.contains("owned by another run");
        assert!(lost.starts_with("ran []: ") && (overlapped || lost.contains("no question is pending")), "{lost}");
        assert_eq!(log(&graph.get_state().unwrap().values), format!("a q={answer} c"));
        overlaps += usize::from(overlapped);
    }
    println!("the loser met a running thread in {overlaps} rounds");
}

fn a_killed_run_resumes(database: &str) {
    let (rig, mut peer) = (connect(database), Peer::start(database, ""));
    let graph = open!(rig, Line);
    assert_eq!(peer.order("hang").reply(), "hanging");
    // Longer than a lease.
    let start = Instant::now();
    while start.elapsed() < Duration::from_secs(5) {
        assert_fails!(graph.invoke(Command::proceed()), Error::ThreadBusy { .. });
        std::thread::sleep(Duration::from_millis(100));
    }
    drop(peer);
    std::thread::sleep(Duration::from_secs(5));
    let state = graph.get_state().unwrap();
    assert_eq!((state.status, state.next), (Some(ThreadStatus::Crashed), vec![LineNode::C]));
    assert_eq!((&*run!(rig, graph, Command::proceed()).done(), &*rig.probe.ran()), ("a b c", "c"));
}

fn on_sqlite(test: impl FnOnce(&str)) {
    serve_if_peer();
    let folder = tempfile::tempdir().unwrap();
    test(folder.path().join("threads.db").to_str().unwrap());
}

#[test]
fn of_two_processes_that_answer_at_once_exactly_one_runs_any_node() {
    on_sqlite(one_of_two_answers_runs);
}

#[test]
fn a_long_node_keeps_its_claim_and_its_thread_resumes_five_seconds_after_a_kill() {
    on_sqlite(a_killed_run_resumes);
}

#[test]
fn a_full_disk_fails_the_call_and_loses_nothing() {
    on_sqlite(|database| {
        // With the signal ignored, a write past the limit of 1 MiB fails as on a full disk.
        let mut peer = Peer::start(database, "trap '' XFSZ; ulimit -f 1024");
        assert_eq!(peer.order("add 1").reply(), "ran [a b c]: ok");
        let reply = peer.order("add 2000000").reply();
        assert!(reply.starts_with("ran []: the saver failed") && reply.contains("full"), "{reply}");
        drop(peer);
        let rig = connect(database);
        assert_eq!(log(&open!(rig, Line).get_state().unwrap().values), "x a b c");
    });
}

#[cfg(feature = "postgres")]
mod postgres {
    use super::*;
    use crate::bad_input;

    fn psql(url: &str, sql: &str) -> String {
        let output = std::process::Command::new("psql").args(["-XAtq", "-d", url, "-c", sql]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Gives the test a schema of its own, whose name its connections have too.
    fn on_postgres(name: &str, test: impl FnOnce(&str)) {
        serve_if_peer();
        let server = std::env::var("PREGEL_POSTGRES_URL").expect("run .ci/postgres");
        let schema = format!("durable_{name}_{}", std::process::id());
        psql(&server, &format!("CREATE SCHEMA {schema}"));
        let separator = if server.contains('?') { '&' } else { '?' };
        test(&format!("{server}{separator}options=-csearch_path%3D{schema}&application_name={schema}"));
        psql(&server, &format!("DROP SCHEMA {schema} CASCADE"));
    }

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn of_two_processes_that_answer_at_once_exactly_one_runs_any_node() {
        on_postgres("race", one_of_two_answers_runs);
    }

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn a_long_node_keeps_its_claim_and_its_thread_resumes_five_seconds_after_a_kill() {
        on_postgres("kill", a_killed_run_resumes);
    }

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn a_run_whose_connections_are_cut_goes_on() {
        on_postgres("cut", |url| {
            let (rig, url) = (connect(url), url.to_owned());
            rig.probe.once("b", move || {
                let ours = "application_name = current_setting('application_name') AND pid <> pg_backend_pid()";
                let cut =
                    psql(&url, &format!("SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE {ours}"));
                assert_ne!(cut, "0");
                Ok(())
            });
            let graph = open!(rig, Line);
            assert_eq!((&*run!(rig, graph).done(), history(&graph).len()), ("a b c", 5));
        });
    }

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn any_text_is_safe_and_values_come_back_exactly() {
        on_postgres("text", |url| {
            let rig = connect(url);
            bad_input::any_text_is_safe(&rig);
            bad_input::values_are_exact(&rig);
        });
    }

    #[test]
    #[ignore = "needs PostgreSQL"]
    fn history_holds_the_states_that_the_runs_had() {
        on_postgres("model", |url| crate::model::check(&connect(url), 0));
    }
}
