//! Processes that are killed or frozen while they own threads.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read};
use std::process::{ChildStdout, Stdio};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use pregel_runtime::Error;
use pregel_runtime::checkpoint::{Query, Saver, SaverError};
use pregel_runtime::prelude::*;
use serde::{Deserialize, Serialize};

use crate::relay::{Driver, Expected, Mark, Race, Witness, first_step_back};
use crate::rig::{DURABILITIES, Owned, again, eventually, rng, role, runtime, size};

/// A database, and the start of the ids of one child's threads in it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Site {
    pub address: String,
    pub prefix: String,
}

type Connect = fn(&str) -> Arc<dyn Saver>;

fn sqlite(path: &str) -> Arc<dyn Saver> {
    Arc::new(SqliteSaver::open(path).unwrap())
}

fn files(folder: &tempfile::TempDir) -> impl Fn(usize) -> Site {
    |case| Site { address: folder.path().join(case.to_string()).display().to_string(), prefix: String::new() }
}

/// What a child tells its parent about one of its threads.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum News {
    Mark(Mark),
    Held,
    Finished,
    ClaimLost,
    Failed(String),
}

fn tell(thread: usize, news: &News) {
    // One write, which a kill cannot split.
    print!("{}", serde_json::to_string(&(thread, news)).unwrap() + "\n");
}

struct Worker {
    process: Owned,
    output: BufReader<ChildStdout>,
}

impl Worker {
    fn start(mut command: std::process::Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Worker { output: BufReader::new(child.stdout.take().unwrap()), process: Owned(child) }
    }

    /// Sends a signal to this child, and to nothing else.
    fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.0.id());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    fn is_stopped(&self) -> bool {
        let tasks = std::fs::read_dir(format!("/proc/{}/task", self.process.0.id())).unwrap();
        let mut states = tasks.flatten().flat_map(|task| std::fs::read_to_string(task.path().join("stat")));
        states.all(|stat| stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('T')))
    }
}

impl Iterator for Worker {
    type Item = (usize, News);

    fn next(&mut self) -> Option<Self::Item> {
        // The other lines are the test harness's.
        self.output.by_ref().lines().map(Result::unwrap).find_map(|line| serde_json::from_str(&line).ok())
    }
}

const ROUNDS: u32 = 10;

fn id(site: &Site, thread: usize) -> String {
    format!("{} {thread}", site.prefix)
}

fn race(saver: &Arc<dyn Saver>, site: &Site, thread: usize) -> Race {
    Race::new(saver.clone(), &id(site, thread), DURABILITIES[thread % 3], ROUNDS, false)
}

/// The child's part: finishes `threads` threads side by side, and then waits for the end. If it `holds`, each stops
/// at one node until the parent closes its input.
fn serve(connect: Connect, role: &str, threads: usize, holds: bool) -> ! {
    static RELEASED: OnceLock<()> = OnceLock::new();
    let (site, uses_tokio): (Site, bool) = serde_json::from_str(role).unwrap();
    let saver = connect(&site.address);
    let run = |thread: usize| {
        let witness = Witness(Arc::new(move |mark| {
            let is_held = holds && mark.tick == 22;
            tell(thread, &if is_held { News::Held } else { News::Mark(mark) });
            if is_held {
                RELEASED.wait();
            }
        }));
        let race = Race::witnessed(witness, saver.clone(), &id(&site, thread), DURABILITIES[thread % 3], ROUNDS, false);
        eventually("the last owner's claim lapses", || race.status() != Some(ThreadStatus::Running));
        let runtime = runtime();
        let news = match race.finish(if uses_tokio { Driver::InvokeAsync(&runtime) } else { Driver::Invoke }) {
            Ok(_) => News::Finished,
            Err(Error::Saver(SaverError::ClaimLost)) => News::ClaimLost,
            Err(error) => News::Failed(error.to_string()),
        };
        tell(thread, &news);
    };
    std::thread::scope(|scope| {
        let run = &run;
        for thread in 0..threads {
            // A thread that panics takes the process with it, so the parent does not wait for its news.
            scope.spawn(move || {
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(thread)))
                    .unwrap_or_else(|_| std::process::exit(1));
            });
        }
        std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
        RELEASED.get_or_init(|| ());
    });
    std::process::exit(0)
}

