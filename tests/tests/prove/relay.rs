//! The graph that gets disturbed, and what must hold of it afterwards.
//!
//! Each round has Sends, two subgraphs beside durable tasks, and a join. The first two rounds ask questions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use pregel_runtime::checkpoint::Saver;
use pregel_runtime::prelude::*;
use pregel_runtime::{Error, Graph, GraphOutput, Untyped};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::panics::{Place, Token, trip};
use crate::rig::eventually;

/// One side effect. It comes after all those of an earlier `tick`, and after the earlier `step`s of its `lane`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mark {
    pub tick: u32,
    pub lane: String,
    pub step: u32,
}

#[derive(Clone)]
pub struct Witness(pub Arc<dyn Fn(Mark) + Send + Sync>);

impl Witness {
    fn mark(&self, round: u32, phase: u32, lane: &str, step: u32) -> Vec<Token> {
        trip(Place::Node);
        self.0(Mark { tick: round * 10 + phase, lane: lane.to_owned(), step });
        vec![Token(format!("round {round}, phase {phase}: {lane} {step}"))]
    }
}

#[node(write = "jobs")]
fn open(round: u32, #[context] witness: &Witness) -> Vec<Token> {
    witness.mark(round, 0, "open", 0);
    (0..3).map(|job| Token(format!("job {job}"))).collect()
}

#[node(write = "log, digest")]
fn work(#[payload] job: &Token, round: u32, #[context] witness: &Witness) -> (Vec<Token>, Token) {
    (witness.mark(round, 1, &job.0, 0), job.clone())
}

#[node(write = "log, digest")]
async fn work_later(#[payload] job: &Token, round: u32, #[context] witness: &Witness) -> (Vec<Token>, Token) {
    tokio::task::yield_now().await;
    work(job, round, witness)
}

#[node(write = "log")]
fn fork(round: u32, #[context] witness: &Witness) -> Vec<Token> {
    witness.mark(round, 2, "fork", 0)
}

#[node(write = "log")]
fn first(round: u32, side: &Token, #[context] witness: &Witness) -> Vec<Token> {
    witness.mark(round, 3, &side.0, 0)
}

#[node(write = "log")]
async fn first_later(round: u32, side: &Token, #[context] witness: &Witness) -> Vec<Token> {
    tokio::task::yield_now().await;
    first(round, side, witness)
}

#[node(write = "log")]
fn second(round: u32, side: &Token, #[context] witness: &Witness, ctx: &Ctx) -> Result<Vec<Token>, Interrupted> {
    let answer = if round == 0 { Some(ctx.interrupt(side)?) } else { None };
    ctx.emit(round);
    Ok(witness.mark(round, 3, &side.0, 1).into_iter().chain(answer).collect())
}

#[task]
fn errand(round: u32, lane: String, step: u32, #[context] witness: &Witness) -> Vec<Token> {
    witness.mark(round, 3, &lane, step)
}

/// Two tasks side by side, and then one more.
#[node(write = "log")]
fn errands(round: u32, ctx: &Ctx) -> Result<Vec<Token>, Error> {
    let call = |lane: &str, step| errand::call(ctx, round, lane.to_owned(), step);
    let (near, far) = call("near", 0).and(call("far", 0)).wait()?;
    Ok([near, far, call("far", 1).wait()?].into_iter().flatten().collect())
}

#[node(write = "log")]
async fn errands_later(round: u32, ctx: &AsyncCtx) -> Result<Vec<Token>, Error> {
    let call = |lane: &str, step| errand::call(ctx, round, lane.to_owned(), step);
    let (near, far) = call("near", 0).and(call("far", 0)).await?;
    Ok([near, far, call("far", 1).await?].into_iter().flatten().collect())
}

#[node(write = "round, log")]
fn close(round: u32, #[context] witness: &Witness, ctx: &Ctx) -> Result<(u32, Vec<Token>), Interrupted> {
    let answer = if round == 1 { Some(ctx.interrupt("close")?) } else { None };
    Ok((round + 1, witness.mark(round, 4, "close", 0).into_iter().chain(answer).collect()))
}

