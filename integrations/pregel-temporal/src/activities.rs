//! The activities: each is a call to a graph's [`Remote`], made on a worker. All of them can be repeated.

use std::collections::BTreeMap;
use std::sync::Arc;

use pregel_runtime::remote::{self, End, Next, Remote, Round, Ticket};
use pregel_runtime::{Error, RunControl, Untyped};
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::settings::{HEARTBEAT, RENEWAL};

/// The most bytes of an error's text that Temporal is shown. A mismatch may quote a stored value of any size.
const MESSAGE_BYTES: usize = 16 << 10;

/// A worker's graphs, by name.
#[derive(Clone, Default)]
pub(crate) struct Graphs(pub(crate) BTreeMap<String, Remote<Untyped>>);

#[activities]
impl Graphs {
    /// Applies the tasks of a round and plans the next.
    #[activity(name = "pregel.advance")]
    pub(crate) async fn advance(self: Arc<Self>, ctx: ActivityContext, round: Round) -> Result<Next, ActivityError> {
        let remote = self.of(&ctx, &round)?;
        attend(&ctx, remote, &round, &RunControl::new(), remote.advance(&round)).await
    }

    /// Runs one of the tasks of a round.
    #[activity(name = "pregel.task")]
    pub(crate) async fn task(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: (Round, Ticket),
    ) -> Result<(), ActivityError> {
        let ((round, ticket), control) = (input, RunControl::new());
        let remote = self.of(&ctx, &round)?;
        attend(&ctx, remote, &round, &control, remote.run_task(&round, &ticket, &control)).await
    }

    /// Runs the only task of a round and advances, which halves the cost of a chain or a loop.
    #[activity(name = "pregel.step")]
    pub(crate) async fn step(
        self: Arc<Self>,
        ctx: ActivityContext,
        input: (Round, Ticket),
    ) -> Result<Next, ActivityError> {
        let ((round, ticket), control) = (input, RunControl::new());
        let remote = self.of(&ctx, &round)?;
        let work = async {
            remote.run_task(&round, &ticket, &control).await?;
            remote.advance(&round).await
        };
        attend(&ctx, remote, &round, &control, work).await
    }

    /// Keeps the thread claimed.
    #[activity(name = "pregel.renew")]
    pub(crate) async fn renew(self: Arc<Self>, ctx: ActivityContext, round: Round) -> Result<(), ActivityError> {
        self.of(&ctx, &round)?.renew(&round).await.map_err(failure)
    }

    /// Ends the run and releases its thread. Gives the end that is stored, which an earlier one may be.
    #[activity(name = "pregel.stop")]
    pub(crate) async fn stop(self: Arc<Self>, ctx: ActivityContext, input: (Round, End)) -> Result<End, ActivityError> {
        let (round, end) = input;
        let refusal = match self.of(&ctx, &round) {
            Ok(remote) => return remote.stop(&round, end).await.map_err(failure),
            Err(refusal) => refusal,
        };
        // Stopping needs only the saver, and another of this worker's graphs may have the same one.
        for remote in self.0.values() {
            if let Ok(end) = remote.stop(&round, end.clone()).await {
                return Ok(end);
            }
        }
        Err(refusal)
    }
}

impl Graphs {
    fn of(&self, ctx: &ActivityContext, round: &Round) -> Result<&Remote<Untyped>, ActivityError> {
        self.0.get(round.graph()).ok_or_else(|| {
            let known: Vec<_> = self.0.keys().map(|name| format!("`{name}`")).collect();
            let (queue, graph, known) = (&ctx.info().task_queue, round.graph(), known.join(", "));
            ActivityError::application(ApplicationFailure::non_retryable(format!(
                "a worker of task queue `{queue}` has no graph `{graph}`, only {known}; \
                 register it on every worker of that queue"
            )))
        })
    }
}

/// Awaits `work`, and meanwhile heartbeats, keeps the thread claimed and passes a cancellation on to `control`.
async fn attend<T>(
    ctx: &ActivityContext,
    remote: &Remote<Untyped>,
    round: &Round,
    control: &RunControl,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, ActivityError> {
    // These are tasks of their own, so that neither a slow poll of a node nor a slow database delays a heartbeat.
    // Dropping the set ends them.
    let mut beside = JoinSet::new();
    beside.spawn(heartbeat(ctx.clone()));
    beside.spawn(keep_claim(remote.clone(), round.clone()));

    let mut work = std::pin::pin!(work);
    let reason = tokio::select! {
        biased;
        result = &mut work => return result.map_err(failure),
        () = ctx.cancelled() => ActivityError::cancelled(),
        Some(Ok(error)) = beside.join_next() => failure(error),
    };
    // A blocking node cannot be dropped. The activity lasts until it returns, so the thread is not released under it.
    control.cancel();
    work.await.map_err(|_| reason)
}

async fn heartbeat(ctx: ActivityContext) -> Error {
    loop {
        sleep(HEARTBEAT).await;
        if let Err(error) = ctx.record_heartbeat(()).await {
            tracing::warn!(%error, "could not heartbeat");
        }
    }
}

/// Returns only if the claim is lost.
async fn keep_claim(remote: Remote<Untyped>, round: Round) -> Error {
    loop {
        sleep(RENEWAL).await;
        match remote.renew(&round).await {
            Ok(()) => {}
            Err(error) if remote::is_passing(&error) => tracing::warn!(%error, "could not renew a thread's claim"),
            Err(error) => return error,
        }
    }
}

/// A node's own failure never comes here: it is stored as the task's result, so Temporal does not retry it.
fn failure(error: Error) -> ActivityError {
    let mut message = error.to_string();
    message.truncate(message.floor_char_boundary(MESSAGE_BYTES));
    let failure = ApplicationFailure::builder(message).non_retryable(!remote::is_passing(&error));
    ActivityError::application(failure.build())
}
