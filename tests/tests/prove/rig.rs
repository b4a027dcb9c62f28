//! Sizes, seeds, waits, and processes of the tests' own.

use std::io::{Read, Seek};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use pregel_runtime::prelude::*;

pub const DURABILITIES: [Durability; 3] = [Durability::Sync, Durability::Async, Durability::Exit];

/// Long enough for anything short on a loaded machine. Only a test that fails waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub fn size<T>(quick: T, long: T) -> T {
    if std::env::var("PROVE").is_ok_and(|value| value == "long") { long } else { quick }
}

pub fn rng() -> fastrand::Rng {
    fastrand::Rng::with_seed(std::env::var("PROVE_SEED").map_or(7, |seed| seed.parse().expect("a number")))
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let (deadline, mut pause) = (Instant::now() + PATIENCE, Duration::from_micros(100));
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(pause);
        pause = Duration::from_millis(50).min(pause * 2);
    }
}

pub fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap()
}

/// A number from the kernel's account of this process, such as `Threads`, or `VmRSS` in KiB.
pub fn usage(key: &str) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':')).unwrap();
    line.split_whitespace().next().unwrap().parse().unwrap()
}

const ROLE: &str = "PROVE_ROLE";

/// What this process was started for, if a test started it.
pub fn role() -> Option<String> {
    std::env::var(ROLE).ok()
}

/// Starts the current test again in a new process, whose heap and stacks may take `mebibytes` if that is given.
pub fn again(role: &str, mebibytes: Option<usize>) -> Command {
    let cap = mebibytes.map(|mebibytes| format!("ulimit -d {} && ", mebibytes << 10)).unwrap_or_default();
    let mut command = Command::new("sh");
    command.args(["-c", &format!(r#"{cap}exec "$@""#), "sh"]).arg(std::env::current_exe().unwrap());
    command.args([std::thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture", "--quiet"]);
    command.env(ROLE, role).env_remove("RUST_MIN_STACK");
    command
}

/// A child that is killed when this is dropped.
pub struct Owned(pub Child);

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Runs a test in a process of its own. It fails if it hangs, aborts, passes the memory cap or leaves a thread behind.
pub fn alone(mebibytes: Option<usize>, test: impl FnOnce()) {
    if role().is_some() {
        let threads = usage("Threads");
        test();
        return eventually("every thread has ended", || usage("Threads") <= threads);
    }
    let mut log = tempfile::tempfile().unwrap();
    let mut command = again("alone", mebibytes);
    let mut child = Owned(command.stdout(log.try_clone().unwrap()).stderr(log.try_clone().unwrap()).spawn().unwrap());
    let deadline = Instant::now() + PATIENCE * size(2, 60);
    while child.0.try_wait().unwrap().is_none() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(20));
    }
    let (status, mut output) = (child.0.try_wait().unwrap(), String::new());
    log.rewind().and_then(|()| log.read_to_string(&mut output)).unwrap();
    print!("{output}");
    assert!(status.expect("the test hangs").success() && output.contains("1 passed"), "it ended with {status:?}");
}
