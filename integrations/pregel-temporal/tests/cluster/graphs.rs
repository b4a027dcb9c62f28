//! The graphs of the tests. Their nodes report to the probe, and those that are held wait for its event `open`.

use std::time::Duration;

use pregel_runtime::prelude::*;
use pregel_temporal::{Error, Worker};

use crate::support::{Probe, Program};

pub fn register(worker: Worker, program: Program, probe: &Probe, saver: &PostgresSaver) -> Result<Worker, Error> {
    macro_rules! with {
        ($($graph:ty),*) => { worker$(.graph(&<$graph>::with_context(probe.clone()).saver(saver.clone()))?)* };
    }
    Ok(match program {
        Program::Current => with!(Hailstone, Squares, Nested, Refund, Tally, Stamp, Mailer, Shaky, Sleeper, Bulk),
        Program::Changed => with!(changed::Tally),
    })
}

#[node(write = "n, path")]
fn collatz(n: u64, #[context] probe: &Probe) -> (u64, Vec<u64>) {
    probe.note("collatz");
    (if n.is_multiple_of(2) { n / 2 } else { 3 * n + 1 }, vec![n])
}

#[router(goto = "collatz, END")]
fn again(n: u64) -> Goto {
    if n > 1 { Goto::collatz } else { Goto::END }
}

