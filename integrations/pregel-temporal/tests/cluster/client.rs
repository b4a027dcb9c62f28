//! Following, attaching to, cancelling and terminating runs.

use futures::{FutureExt, StreamExt, TryStreamExt};
use pregel_runtime::prelude::*;
use pregel_runtime::{Graph, Shape};
use pregel_temporal::temporalio_client::{UntypedWorkflow, WorkflowExecutionStatus};
use pregel_temporal::{Error, Run};
use serde_json::{Value, json};

use crate::graphs::*;
use crate::support::{Cluster, Spec, cluster_tests, failure, status, until};

async fn workflow_status<G: Shape>(cluster: &Cluster, run: &Run<G>) -> WorkflowExecutionStatus {
    let workflow = cluster.temporal.client().get_workflow_handle::<UntypedWorkflow>(run.workflow_id());
    workflow.describe(Default::default()).await.unwrap().status()
}

async fn local_updates<G: Shape>(local: &Graph<G>, input: impl pregel_runtime::Start<G>) -> Vec<Value> {
    local.stream_async(input, StreamMode::UPDATES).map(|part| json!(part.unwrap())).collect().await
}

cluster_tests! {
    async fn updates_are_typed_and_arrive_while_the_run_goes_on(cluster) {
        cluster.two_workers().await;
        let run = cluster.temporal.start(&cluster.thread(Stamp::with_context), StampInput {}).await?;
        let mut updates = run.updates();
        cluster.probe.note("open");
        let Some(Part::Update { node: StampNode::Stamp, update, .. }) = updates.try_next().await? else { panic!() };
        assert_eq!(update.pids, Some(cluster.probe.pids("stamp").into()));

        cluster.probe.note("leave");
        assert!(matches!(updates.try_next().await?, Some(Part::Update { node: StampNode::Linger, .. })));
        assert!(updates.try_next().await?.is_none());
    }

    async fn a_late_follower_gets_every_update_that_a_local_stream_has(cluster) {
        cluster.two_workers().await;
        let temporal = cluster.temporal.history_events(20);
        let run = temporal.start(&cluster.thread(Hailstone::with_context), HailstoneInput { n: 6 }).await?;
        run.output().await?.finished()?;
        let updates: Vec<_> = run.updates().map_ok(|part| json!(part)).try_collect().await?;
        assert_eq!(updates.len(), 8);
        assert_eq!(updates, local_updates(&cluster.local(Hailstone::with_context), HailstoneInput { n: 6 }).await);
    }

    async fn updates_end_with_the_question_or_the_failure(cluster) {
        cluster.two_workers().await;
        let run = cluster.temporal.start(&cluster.thread(Refund::with_context), RefundInput { amount: 7 }).await?;
        let parts: Vec<_> = run.updates().try_collect().await?;
        let [Part::Update { node: RefundNode::Audit, .. }, Part::Interrupted(asked)] = &parts[..] else {
            panic!("{parts:?}")
        };
        assert_eq!(*asked, run.output().await?.interrupts);

        let thread = cluster.thread(Shaky::with_context).thread(format!("{} shaky", cluster.queue));
        let run = cluster.temporal.start(&thread, ShakyInput { fault: Fault::Fatal }).await?;
        assert_eq!(failure(run.updates().try_next().await), failure(run.output().await));
        assert_eq!(workflow_status(cluster, &run).await, WorkflowExecutionStatus::Failed);
    }

    async fn a_client_that_shares_nothing_attaches_by_the_thread(cluster) {
        cluster.two_workers().await;
        let other = Cluster::new().await?;
        let theirs = other.thread(Squares::with_context).thread(&cluster.queue);
        assert!(other.temporal.attach(&theirs).await?.is_none());

        let id = cluster.temporal.start(&cluster.thread(Squares::with_context), numbers(3, 1)).await?.workflow_id();
        cluster.probe.seen("held", 1).await;
        let run = other.temporal.attach(&theirs).await?.unwrap();
        assert_eq!(run.workflow_id(), id);
        cluster.probe.note("open");
        assert_eq!(run.output().await?.finished()?.sum, 5);
        assert_eq!(other.temporal.attach(&theirs).await?.unwrap().output().await?.finished()?.sum, 5);
    }

    async fn a_runs_output_stays_its_own_after_later_runs(cluster) {
        cluster.two_workers().await;
        let thread = cluster.thread(Tally::with_context);
        let first = cluster.temporal.start(&thread, TallyInput { amount: 1 }).await?;
        first.output().await?.finished()?;
        let second = cluster.temporal.start(&thread, TallyInput { amount: 2 }).await?;
        // Stopping a run that has ended does nothing, to it or to the next.
        first.cancel().await?;
        first.terminate().await?;
        assert_eq!(second.output().await?.finished()?.total, 3);
        assert_eq!(first.output().await?.finished()?.total, 1);
    }

    async fn a_cancellation_reaches_blocking_nodes_and_keeps_finished_tasks(cluster) {
        // Every slot ends up held, and more tasks wait in the queue and outside the window.
        cluster.workers::<2>(Spec { slots: 2, ..cluster.spec() }).await;
        let thread = cluster.thread(Squares::with_context);
        let run = cluster.temporal.window(6).start(&thread, numbers(20, 12)).await?;
        cluster.probe.seen("held", 4).await;
        let finished = thread.get_state_async().await?.values.squares.clone().unwrap_or_default();
        run.cancel().await?;
        assert_eq!(cluster.probe.count("saw cancellation"), cluster.probe.count("held"));
        assert_eq!(status(&thread).await, ThreadStatus::Paused);
        assert!(matches!(run.output().await, Err(Error::Cancelled)));
        assert!(matches!(run.updates().try_collect::<Vec<_>>().await, Err(Error::Cancelled)));
        assert_eq!(workflow_status(cluster, &run).await, WorkflowExecutionStatus::Canceled);

        cluster.probe.note("open");
        assert_eq!(cluster.temporal.invoke(&thread, Command::proceed()).await?.finished()?.squares, squares(20));
        assert!(finished.len() >= 6);
        assert!(finished.iter().all(|square| cluster.probe.count(&format!("square {}", square.isqrt())) == 1));
    }

    async fn a_cancellation_drops_an_async_node(cluster) {
        cluster.two_workers().await;
        let thread = cluster.thread(Sleeper::with_context);
        let run = cluster.temporal.start(&thread, SleeperInput { timed: false }).await?;
        cluster.probe.seen("sleep", 1).await;
        run.cancel().await?;
        assert_eq!((cluster.probe.count("dropped"), status(&thread).await), (1, ThreadStatus::Paused));
        assert_eq!(thread.get_state_async().await?.next, [SleeperNode::Unbounded]);
    }

    async fn a_run_that_no_worker_has_seen_can_be_terminated(cluster) {
        let thread = cluster.thread(Tally::with_context);
        let run = cluster.temporal.start(&thread, TallyInput { amount: 4 }).await?;
        run.terminate().await?;
        assert!(matches!(run.output().await, Err(Error::Cancelled)));
        assert_eq!(workflow_status(cluster, &run).await, WorkflowExecutionStatus::Terminated);
        assert_eq!(thread.invoke_async(Command::proceed()).await?.finished()?.total, 4);
    }

    async fn a_follower_releases_the_thread_of_a_workflow_that_an_operator_terminated(cluster) {
        cluster.two_workers().await;
        let thread = cluster.thread(Squares::with_context);
        let run = cluster.temporal.start(&thread, numbers(2, 1)).await?;
        cluster.probe.seen("held", 1).await;
        let workflow = cluster.temporal.client().get_workflow_handle::<UntypedWorkflow>(run.workflow_id());
        workflow.terminate(Default::default()).await?;

        let (_, message) = failure(run.updates().try_collect::<Vec<_>>().await);
        assert_eq!((&*message, status(&thread).await), ("the run's workflow was terminated", ThreadStatus::Failed));
        cluster.probe.seen("saw cancellation", 1).await;
        cluster.probe.note("open");
        assert_eq!(cluster.temporal.invoke(&thread, Command::proceed()).await?.finished()?.sum, 1);
    }

    async fn a_run_that_temporal_refuses_releases_its_thread_and_keeps_its_input(cluster) {
        cluster.two_workers().await;
        let thread = cluster.thread(Tally::with_context);
        let refusal = cluster.astray().start(&thread, TallyInput { amount: 4 }).await.unwrap_err();
        assert!(matches!(refusal, Error::Temporal { .. }) && refusal.to_string().contains("absent"), "{refusal}");
        assert_eq!(status(&thread).await, ThreadStatus::Failed);
        assert_eq!(cluster.temporal.invoke(&thread, Command::proceed()).await?.finished()?.total, 4);
    }

    async fn a_run_whose_client_died_before_starting_its_workflow_can_be_cancelled(cluster) {
        let thread = cluster.thread(Tally::with_context);
        thread.remote()?.begin(TallyInput { amount: 4 }).await?;
        let run = cluster.temporal.attach(&thread).await?.unwrap();
        let (output, cancelled) = tokio::join!(run.output(), run.cancel());
        assert!(matches!((output, cancelled), (Err(Error::Cancelled), Ok(()))));
        assert_eq!(status(&thread).await, ThreadStatus::Paused);
    }

    async fn a_start_that_is_dropped_half_way_still_runs(cluster) {
        cluster.two_workers().await;
        let thread = cluster.thread(Tally::with_context);
        drop(cluster.temporal.start(&thread, TallyInput { amount: 4 }).now_or_never());
        until(async || thread.get_state_async().await.is_ok_and(|state| state.values.total == Some(4))).await;
    }
}
