//! The one workflow, for every graph: advance, run the round's tasks, and again.
//!
//! Temporal replays this code from a run's history. It must give the same commands in the same order each time, so it
//! uses no clock, no tokio and no combinator that wakes itself, and a change to that order needs `ctx.patched`.

use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use pregel_runtime::remote::{End, Next, Round, Ticket, Tickets};
use serde::{Deserialize, Serialize};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, ApplicationFailure, LocalActivityOptions,
    TimerOptions, WorkflowCancellationToken, WorkflowContext, WorkflowResult, WorkflowTermination,
};

use crate::activities::Graphs;
use crate::settings::{FOREVER, RENEWAL, Settings};

/// A wait of days could fill the history with renewals, so they end at this length. A running task makes its own.
const RENEW_BELOW_EVENTS: u32 = 30_000;

/// Where a run stands: the input of its workflow, and of each continuation.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Position {
    settings: Settings,
    round: Round,
    /// The tasks of `round`. The first round has none.
    tickets: Option<Tickets>,
    /// How many of them have been handed out. All of those have finished by the time the workflow continues as new.
    taken: usize,
}

impl Position {
    pub(crate) fn first(settings: Settings, round: Round) -> Self {
        Position { settings, round, tickets: None, taken: 0 }
    }

    fn width(&self) -> usize {
        self.tickets.as_ref().map_or(0, Tickets::len)
    }

    fn take(&mut self) -> Option<Ticket> {
        let ticket = self.tickets.as_ref()?.get(self.taken)?;
        self.taken += 1;
        Some(ticket)
    }
}

#[workflow]
#[derive(Default)]
pub(crate) struct Supersteps;

#[workflow_methods]
impl Supersteps {
    /// The outcome is for Temporal's own tools. Clients read theirs from the saver.
    #[run(name = "pregel.run")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>, at: Position) -> WorkflowResult<End> {
        let mut driver = Driver::new(ctx, at);
        let end = match driver.drive().await {
            Ok(end) => end,
            Err(Halt::HistoryFull) => match ctx.continue_as_new(driver.at, Default::default())? {},
            Err(Halt::Stop(end)) => driver.stop(end).await,
        };
        match end {
            End::Cancelled => Err(WorkflowTermination::cancelled()),
            End::Failed { message, .. } => Err(ApplicationFailure::non_retryable(message).into()),
            end => Ok(end),
        }
    }
}

/// Why a workflow leaves off before its graph has ended. No activity is pending by then.
enum Halt {
    HistoryFull,
    Stop(End),
}

/// An activity that has been scheduled. It fails with the end that the run should be given.
type Pending<'a, T> = LocalBoxFuture<'a, Result<T, End>>;

struct Driver<'a> {
    ctx: &'a WorkflowContext<Supersteps>,
    at: Position,
    /// Cancels the pending activities: with the workflow, or when one of them has failed.
    work: WorkflowCancellationToken,
    /// Fires when the claim is to be renewed. It runs across steps, so that a quick one pays for no timer.
    renewal: Option<LocalBoxFuture<'a, ()>>,
    /// Whether an activity has finished. Without that, continuing as new would get nowhere.
    progressed: bool,
}

impl<'a> Driver<'a> {
    fn new(ctx: &'a WorkflowContext<Supersteps>, at: Position) -> Self {
        let work = ctx.cancellation_token().child_token();
        let mut driver = Driver { ctx, at, work, renewal: None, progressed: false };
        driver.set_renewal();
        driver
    }

    async fn drive(&mut self) -> Result<End, Halt> {
        loop {
            if self.at.width() > 1 {
                self.spread().await?;
            }
            self.may_go_on()?;
            let round = self.at.round.clone();
            let next = match self.at.take() {
                Some(ticket) => self.schedule(Graphs::step, (round, ticket.clone()), Some(&ticket)),
                None => self.schedule(Graphs::advance, round, None),
            };
            match self.first_of(&mut vec![next]).await.map_err(Halt::Stop)? {
                Next::End(end) => return Ok(end),
                Next::Tasks(round, tickets) => {
                    (self.at.round, self.at.tickets, self.at.taken) = (round, Some(tickets), 0);
                }
            }
        }
    }

    /// Runs the round's tasks, a window of them at a time, until none is left or the workflow may not go on.
    async fn spread(&mut self) -> Result<(), Halt> {
        let (mut pending, mut failure) = (Vec::new(), None);
        loop {
            while pending.len() < self.at.settings.window
                && self.may_go_on().is_ok()
                && let Some(ticket) = self.at.take()
            {
                pending.push(self.schedule(Graphs::task, (self.at.round.clone(), ticket.clone()), Some(&ticket)));
            }
            if pending.is_empty() {
                return failure.map_or(Ok(()), |end| Err(Halt::Stop(end)));
            }
            if let Err(end) = self.first_of(&mut pending).await {
                failure.get_or_insert(end);
                self.work.cancel();
            }
        }
    }

