//! Runs whose tasks are spread over processes. This is the engine's side; `pregel-temporal` is a scheduler for it.
//!
//! A run goes in rounds. [`advance`](Remote::advance) applies the step that has ended, plans the next and gives a
//! ticket for each task. [`run_task`](Remote::run_task) runs one, in any process that has the graph and the saver.
//! Values stay in the saver, and every call is safe to repeat, so a scheduler needs only to deliver each at least once.
//!
//! ```
//! use pregel_runtime::prelude::*;
//! use pregel_runtime::remote::Next;
//!
//! # #[node(subscribe = "a", write = "b")]
//! # fn double(a: &str) -> String { a.repeat(2) }
//! # graph! { Doubler { channels { #[input] a: String, #[output] b: String } nodes { double } } }
//! # #[tokio::main] async fn main() -> Result<(), pregel_runtime::Error> {
//! let graph = Doubler::new().saver(MemorySaver::new());
//! let (client, worker) = (graph.thread("first").remote()?, graph.remote()?);
//!
//! let mut round = client.begin(DoublerInput { a: "foo".into() }).await?;
//! while let Next::Tasks(next, tickets) = worker.advance(&round).await? {
//!     for ticket in tickets.iter() {
//!         worker.run_task(&next, &ticket, &RunControl::new()).await?;
//!     }
//!     round = next;
//! }
//! assert_eq!(client.output(&round).await?.finished()?.b, "foofoo");
//! # Ok(()) }
//! ```

use std::fmt;
use std::sync::Arc;

use super::{Graph, GraphOutput, Start};
use crate::checkpoint::SaverError;
pub use crate::checkpoint::lane::LEASE;
pub use crate::checkpoint::round::{End, Next, Round, Ticket, Tickets};
use crate::driver::remote::{self, Party, Steps};
use crate::engine::view::Shape;
use crate::error::Error;
use crate::event::Part;
use crate::task::{Program, RunControl};
use crate::wiring::Kind;

/// A graph as a party to remote runs. Its clones share the steps that it has loaded, so a worker keeps one.
///
/// A run takes its thread, checkpoint, recursion limit, step timeout, breakpoints and metadata from the handle that
/// begins it. The context, store, cache and other limits are those of the handle that runs each task. Its durability is
/// always `sync`.
pub struct Remote<G> {
    graph: Graph<G>,
    party: Party,
    steps: Arc<Steps>,
}

impl<G> Graph<G> {
    /// This graph, for runs whose tasks are spread over processes.
    ///
    /// # Errors
    /// If it has no saver, or if it or a subgraph has an untracked channel.
    pub fn remote(&self) -> Result<Remote<G>, Error> {
        if let Some((graph, channel)) = untracked(self.program) {
            let reason = format!(
                "channel `{channel}` is untracked, so its value cannot reach another process; \
                 store it, or move it to the run context"
            );
            return Err(Error::Invalid { graph, reason });
        }
        let saver = self.options.saver.clone().ok_or(Error::NoSaver)?;
        let party = Party { options: self.options.clone(), saver, program: self.program };
        Ok(Remote { graph: self.clone(), party, steps: Arc::default() })
    }
}

/// An untracked channel at any depth, with its graph.
fn untracked(program: &Program) -> Option<(&'static str, &'static str)> {
    let wiring = program.layout.wiring;
    let own = wiring.channels.iter().find(|channel| matches!(channel.kind, Kind::Untracked));
    let mut children = (0..wiring.nodes.len()).filter_map(|node| program.child(node));
    own.map(|channel| (wiring.name, channel.name)).or_else(|| children.find_map(untracked))
}

/// Whether the call that gave this error is worth repeating. If not, [`stop`](Remote::stop) the run.
pub fn is_passing(error: &Error) -> bool {
    matches!(error, Error::Cancelled | Error::Drained | Error::Cache(_) | Error::Saver(SaverError::Backend(_)))
}

