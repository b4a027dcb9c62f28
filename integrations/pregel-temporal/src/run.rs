//! A run as its clients see it. Temporal says when it has ended, and the saver says how.

use std::fmt;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use pregel_runtime::checkpoint::ThreadStatus;
use pregel_runtime::remote::{End, Next, Remote, Round};
use pregel_runtime::{Graph, GraphOutput, Part, Shape, Start};
use temporalio_client::errors::{WorkflowGetResultError, WorkflowInteractionError};
use temporalio_client::{Client, UntypedWorkflow, WorkflowHandle, WorkflowStartOptions};
use tokio::time::sleep;

use crate::Error;
use crate::settings::Settings;
use crate::workflow::{Position, Supersteps};

/// The shortest and longest waits between two looks at the saver.
const POLLS: (Duration, Duration) = (Duration::from_millis(10), Duration::from_millis(500));

/// Every activity's input has the thread's id, as JSON, and a whole window of them must fit in one message of 4 MB.
const THREAD_ID_BYTES: usize = 2_000;

/// A run on Temporal, from [`start`](crate::Temporal::start) or [`attach`](crate::Temporal::attach). It goes on
/// whether or not anyone holds this, and any number of clients can.
///
/// ```no_run
/// # use pregel_runtime::prelude::*;
/// # #[node(subscribe = "a", write = "b")]
/// # fn double(a: &str) -> String { a.repeat(2) }
/// # graph! { Doubler { channels { #[input] a: String, #[output] b: String } nodes { double } } }
/// use futures::TryStreamExt;
///
/// # async fn example(run: pregel_temporal::Run<DoublerState>) -> Result<(), BoxError> {
/// let mut updates = run.updates();
/// while let Some(part) = updates.try_next().await? {
///     if let Part::Update { node: DoublerNode::Double, update, .. } = part {
///         println!("{:?}", update.b);
///     }
/// }
/// let output = run.output().await?.finished()?;
/// # Ok(()) }
/// ```
pub struct Run<G: Shape> {
    client: Client,
    thread: Graph<G>,
    remote: Remote<G>,
    first: Round,
}

impl<G: Shape> Run<G> {
    pub(crate) async fn launch(
        client: Client,
        queue: String,
        settings: Settings,
        thread: Graph<G>,
        start: impl Start<G>,
    ) -> Result<Self, Error> {
        let remote = thread.remote()?;
        let run = Run { first: remote.begin(start).await?, client, thread, remote };
        let Err(error) = run.start_workflow(queue, settings).await else { return Ok(run) };
        // If the workflow did start and only the reply was lost, it finds the run ended.
        if let Err(error) = run.remote.stop(&run.first, failed(&error)).await {
            tracing::warn!(%error, "could not release the thread of a run that did not start");
        }
        Err(error)
    }

    async fn start_workflow(&self, queue: String, settings: Settings) -> Result<(), Error> {
        let bytes = serde_json::json!(self.first.thread()).to_string().len() - r#""""#.len();
        if bytes > THREAD_ID_BYTES {
            let reason = format!("the thread's id takes {bytes} bytes, and on Temporal it may take {THREAD_ID_BYTES}");
            return Err(Error::Invalid(reason));
        }
        let options =
            WorkflowStartOptions::new(queue, self.workflow_id()).task_timeout(settings.task_timeout()).build();
        let started =
            self.client.start_workflow(Supersteps::run, Position::first(settings, self.first.clone()), options);
        started.await.map(drop).map_err(Error::temporal("start the run's workflow"))
    }

    pub(crate) async fn latest(client: &Client, thread: &Graph<G>) -> Result<Option<Self>, Error> {
        let remote = thread.remote()?;
        Ok(remote.last_run().await?.map(|first| Run { client: client.clone(), thread: thread.clone(), remote, first }))
    }

    /// The id under which Temporal's own tools show the run.
    pub fn workflow_id(&self) -> String {
        format!("pregel-{}-{}", self.first.graph(), self.first.run())
    }

    /// Waits until the run has finished or paused, and gives what a local `invoke` would.
    ///
    /// # Errors
    /// [`Error::Failed`] or [`Error::Cancelled`] if the run ended so. Any other error is this client's: the run may
    /// still be under way, and the call can be repeated.
    pub async fn output(&self) -> Result<GraphOutput<G>, Error> {
        verdict(self.ended().await?)?;
        Ok(self.remote.output(&self.first).await?)
    }