fn child(site: &Site, uses_tokio: bool) -> std::process::Command {
    again(&serde_json::to_string(&(site, uses_tokio)).unwrap(), None)
}

/// What the kills came to.
#[derive(Debug, Default)]
struct Tally {
    kills: usize,
    /// By durability: the threads that a kill found running, and the most side effects and steps that one repeated.
    hit: [usize; 3],
    most_effects: [usize; 3],
    most_steps: [usize; 3],
}

/// The side effects of each process that worked on one thread.
type Lives = Vec<Vec<Mark>>;

impl Tally {
    fn note_repeats(&mut self, thread: usize, lives: &Lives) {
        for (life, marks) in lives.iter().enumerate().skip(1) {
            assert_eq!(marks.iter().collect::<BTreeSet<_>>().len(), marks.len(), "a task ran twice with no crash");
            let repeats = Vec::from_iter(marks.iter().filter(|mark| lives[life - 1].contains(mark)));
            // Only each subgraph's steps have checkpoints of their own.
            let step = |mark: &Mark| match &*mark.lane {
                "west" | "east" => mark.clone(),
                _ => Mark { tick: mark.tick, lane: String::new(), step: 0 },
            };
            let steps = repeats.iter().map(|mark| step(mark)).collect::<BTreeSet<_>>().len();
            self.most_effects[thread] = self.most_effects[thread].max(repeats.len());
            self.most_steps[thread] = self.most_steps[thread].max(steps);
        }
    }
}

/// Each site's threads, one in each durability, are killed while they run and again while they recover.
pub fn survives_kills(connect: Connect, site: impl Fn(usize) -> Site) {
    if let Some(role) = role() {
        serve(connect, &role, 3, false);
    }
    let (expected, mut rng, mut tally) = (Expected::of(ROUNDS), rng(), Tally::default());
    let mut cases = Vec::from_iter((0..size(6, 250)).map(|case| (site(case), <[Lives; 3]>::default())));
    // One round of kills ends before the next begins, so the waits for lapsing claims overlap.
    for _ in 0..2 {
        for (site, lives) in &mut cases {
            let left =
                lives.iter().map(|lives| expected.marks.len() - lives.first().map_or(0, Vec::len)).sum::<usize>();
            let (mut worker, mut heard, mut ended) = (Worker::start(child(site, rng.bool())), Vec::new(), 0);
            let instant = rng.usize(..=left * 3 / 4);
            while heard.len() <= instant && ended < 3 {
                heard.push(worker.next().expect("the child died by itself"));
                ended += usize::from(!matches!(heard[heard.len() - 1].1, News::Mark(_)));
            }
            std::thread::sleep(Duration::from_micros(rng.u64(..2000)));
            worker.process.0.kill().unwrap();
            heard.extend(&mut worker);
            drop(worker);
            tally.kills += 1;

            lives.iter_mut().for_each(|lives| lives.push(Vec::new()));
            let saver = connect(&site.address);
            for (thread, news) in heard {
                match news {
                    News::Mark(mark) => lives[thread].last_mut().unwrap().push(mark),
                    News::Finished => assert_eq!(race(&saver, site, thread).status(), Some(ThreadStatus::Done)),
                    other => panic!("{other:?}"),
                }
            }
            for thread in 0..3 {
                let race = race(&saver, site, thread);
                let was_running = matches!(race.status(), Some(ThreadStatus::Running | ThreadStatus::Crashed));
                tally.hit[thread] += usize::from(was_running);
                expected.check_status(&race.graph, &id(site, thread));
            }
        }
    }
    for (case, (site, lives)) in cases.into_iter().enumerate() {
        let saver = connect(&site.address);
        for (thread, mut lives) in lives.into_iter().enumerate() {
            let (race, durability, before) = (race(&saver, &site, thread), DURABILITIES[thread], lives.concat());
            eventually("the claim lapses", || race.status() != Some(ThreadStatus::Running));
            race.marks.lock().unwrap().clone_from(&before);
            expected.check_recovery(&race, Driver::Invoke, durability, &format!("case {case}, {durability:?}"));
            lives.push(race.marks.lock().unwrap().split_off(before.len()));
            tally.note_repeats(thread, &lives);
        }
    }
    println!("{tally:?}");
    assert!(tally.hit.iter().sum::<usize>() > 0, "no kill found a thread running");
    assert!(tally.most_steps[1] <= 64);
}

