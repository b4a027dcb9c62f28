//! A plain scheduler, and a context that counts and holds up nodes.

use std::sync::{Arc, Mutex};

use pregel_runtime::Shape;
use pregel_runtime::prelude::*;
use pregel_runtime::remote::{End, Next, Remote, Round, Tickets};
use tokio::sync::Semaphore;

#[derive(Clone)]
pub struct Desk {
    seen: Arc<Mutex<Vec<String>>>,
    /// A node that comes to the gate says so, and waits to be let through.
    came: Arc<Semaphore>,
    gate: Arc<Semaphore>,
}

impl Desk {
    pub fn open() -> Self {
        let desk = Self::shut();
        desk.let_through();
        desk
    }

    pub fn shut() -> Self {
        Desk { seen: Arc::default(), came: Semaphore::new(0).into(), gate: Semaphore::new(0).into() }
    }

    pub fn see(&self, what: impl Into<String>) {
        self.seen.lock().unwrap().push(what.into());
    }

    pub fn seen(&self) -> Vec<String> {
        self.seen.lock().unwrap().clone()
    }

    pub async fn pass(&self) {
        self.came.add_permits(1);
        drop(self.gate.acquire().await);
    }

    pub async fn until_one_waits(&self) {
        self.came.acquire().await.unwrap().forget();
    }

    pub fn let_through(&self) {
        self.gate.close();
    }
}

pub async fn handed<G: Shape>(remote: &Remote<G>, round: &Round) -> (Round, Tickets) {
    match remote.advance(round).await.unwrap() {
        Next::Tasks(round, tickets) => (round, tickets),
        Next::End(end) => panic!("the run ended: {end:?}"),
    }
}

/// The last round, and how the run ended.
pub async fn finish<G: Shape>(remote: &Remote<G>, mut round: Round) -> (Round, End) {
    loop {
        match remote.advance(&round).await.unwrap() {
            Next::End(end) => return (round, end),
            Next::Tasks(next, tickets) => {
                for ticket in tickets.iter() {
                    remote.run_task(&next, &ticket, &RunControl::new()).await.unwrap();
                }
                round = next;
            }
        }
    }
}