graph! {
    /// A loop.
    pub Hailstone {
        context: Probe,
        channels { #[input] n: u64, #[output] #[reduce(append)] path: Vec<u64> }
        nodes { collatz }
        edges { START -> collatz -> route(again); }
    }
}

#[node(write = "squares")]
fn square(#[payload] n: u64, held: &[u64], #[context] probe: &Probe, ctx: &Ctx) -> Result<Vec<u64>, BoxError> {
    probe.note(&format!("square {n}"));
    if held.contains(&n) {
        probe.note("held");
        probe.hold("open", ctx)?;
    }
    Ok(vec![n * n])
}

#[node(write = "sum")]
fn add_up(squares: &[u64], #[context] probe: &Probe) -> u64 {
    probe.note("add_up");
    squares.iter().sum()
}

graph! {
    /// A map-reduce.
    pub Squares {
        context: Probe,
        channels {
            #[input] numbers: Vec<u64>,
            #[input] held: Vec<u64>,
            #[output] #[reduce(append)] squares: Vec<u64>,
            #[output] sum: u64,
        }
        nodes { #[was("old_square")] square, add_up }
        edges { START -> each(square in numbers) -> add_up; }
    }
}

/// The numbers below `width`, of which the last `held` are held.
pub fn numbers(width: u64, held: u64) -> SquaresInput {
    SquaresInput { numbers: (0..width).collect(), held: (width - held..width).collect() }
}

pub fn squares(width: u64) -> Vec<u64> {
    (0..width).map(|n| n * n).collect()
}

#[node(write = "paid")]
fn review(amount: u64, #[context] probe: &Probe, ctx: &Ctx) -> Result<u64, Interrupted> {
    probe.note("review");
    Ok(if ctx.interrupt(format!("Refund {amount}?"))? { amount } else { 0 })
}

#[node(write = "audited")]
fn audit(amount: u64, #[context] probe: &Probe) -> bool {
    probe.note("audit");
    amount < 1_000
}

graph! {
    /// A question, beside a task that asks none.
    pub Refund {
        context: Probe,
        channels { #[input] amount: u64, #[output] paid: u64, #[output] audited: bool }
        nodes { review, audit }
        edges { START -> [review, audit]; }
    }
}

graph! {
    /// Two subgraphs in turn, of which the second asks a question.
    pub Nested {
        context: Probe,
        channels {
            #[input] numbers: Vec<u64>,
            #[input] held: Vec<u64>,
            #[output] sum: u64,
            #[reduce(append)] squares: Vec<u64>,
            #[output] paid: u64,
            audited: bool,
        }
        nodes { compute: Squares, refund: Refund(amount = sum) }
        edges { START -> compute -> refund; }
    }
}

#[node(write = "total")]
fn count(amount: u64) -> u64 {
    amount
}

graph! {
    /// Adds up its inputs across runs.
    pub Tally {
        context: Probe,
        channels { #[input] amount: u64, #[output] #[reduce(add)] total: u64 }
        nodes { count }
        edges { START -> count; }
    }
}

mod changed {
    use super::*;

    #[node(write = "sum")]
    fn count(amount: u64) -> u64 {
        amount
    }

    graph! {
        pub Tally {
            context: Probe,
            channels { #[input] amount: u64, #[output] #[reduce(add)] sum: u64 }
            nodes { count }
            edges { START -> count; }
        }
    }
}

/// Its first attempt takes no notice of cancellation.
#[node(write = "pids")]
fn stamp(#[context] probe: &Probe) -> Result<Vec<u32>, BoxError> {
    if probe.note("stamp") == 1 {
        probe.hold("open", &Ctx::detached())?;
    }
    Ok(vec![std::process::id()])
}

#[node]
fn linger(#[context] probe: &Probe, ctx: &Ctx) -> Result<(), BoxError> {
    probe.note("linger");
    probe.hold("leave", ctx)
}

graph! {
    /// Shows which process's attempt was committed.
    pub Stamp {
        context: Probe,
        channels { #[output] #[reduce(append)] pids: Vec<u32> }
        nodes { stamp, linger }
        edges { START -> stamp -> linger; }
    }
}

#[task]
fn send_mail(to: &str, #[context] probe: &Probe) -> String {
    format!("mail {} to {to}", probe.note("send_mail"))
}

#[node(write = "receipt")]
fn notify(to: &str, #[context] probe: &Probe, ctx: &Ctx) -> Result<String, BoxError> {
    let receipt = send_mail::call(ctx, to).wait()?;
    probe.note("held");
    probe.hold("open", ctx)?;
    let reply: String = ctx.interrupt(&receipt)?;
    Ok(format!("{receipt}: {reply}"))
}

graph! {
    /// A durable task, then a hold, then a question.
    pub Mailer {
        context: Probe,
        channels { #[input] to: String, #[output] receipt: String }
        nodes { notify }
        edges { START -> notify; }
    }
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub enum Fault {
    FailsTimes(usize),
    FailsAtLength(usize),
    Fatal,
    Panics,
    KillsItsWorker,
}

#[node(write = "calls")]
fn shaky(fault: &Fault, #[context] probe: &Probe) -> Result<usize, BoxError> {
    let calls = probe.note("shaky");
    match *fault {
        Fault::FailsTimes(times) if calls > times => Ok(calls),
        Fault::FailsTimes(_) => Err(format!("call {calls} failed").into()),
        Fault::FailsAtLength(characters) => Err("€".repeat(characters).into()),
        Fault::Fatal => Err(Fatal::new("no such account").into()),
        Fault::Panics => std::panic::resume_unwind(Box::new("a panic that the test expects")),
        Fault::KillsItsWorker => std::process::exit(70),
    }
}

graph! {
    /// Goes wrong as it is told, under a retry policy.
    pub Shaky {
        context: Probe,
        channels { #[input] fault: Fault, #[output] calls: usize }
        nodes { #[retry(Retry::attempts(3).delay(Duration::from_millis(1)))] shaky }
        edges { START -> shaky; }
    }
}

struct NotesDrop<'a>(&'a Probe);

impl Drop for NotesDrop<'_> {
    fn drop(&mut self) {
        self.0.note("dropped");
    }
}

#[node]
async fn sleep(#[context] probe: &Probe) {
    let _drop = NotesDrop(probe);
    probe.note("sleep");
    std::future::pending().await
}

#[router(goto = "unbounded, bounded")]
fn choose(timed: bool) -> Goto {
    if timed { Goto::bounded } else { Goto::unbounded }
}

graph! {
    /// An async node that never returns, with or without a timeout.
    pub Sleeper {
        context: Probe,
        channels { #[input] timed: bool }
        nodes {
            unbounded = sleep,
            #[timeout(Duration::from_secs(3))]
            #[retry(Retry::attempts(2).delay(Duration::from_millis(1)))]
            bounded = sleep,
        }
        edges { START -> route(choose); }
    }
}

#[node(send = "shout: String")]
fn halve(text: &str) -> Vec<Goto> {
    let (front, back) = text.split_at(text.len() / 2);
    vec![Goto::shout(front.into()), Goto::shout(back.into())]
}

#[node(write = "halves")]
fn shout(#[payload] half: &str) -> Vec<String> {
    vec![half.to_uppercase()]
}

#[node(write = "loud")]
fn join(halves: &[String]) -> String {
    halves.concat()
}

graph! {
    /// Passes its input through Sends, a reducer and a plain channel.
    pub Bulk {
        context: Probe,
        channels { #[input] text: String, #[reduce(append)] halves: Vec<String>, #[output] loud: String }
        nodes { halve, shout, join }
        edges { START -> halve -> each(shout) -> join; }
    }
}