#[router(goto = "open, END")]
fn again(round: u32, rounds: u32) -> Goto {
    trip(Place::Router);
    if round < rounds { Goto::open } else { Goto::END }
}

/// Shows a write that is lost, repeated or out of order.
fn digest(sum: &mut u64, job: Token) {
    trip(Place::Reducer);
    *sum = xxhash_rust::xxh3::xxh3_64_with_seed(job.0.as_bytes(), *sum);
}

macro_rules! relay {
    ($relay:ident, $leg:ident, $work:ident, $first:ident, $errands:ident) => {
        graph! {
            $leg {
                context: Witness,
                channels {
                    #[input] round: u32,
                    #[input] side: Token,
                    #[output] #[reduce(append)] log: Vec<Token>,
                }
                nodes { one = $first, second }
                edges { START -> one -> second -> END; }
            }
        }

        graph! {
            $relay {
                context: Witness,
                channels {
                    #[input] rounds: u32,
                    #[output] round: u32 = 0,
                    jobs: Vec<Token>,
                    west: Token = Token("west".into()),
                    east: Token = Token("east".into()),
                    #[output] #[reduce(append)] log: Vec<Token>,
                    #[output] #[reduce(digest, write = Token)] digest: u64,
                }
                nodes {
                    open, job = $work, fork, left: $leg(side = west), right: $leg(side = east), tasks = $errands, close
                }
                edges {
                    START -> open -> each(job in jobs) -> fork -> [left, right, tasks];
                    [left, right, tasks] -> close -> route(again);
                }
            }
        }
    };
}

relay!(Relay, Leg, work, first, errands);
relay!(AsyncRelay, AsyncLeg, work_later, first_later, errands_later);

/// Every mode, so that all that a stream copies is copied.
pub fn modes() -> StreamMode {
    use StreamMode as Mode;
    Mode::VALUES | Mode::UPDATES | Mode::CUSTOM | Mode::TASKS | Mode::CHECKPOINTS | Mode::SUBGRAPHS
}

#[derive(Clone, Copy, Debug)]
pub enum Driver<'a> {
    Invoke,
    Stream,
    InvokeAsync(&'a Runtime),
    StreamAsync(&'a Runtime),
}

pub type Outcome = Result<GraphOutput<Untyped>, Error>;

impl Driver<'_> {
    pub fn name(self) -> &'static str {
        match self {
            Self::Invoke => "invoke",
            Self::Stream => "stream",
            Self::InvokeAsync(_) => "invoke_async",
            Self::StreamAsync(_) => "stream_async",
        }
    }

    pub fn call(self, graph: &Graph<Untyped>, command: Command<Untyped>) -> Outcome {
        match self {
            Self::Invoke => graph.invoke(command),
            Self::Stream => graph.stream(command, modes()).output(),
            Self::InvokeAsync(runtime) => runtime.block_on(graph.invoke_async(command)),
            Self::StreamAsync(runtime) => runtime.block_on(graph.stream_async(command, modes()).output()),
        }
    }
}

/// One thread of the graph, with the side effects that it has had.
pub struct Race {
    pub graph: Graph<Untyped>,
    pub rounds: u32,
    pub marks: Arc<Mutex<Vec<Mark>>>,
}

impl Race {
    /// `awaits` chooses the graph that has async nodes.
    pub fn new(saver: Arc<dyn Saver>, thread: &str, durability: Durability, rounds: u32, awaits: bool) -> Self {
        let marks = Arc::<Mutex<Vec<Mark>>>::default();
        let seen = marks.clone();
        let witness = Witness(Arc::new(move |mark| seen.lock().unwrap().push(mark)));
        Race { marks, ..Self::witnessed(witness, saver, thread, durability, rounds, awaits) }
    }

    pub fn witnessed(
        witness: Witness,
        saver: Arc<dyn Saver>,
        thread: &str,
        durability: Durability,
        rounds: u32,
        awaits: bool,
    ) -> Self {
        let graph = match awaits {
            true => AsyncRelay::with_context(witness).untyped(),
            false => Relay::with_context(witness).untyped(),
        };
        Race { graph: graph.shared_saver(saver).thread(thread).durability(durability), rounds, marks: Arc::default() }
    }