impl<G: Shape> Remote<G> {
    /// The graph's name.
    pub fn name(&self) -> &'static str {
        self.graph.wiring().name
    }

    /// Claims the handle's thread and stores an input or a command. It runs none of the graph's functions, and the round
    /// that it gives has no tasks. Once it has been polled, dropping it does not take the run back.
    ///
    /// # Errors
    /// Those with which `invoke` refuses a call. The thread is then as it was.
    pub async fn begin(&self, start: impl Start<G>) -> Result<Round, Error> {
        let request = self.graph.request(start)?;
        self.party.unblocked(move |party| remote::begin(party, request)).await
    }

    /// Ends a round. It hands out again the tasks that have not ended, or else applies the step and plans the next.
    /// The routers of `START` run here. For a round that has ended, it gives the same answer as before.
    ///
    /// # Errors
    /// If the saver fails, the thread does not fit this graph, or another run has taken the thread. Nothing is stored.
    pub async fn advance(&self, round: &Round) -> Result<Next, Error> {
        self.steps.forget(round);
        remote::advance(&self.party, round).await
    }

    /// Runs one task with its policies, routers, durable tasks and subgraph, and stores how it ended. A failure or a
    /// question is such an end, which the next [`advance`](Self::advance) reports.
    ///
    /// It goes on from what an earlier attempt stored, and runs nothing if the task or its round has ended. Of two
    /// attempts at once, the one that stores something first shuts the other out.
    ///
    /// # Errors
    /// As for `advance`, and if `control` cancels it or another attempt shuts it out.
    pub async fn run_task(&self, round: &Round, ticket: &Ticket, control: &RunControl) -> Result<(), Error> {
        remote::run_task(&self.party, &self.steps, (round, ticket), control).await
    }

    /// Makes the run's claim last for another [`LEASE`], as each round and task does when it starts. Once the claim has
    /// lapsed, the thread shows as crashed and another run may take it. Until one does, this run can go on.
    ///
    /// # Errors
    /// If the run has ended or lost the thread.
    pub async fn renew(&self, round: &Round) -> Result<(), Error> {
        let round = round.clone();
        self.party.unblocked(move |party| remote::renew(party, &round)).await?;
        Ok(())
    }

    /// Ends the run that has this round among its own, and gives the thread up. Tasks in flight can store nothing more.
    /// It gives `end`, or how the run had ended already. The graph need not fit the thread.
    pub async fn stop(&self, round: &Round, end: End) -> Result<End, Error> {
        let round = round.clone();
        self.party.unblocked(move |party| remote::stop(party, &round, end)).await
    }

    /// The updates and questions of a round's tasks, and what came after it. Nothing while it is under way.
    ///
    /// # Errors
    /// If the round will never end because the run lost its thread, or if it has been pruned.
    pub async fn follow(&self, round: &Round) -> Result<Option<(Vec<Part<G>>, Next)>, Error> {
        let round = round.clone();
        let followed = self.party.unblocked(move |party| remote::follow(party, &round)).await?;
        Ok(followed.map(|(parts, next)| (parts.into_iter().map(Part::into_typed).collect(), next)))
    }

    /// How the run that has this round among its own ended. Nothing while it goes on.
    ///
    /// # Errors
    /// If it will never end because it lost its thread, or if its first step has been pruned.
    pub async fn end(&self, round: &Round) -> Result<Option<End>, Error> {
        let round = round.clone();
        Ok(self.party.unblocked(move |party| remote::end(party, &round)).await?.map(|(_, end)| end))
    }

    /// What `invoke` would have given for the run that has this round among its own.
    ///
    /// # Errors
    /// If the run failed, was cancelled or has not ended.
    pub async fn output(&self, round: &Round) -> Result<GraphOutput<G>, Error> {
        let round = round.clone();
        self.party.unblocked(move |party| remote::output(party, &round)).await.map(GraphOutput::new)
    }

    /// The first round of the latest remote run on the handle's thread.
    pub async fn last_run(&self) -> Result<Option<Round>, Error> {
        self.party.unblocked(remote::last_run).await
    }
}

impl<G> Clone for Remote<G> {
    fn clone(&self) -> Self {
        Remote { graph: self.graph.clone(), party: self.party.clone(), steps: self.steps.clone() }
    }
}

impl<G> fmt::Debug for Remote<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Remote").field(&self.graph).finish()
    }
}