#[test]
fn threads_in_sqlite_resume_to_the_same_result_after_kills_at_random_instants() {
    let folder = role().is_none().then(|| tempfile::tempdir().unwrap());
    survives_kills(sqlite, |case| files(folder.as_ref().unwrap())(case));
}

#[test]
fn the_check_for_repeats_sees_a_step_back() {
    let marks = Vec::from_iter(Expected::of(2).marks);
    assert_eq!(first_step_back(&marks), None);
    assert_eq!(first_step_back(&[&marks[..], &marks[marks.len() - 1..]].concat()), None);
    let subgraph = marks.iter().position(|mark| mark.lane == "east").unwrap();
    assert_eq!(first_step_back(&[&marks[..subgraph + 2], &marks[subgraph..]].concat()), Some(&marks[subgraph]));
    assert_eq!(first_step_back(&[&marks[..], &marks[..1]].concat()), Some(&marks[0]));
}

/// An owner is frozen past its claims. Three of its threads are taken over, and three are left alone.
pub fn survives_a_freeze(connect: Connect, site: impl FnOnce() -> Site) {
    if let Some(role) = role() {
        serve(connect, &role, 6, true);
    }
    let (site, expected) = (site(), Expected::of(ROUNDS));
    let (saver, mut worker) = (connect(&site.address), Worker::start(child(&site, false)));
    assert_eq!(worker.by_ref().filter(|(_, news)| !matches!(news, News::Mark(_))).take(6).count(), 6);

    // A process that is frozen inside a write holds its lock, so the freeze is tried again until one goes through.
    std::thread::scope(|scope| {
        loop {
            worker.signal("STOP");
            eventually("the child has stopped", || worker.is_stopped());
            let (written, was_written) = std::sync::mpsc::channel();
            let probe = race(&saver, &site, 6).graph;
            scope.spawn(move || written.send(probe.label_thread().is_ok()));
            if was_written.recv_timeout(Duration::from_secs(3)) == Ok(true) {
                return;
            }
            worker.signal("CONT");
            let _ = was_written.recv();
        }
    });

    let races = Vec::from_iter((0..6).map(|thread| race(&saver, &site, thread)));
    eventually("the claims lapse", || races.iter().all(|race| race.status() == Some(ThreadStatus::Crashed)));
    let stored = |thread| saver.read(&id(&site, thread), &Query::ALL).unwrap();
    for race in &races[..3] {
        assert_eq!(race.finish(Driver::Invoke).unwrap(), expected.output);
    }
    let taken_over = [0, 1, 2].map(stored);

    worker.signal("CONT");
    drop(worker.process.0.stdin.take());
    let mut ends = Vec::from_iter(worker.filter(|(_, news)| !matches!(news, News::Mark(_))));
    ends.sort_by_key(|(thread, _)| *thread);
    let end = |thread| (thread, if thread < 3 { News::ClaimLost } else { News::Finished });
    assert_eq!(ends, Vec::from_iter((0..6).map(end)));
    assert!([0, 1, 2].map(stored) == taken_over, "the stale owner changed a thread");
    for race in &races {
        assert_eq!(race.status(), Some(ThreadStatus::Done));
        expected.check_status(&race.graph, "after the freeze");
    }
}

#[test]
fn an_owner_that_wakes_after_its_claim_in_sqlite_was_taken_changes_nothing() {
    let folder = role().is_none().then(|| tempfile::tempdir().unwrap());
    survives_a_freeze(sqlite, || files(folder.as_ref().unwrap())(0));
}