    /// The run's updates from its start, as typed [`Part::Update`]s, each step's once it is stored. A pause is a
    /// [`Part::Interrupted`], and a failure or cancellation is the error that [`output`](Self::output) gives.
    ///
    /// They are read from the saver as the stream is polled, so a slow reader neither holds the run up nor misses any.
    pub fn updates(&self) -> BoxStream<'static, Result<Part<G>, Error>> {
        let run = self.clone();
        let ended = async move { run.ended().await }.boxed();
        let follower = Follower { remote: self.remote.clone(), next: Ok(self.first.clone()), ended: Some(ended) };
        stream::try_unfold(follower, Follower::step).map_ok(|parts| stream::iter(parts).map(Ok)).try_flatten().boxed()
    }

    /// Cancels the run, and waits until its running nodes have stopped and its thread is released. The thread is then
    /// paused, unless the run ended first. A worker has to see to this, so it waits while there is none.
    pub async fn cancel(&self) -> Result<(), Error> {
        match self.workflow().cancel(Default::default()).await {
            Ok(()) => self.ended().await.map(drop),
            Err(error) => self.release(error, "cancel the run").await,
        }
    }

    /// Ends the run and releases its thread at once, with no worker's help. The thread is then paused, unless the run
    /// ended first. Running nodes are cancelled but not waited for, and their results are not stored.
    pub async fn terminate(&self) -> Result<(), Error> {
        self.remote.stop(&self.first, End::Cancelled).await?;
        match self.workflow().terminate(Default::default()).await {
            Ok(()) => Ok(()),
            Err(error) => self.release(error, "terminate the run's workflow").await,
        }
    }

    /// After Temporal refused to stop the workflow. If that is because it has none, the thread is ours to release.
    async fn release(&self, error: WorkflowInteractionError, action: &'static str) -> Result<(), Error> {
        match error {
            WorkflowInteractionError::NotFound(_) => {
                Ok(self.remote.stop(&self.first, End::Cancelled).await.map(drop)?)
            }
            error => Err(Error::temporal(action)(error)),
        }
    }

    fn workflow(&self) -> WorkflowHandle<Client, UntypedWorkflow> {
        self.client.get_workflow_handle(self.workflow_id())
    }

    /// Waits for the run's end. If its workflow is gone and has stored none, this does.
    async fn ended(&self) -> Result<End, Error> {
        let unstored = loop {
            break match self.workflow().get_result(Default::default()).await {
                Ok(_) => failed("the run's workflow completed before the run had ended"),
                Err(WorkflowGetResultError::Failed(cause)) => failed(&cause.failure().message),
                Err(WorkflowGetResultError::Cancelled { .. }) => End::Cancelled,
                Err(WorkflowGetResultError::Terminated { .. }) => failed("the run's workflow was terminated"),
                Err(WorkflowGetResultError::TimedOut) => failed("the run's workflow timed out"),
                // Temporal has forgotten it, or its client is about to start it, or died before it could. Only the
                // claim on the thread tells the last two apart.
                Err(WorkflowGetResultError::NotFound(_)) => {
                    let status = self.thread.thread_info_async().await?.map(|thread| thread.status);
                    if status == Some(ThreadStatus::Running) && self.remote.end(&self.first).await?.is_none() {
                        sleep(POLLS.1).await;
                        continue;
                    }
                    failed("Temporal has no workflow for the run")
                }
                Err(error) => return Err(Error::temporal("wait for the run")(error)),
            };
        };
        match self.remote.end(&self.first).await? {
            Some(end) => Ok(end),
            None => Ok(self.remote.stop(&self.first, unstored).await?),
        }
    }
}

impl<G: Shape> Clone for Run<G> {
    fn clone(&self) -> Self {
        let Run { client, thread, remote, first } = self;
        Run { client: client.clone(), thread: thread.clone(), remote: remote.clone(), first: first.clone() }
    }
}

impl<G: Shape> fmt::Debug for Run<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("thread", &self.first.thread()).field("workflow", &self.workflow_id()).finish()
    }
}

/// Reads a run's rounds in turn.
struct Follower<G: Shape> {
    remote: Remote<G>,
    /// The round to read, or the end that the last one came to.
    next: Result<Round, End>,
    /// Wakes the reader when the workflow closes, so that one that was terminated is not followed for ever.
    ended: Option<BoxFuture<'static, Result<End, Error>>>,
}

impl<G: Shape> Follower<G> {
    async fn step(mut self) -> Result<Option<(Vec<Part<G>>, Self)>, Error> {
        let round = match self.next {
            Ok(ref round) => round.clone(),
            Err(end) => return verdict(end).map(|()| None),
        };
        let mut wait = POLLS.0;
        loop {
            if let Some((parts, next)) = self.remote.follow(&round).await? {
                self.next = match next {
                    Next::Tasks(round, _) => Ok(round),
                    Next::End(end) => Err(end),
                };
                return Ok(Some((parts, self)));
            }
            let Some(ended) = &mut self.ended else {
                return Err(Error::Invalid("the run has ended, and its thread no longer has all its steps".into()));
            };
            if let Ok(end) = tokio::time::timeout(wait, ended).await {
                self.ended = end.map(|_| None)?;
            }
            wait = POLLS.1.min(wait * 2);
        }
    }
}

fn failed(message: impl ToString) -> End {
    End::Failed { node: None, message: message.to_string() }
}

fn verdict(end: End) -> Result<(), Error> {
    match end {
        End::Done | End::Paused => Ok(()),
        End::Cancelled => Err(Error::Cancelled),
        End::Failed { node, message } => Err(Error::Failed { node, message }),
    }
}