    /// Takes the thread from wherever it is to its end, as a recovery job would, and gives its output.
    pub fn finish_by(
        &self,
        mut call: impl FnMut(&Graph<Untyped>, Command<Untyped>) -> Outcome,
    ) -> Result<Value, Error> {
        let mut output = match call(&self.graph, Command::proceed()) {
            Err(Error::UnknownThread { .. }) => {
                call(&self.graph, Command::input(self.graph.parse_input(&json!({ "rounds": self.rounds }))?))
            }
            output => output,
        }?;
        for _ in 0..8 {
            if !output.is_paused() {
                return Ok(serde_json::to_value(&output.value).unwrap());
            }
            let answers = output.interrupts.iter().fold(Command::proceed(), |command, question| {
                command.and_answer(question.id, format!("yes to {}", question.value))
            });
            output = call(&self.graph, answers)?;
        }
        Err(Error::Paused { graph: "Relay", questions: output.interrupts.len() })
    }

    pub fn finish(&self, driver: Driver<'_>) -> Result<Value, Error> {
        self.finish_by(|graph, command| driver.call(graph, command))
    }

    pub fn status(&self) -> Option<ThreadStatus> {
        self.graph.thread_info().unwrap().map(|thread| thread.status)
    }

    /// Checks that nothing but the test holds the run's context any more.
    pub fn end(self) {
        drop(self.graph);
        eventually("the run's context is dropped", || Arc::strong_count(&self.marks) == 1);
    }
}

/// What an undisturbed run gives and does.
pub struct Expected {
    pub output: Value,
    pub marks: BTreeSet<Mark>,
}

impl Expected {
    pub fn of(rounds: u32) -> Self {
        let race = Race::new(Arc::new(MemorySaver::new()), "undisturbed", Durability::Sync, rounds, false);
        let output = race.finish(Driver::Invoke).unwrap();
        let marks = race.marks.lock().unwrap().clone();
        assert_eq!((output["round"].as_u64(), marks.len()), (Some(rounds.into()), 13 * rounds as usize));
        Expected { output, marks: marks.into_iter().collect() }
    }

    /// The status may say done only if the stored state is the final one.
    #[track_caller]
    pub fn check_status(&self, graph: &Graph<Untyped>, case: &str) {
        match graph.get_state() {
            Ok(state) if state.status == Some(ThreadStatus::Done) => {
                assert!(state.next.is_empty(), "{case}: done, with tasks left");
                assert_eq!(serde_json::to_value(&state.values).unwrap()["log"], self.output["log"], "{case}: done");
            }
            Ok(_) => {}
            Err(Error::UnknownThread { .. }) => {}
            Err(error) => panic!("{case}: the state cannot be read: {error}"),
        }
    }

    /// Resumes a thread that was disturbed, and checks all that is promised of it.
    #[track_caller]
    pub fn check_recovery(&self, race: &Race, driver: Driver<'_>, durability: Durability, case: &str) {
        self.check_status(&race.graph, case);
        let output = race.finish(driver).unwrap_or_else(|error| panic!("{case}: it does not resume: {error}"));
        assert_eq!(output, self.output, "{case}");
        assert_eq!(race.status(), Some(ThreadStatus::Done), "{case}");
        self.check_status(&race.graph, case);
        let marks = race.marks.lock().unwrap();
        assert_eq!(marks.iter().cloned().collect::<BTreeSet<_>>(), self.marks, "{case}");
        if durability == Durability::Sync {
            assert_eq!(first_step_back(&marks), None, "{case}: a task that was no longer in flight ran again");
        }
    }

    #[track_caller]
    pub fn check_nothing_repeated(&self, race: &Race, case: &str) {
        assert_eq!(race.marks.lock().unwrap().len(), self.marks.len(), "{case}: tasks ran twice");
    }
}

/// The first side effect that comes after one which depends on it.
pub fn first_step_back(marks: &[Mark]) -> Option<&Mark> {
    let (mut tick, mut lanes) = (0, BTreeMap::new());
    marks.iter().find(|mark| {
        let step = lanes.insert((mark.tick, &mark.lane), mark.step).unwrap_or(0);
        mark.tick < std::mem::replace(&mut tick, mark.tick) || mark.step < step
    })
}
