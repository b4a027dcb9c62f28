//! The graphs that the tests serve.

use std::sync::Arc;

use pregel_runtime::prelude::*;
use tokio::sync::Semaphore;

#[node(subscribe = "a", write = "b")]
fn double(a: &str) -> String {
    a.repeat(2)
}

graph! {
    /// Doubles a string.
    pub Doubler { channels { #[input] a: String, #[output] b: String } nodes { double } }
}

#[node(write = "approved")]
fn ask(amount: u32, ctx: &Ctx) -> Result<bool, Interrupted> {
    ctx.interrupt(format!("Pay {amount}?"))
}

#[node(write = "paid")]
fn pay(amount: u32, approved: bool) -> Result<u32, &'static str> {
    if amount == 13 { Err("unlucky") } else { Ok(if approved { amount } else { 0 }) }
}

graph! {
    pub Payment {
        channels { #[input] amount: u32, approved: bool, #[output] paid: u32 }
        nodes { ask, pay }
        edges { START -> ask -> pay -> END; }
    }
}

graph! {
    pub Order {
        channels { #[input] amount: u32, #[output] paid: u32 }
        nodes { payment: Payment }
        edges { START -> payment -> END; }
    }
}

/// Holds runs inside a node until the test lets them go.
#[derive(Clone)]
pub struct Gate {
    arrived: Arc<Semaphore>,
    opened: Arc<Semaphore>,
}

impl Gate {
    pub fn new() -> Self {
        Gate { arrived: Arc::new(Semaphore::new(0)), opened: Arc::new(Semaphore::new(0)) }
    }

    pub async fn arrival(&self) {
        crate::harness::soon(self.arrived.acquire()).await.unwrap().forget();
    }

    pub fn open(&self, runs: usize) {
        self.opened.add_permits(runs);
    }
}

#[node(write = "log")]
fn enter(name: &str) -> Vec<String> {
    vec![format!("{name} in")]
}

#[node(write = "log")]
async fn hold(name: &str, #[context] gate: &Gate) -> Vec<String> {
    gate.arrived.add_permits(1);
    gate.opened.acquire().await.unwrap().forget();
    vec![format!("{name} held")]
}

#[node(write = "log")]
fn leave(name: &str) -> Vec<String> {
    vec![format!("{name} out")]
}

graph! {
    pub Gated {
        context: Gate,
        channels { #[input] name: String, #[output] #[reduce(append)] log: Vec<String> }
        nodes { enter, hold, leave }
        edges { START -> enter -> hold -> leave -> END; }
    }
}

#[node(subscribe = "count", write = "sent")]
async fn chatter(count: u32, ctx: &AsyncCtx) -> u32 {
    for number in 0..count {
        ctx.emit((number, "x".repeat(100))).await;
    }
    count
}

graph! { pub Chatter { channels { #[input] count: u32, #[output] sent: u32 } nodes { chatter } } }
