//! Checks that both database savers must pass, most of them with a second process.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use pregel_runtime::checkpoint::{
    self, Claim, Commit, Query, Record, RecordKind, Saver, SaverError, ThreadFilter, ThreadStatus,
};
use serde_json::json;

/// Set in a child process, to the path or URL of its database.
const LOCATION: &str = "PREGEL_TEST_CHILD_DATABASE";

/// Longer than a lease.
const LONG: Duration = Duration::from_secs(6);

fn open(location: &str) -> Box<dyn Saver> {
    match location.split_once("://") {
        #[cfg(feature = "postgres")]
        Some(_) => Box::new(checkpoint::PostgresSaver::connect(location).unwrap()),
        #[cfg(feature = "sqlite")]
        None => Box::new(checkpoint::SqliteSaver::open(location).unwrap()),
        #[allow(unreachable_patterns, reason = "reached when only one of the features is on")]
        _ => panic!("no saver for {location}"),
    }
}

/// A commit of one record of `size` bytes, after `head`.
pub fn step(token: u64, head: u64, size: usize) -> Commit {
    let record = Record { seq: head + 1, namespace: String::new(), kind: RecordKind::Note, body: vec![7; size].into() };
    Commit { token, expected_head: head, head: head + 1, records: vec![record], ..Commit::default() }
}

pub fn seqs(saver: &dyn Saver, thread: &str) -> Vec<u64> {
    saver.read(thread, &Query::ALL).unwrap().iter().map(|record| record.seq).collect()
}

pub fn status(saver: &dyn Saver, thread: &str) -> ThreadStatus {
    saver.thread(thread).unwrap().unwrap().status
}

/// The calling test, run again in another process, where it obeys one command a line.
pub struct Peer {
    child: Child,
    replies: Lines<BufReader<ChildStdout>>,
}

/// A test that starts a [`Peer`] calls this first. In the peer it does not return.
pub fn serve_if_peer() {
    let Ok(location) = std::env::var(LOCATION) else { return };
    let (mut saver, mut claim) = (None, Claim { token: 0, head: 0, previous: None });
    for line in std::io::stdin().lines() {
        let saver = saver.get_or_insert_with(|| open(&location));
        let result = match line.unwrap().split_once(' ').unwrap() {
            ("claim", thread) => saver.claim(thread, true).map(|new| claim = new),
            ("commit", thread) => saver.commit(thread, step(claim.token, claim.head, 50_000)).map(|()| claim.head += 1),
            ("read", thread) => saver.read(thread, &Query::ALL).map(|log| assert_eq!(log.len() as u64, claim.head)),
            other => panic!("unknown command {other:?}"),
        };
        println!("reply: {result:?}");
    }
    std::process::exit(0);
}

impl Peer {
    pub fn start(location: &str) -> Self {
        Self::start_after("true", location)
    }

    /// Runs `setup` in the shell that becomes the peer.
    pub fn start_after(setup: &str, location: &str) -> Self {
        let mut command = Command::new("bash");
        command.args(["-c", &format!("{setup}; exec \"$0\" \"$@\"")]).arg(std::env::current_exe().unwrap());
        command.args([std::thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"]);
        let mut child = command.env(LOCATION, location).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Peer { replies: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    fn send(&mut self, command: &str) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{command}").unwrap();
    }

    fn reply(&mut self) -> String {
        self.replies.find_map(|line| Some(line.unwrap().split_once("reply: ")?.1.to_owned())).expect("the peer died")
    }

    pub fn ask(&mut self, command: &str) -> String {
        self.send(command);
        self.reply()
    }

    fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("bash").args(["-c", &kill]).status().unwrap().success());
    }
}

/// `kill -9`.
impl Drop for Peer {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

pub fn a_claim_lasts_while_its_process_lives_and_lapses_when_killed(location: &str) {
    let (saver, mut peer) = (open(location), Peer::start(location));
    assert_eq!([peer.ask("claim t"), peer.ask("commit t")], ["Ok(())"; 2]);
    let start = Instant::now();
    // Rivals who ask without pause must not crowd out the renewals.
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while start.elapsed() < LONG {
                    assert!(matches!(saver.claim("t", true), Err(SaverError::Busy)));
                }
            });
        }
    });
    drop(peer);
    std::thread::sleep(Duration::from_secs(5));
    let listed = |status| saver.threads(&ThreadFilter::new().status(status)).unwrap().len();
    assert_eq!((listed(ThreadStatus::Crashed), listed(ThreadStatus::Running)), (1, 0));
    let claim = saver.claim("t", false).unwrap();
    assert_eq!((claim.head, claim.previous, seqs(&*saver, "t")), (1, Some(ThreadStatus::Crashed), vec![1]));
}