    fn may_go_on(&self) -> Result<(), Halt> {
        // Temporal's suggestion also covers the history's size in bytes, and any lower limit that a server is given.
        let full = self.ctx.continue_as_new_suggested() || self.ctx.history_length() >= self.at.settings.history_events;
        if self.work.is_cancelled() {
            Err(Halt::Stop(End::Cancelled))
        } else if full && self.progressed {
            Err(Halt::HistoryFull)
        } else {
            Ok(())
        }
    }

    /// Temporal's timeouts and retries are for lost workers and passing faults alone. A node's own are the engine's.
    fn schedule<A>(&self, activity: A, input: A::Input, ticket: Option<&Ticket>) -> Pending<'a, A::Output>
    where
        A: temporalio_common::ActivityDefinition + 'static,
    {
        let (settings, node) = (&self.at.settings, ticket.map(|ticket| ticket.node().to_owned()));
        let options = ActivityOptions::with_start_to_close_timeout(FOREVER)
            .heartbeat_timeout(settings.heartbeat_timeout)
            .retry_policy(self.retries())
            .maybe_task_queue(node.as_ref().and_then(|node| settings.routes.get(node)))
            .maybe_summary(node.clone())
            .cancellation_token(self.work.clone())
            .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
            // An eager activity stays on the workflow's worker. That is quicker, but a step's tasks should spread.
            .do_not_eagerly_execute(node.is_some() && self.at.width() > 1)
            .build();
        let (ctx, graph, attempts) = (self.ctx, self.at.round.graph().to_owned(), settings.attempts);
        let scheduled = self.ctx.execute_activity(activity, input, options);
        async move {
            scheduled.await.map_err(|error| match ctx.cancellation_token().is_cancelled() {
                true => End::Cancelled,
                false => given_up(&graph, node, attempts, &error),
            })
        }
        .boxed_local()
    }

    fn retries(&self) -> RetryPolicy {
        let policy = RetryPolicy::builder().initial_interval(Duration::from_secs(1)).backoff_coefficient(2.0);
        policy.maximum_interval(Duration::from_secs(60)).maximum_attempts(self.at.settings.attempts).build()
    }

    /// Takes the first activity to finish out of `pending`. Meanwhile it keeps the thread claimed, which nothing else
    /// does while tasks wait for a free worker.
    async fn first_of<T>(&mut self, pending: &mut Vec<Pending<'a, T>>) -> Result<T, End> {
        loop {
            let finished = poll_fn(|cx| {
                for index in 0..pending.len() {
                    if let Poll::Ready(result) = pending[index].poll_unpin(cx) {
                        drop(pending.remove(index));
                        return Poll::Ready(Some(result));
                    }
                }
                self.renewal.as_mut().map_or(Poll::Pending, |timer| timer.poll_unpin(cx).map(|()| None))
            });
            if let Some(result) = finished.await {
                self.progressed = true;
                return result;
            }
            // One short attempt fits in one workflow task, so no other event comes between. If it fails, the next
            // renewal comes in time, and the run's other activities report a fault that lasts.
            let options = local(Duration::from_secs(5), RetryPolicy::builder().maximum_attempts(1).build());
            let _ = self.ctx.execute_local_activity(Graphs::renew, self.at.round.clone(), options).await;
            self.set_renewal();
        }
    }

    fn set_renewal(&mut self) {
        self.renewal = (self.ctx.history_length() < RENEW_BELOW_EVENTS).then(|| {
            let options = TimerOptions::builder(RENEWAL).cancellation_token(WorkflowCancellationToken::new());
            self.ctx.timer(options.build()).map(drop).boxed_local()
        });
    }

    /// If even this fails, the workflow closes with the reason for stopping, and a client or the lease does the rest.
    async fn stop(&self, end: End) -> End {
        let (input, options) = ((self.at.round.clone(), end.clone()), local(Duration::from_secs(60), self.retries()));
        self.ctx.execute_local_activity(Graphs::stop, input, options).await.unwrap_or(end)
    }
}

/// For bookkeeping that runs none of the user's code. As a local activity it needs no slot, so busy workers cannot
/// hold it up, and it goes on after the workflow is cancelled.
fn local(timeout: Duration, retries: RetryPolicy) -> LocalActivityOptions {
    let options = LocalActivityOptions::builder().start_to_close_timeout(timeout).retry_policy(retries);
    options.cancellation_token(WorkflowCancellationToken::new()).build()
}

/// The end of a run one of whose activities Temporal will not try again.
fn given_up(graph: &str, node: Option<String>, attempts: u32, error: &ActivityExecutionError) -> End {
    use temporalio_sdk::RetryState::MaximumAttemptsReached;

    let what = node.as_ref().map_or("the next step could not be planned".to_owned(), |node| {
        format!("a task of node `{node}` could not be run")
    });
    let tries = match error {
        ActivityExecutionError::Failed(failed) if failed.retry_state() == MaximumAttemptsReached => {
            format!(" in {attempts} attempt(s)")
        }
        _ => String::new(),
    };
    let why = match (error.as_timeout(), error.cause()) {
        (Some(_), _) => "its worker died or stopped heartbeating".to_owned(),
        (None, Some(cause)) => cause.failure().message.clone(),
        (None, None) => error.to_string(),
    };
    End::Failed { node, message: format!("graph `{graph}`: {what}{tries}: {why}") }
}