pub fn a_frozen_owner_goes_on_unless_its_thread_was_taken(location: &str) {
    let (saver, mut taken, mut left) = (open(location), Peer::start(location), Peer::start(location));
    assert_eq!([taken.ask("claim taken"), left.ask("claim left")], ["Ok(())"; 2]);
    // Right after the claims, before a renewal: a process that froze in one would keep SQLite's write lock.
    for peer in [&taken, &left] {
        peer.signal("STOP");
    }
    std::thread::sleep(LONG);
    let claim = saver.claim("taken", false).unwrap();
    for peer in [&taken, &left] {
        peer.signal("CONT");
    }
    assert_eq!([taken.ask("commit taken"), left.ask("commit left")], ["Err(ClaimLost)", "Ok(())"]);
    assert_eq!(status(&*saver, "left"), ThreadStatus::Running);
    saver.commit("taken", step(claim.token, 0, 1)).unwrap();
    assert_eq!(seqs(&*saver, "taken"), [1]);
}

/// The first round is also a race to create the tables.
pub fn one_of_several_processes_wins_each_thread(location: &str, rounds: usize) {
    let mut peers: Vec<_> = (0..6).map(|_| Peer::start(location)).collect();
    for round in 0..rounds {
        peers.iter_mut().for_each(|peer| peer.send(&format!("claim {round}")));
        let mut replies: Vec<_> = peers.iter_mut().map(Peer::reply).collect();
        replies.retain(|reply| reply != "Err(Busy)");
        assert_eq!(replies, ["Ok(())"]);
    }
}

pub fn abandoning_or_dropping_frees_a_thread_at_once(location: &str) {
    let saver = open(location);
    let mut claim = saver.claim("t", true).unwrap();
    for _ in 0..20 {
        saver.abandon("t", claim.token);
        claim = saver.claim("t", false).unwrap();
        assert_eq!(claim.previous, Some(ThreadStatus::Crashed));
    }
    drop(saver);
    assert_eq!(open(location).claim("t", false).unwrap().previous, Some(ThreadStatus::Crashed));
}

pub fn metadata_too_deep_to_read_back_is_refused(location: &str) {
    let saver = open(location);
    let deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
    let commit =
        Commit { metadata: [("deep".into(), deep)].into(), ..step(saver.claim("t", true).unwrap().token, 0, 1) };
    let error = saver.commit("t", commit).unwrap_err().to_string();
    assert!(error.contains("metadata cannot be stored"), "{error}");
    assert_eq!((saver.threads(&ThreadFilter::new()).unwrap().len(), seqs(&*saver, "t")), (1, vec![]));
}

/// The caller has made 100,000 threads with ids of six digits: every 1,000th is paused and the rest are done.
pub fn lists_among_100_000_threads(saver: &dyn Saver) {
    let ids = |filter| saver.threads(&filter).unwrap().into_iter().map(|info| info.id).collect::<Vec<_>>();
    let paused = ThreadFilter::new().status(ThreadStatus::Paused);
    assert_eq!(ids(paused.clone()), (1..=100).map(|n| format!("{n:03}000")).collect::<Vec<_>>());
    assert_eq!(ids(paused.status(ThreadStatus::Done).after("049998").limit(3)), ["049999", "050000", "050001"]);
    assert_eq!(ids(ThreadFilter::new().after("097000")).len(), 3000);
}
