//! Workers die, freeze and shut down, and the database restarts.

use std::time::Duration;

use pregel_runtime::prelude::*;

use crate::graphs::*;
use crate::support::{Cluster, Spec, cluster_tests, failure, status, until};

const SOON: Duration = Duration::from_secs(8);

async fn finished_tasks(thread: &Squares) -> usize {
    thread.get_state_async().await.unwrap().values.squares.as_ref().map_or(0, Vec::len)
}

cluster_tests! {
    async fn after_kill_9_in_mid_step_only_the_tasks_in_flight_run_again(cluster) {
        let [victim, survivor] = cluster.workers(Spec { slots: 4, ..cluster.spec() }).await;
        let thread = cluster.thread(Squares::with_context);
        // Six tasks are held, so each worker has at least two of them, and two slots are left for the rest.
        let run = cluster.temporal.heartbeat_timeout(SOON).start(&thread, numbers(30, 6)).await?;
        cluster.probe.seen("held", 6).await;
        until(async || finished_tasks(&thread).await == 24).await;
        let runs = |cluster: &Cluster| -> Vec<_> {
            (0..30).map(|n| cluster.probe.pids(&format!("square {n}"))).collect()
        };
        let before = runs(cluster);

        cluster.kill(victim).await;
        cluster.probe.note("open");
        assert_eq!(run.output().await?.finished()?.squares, squares(30));

        let after = runs(cluster);
        assert_eq!(after[..24], before[..24]);
        let lost: Vec<_> = (24..30).filter(|&n| before[n].last() == Some(&victim)).collect();
        assert!(lost.len() >= 2, "{before:?}");
        assert!(lost.iter().all(|&n| after[n].last() == Some(&survivor)), "{after:?}");
        assert_eq!(cluster.probe.pids("add_up"), [survivor]);
    }

    async fn new_workers_replay_a_wide_step_after_all_the_old_ones_died(cluster) {
        let old = cluster.two_workers().await;
        let thread = cluster.thread(Squares::with_context);
        let input = SquaresInput { held: (20..25).collect(), ..numbers(60, 0) };
        let run = cluster.temporal.heartbeat_timeout(SOON).window(5).start(&thread, input).await?;
        cluster.probe.seen("held", 5).await;
        for pid in old {
            cluster.kill(pid).await;
        }
        cluster.probe.note("open");
        cluster.two_workers().await;
        assert_eq!(run.output().await?.finished()?.squares, squares(60));
        assert!((0..20).all(|n| cluster.probe.pids(&format!("square {n}")).iter().all(|pid| old.contains(pid))));
    }

    async fn a_subgraph_goes_on_from_its_own_checkpoint_on_another_worker(cluster) {
        cluster.two_workers().await;
        let thread = cluster.thread(Nested::with_context);
        let input = NestedInput { numbers: vec![3, 4], held: vec![4] };
        let run = cluster.temporal.heartbeat_timeout(SOON).start(&thread, input).await?;
        cluster.probe.seen("held", 1).await;
        let child = thread.get_state_async().await?.tasks[0].namespace.clone().unwrap();
        let child = thread.inside(&child)?.typed::<SquaresState>().unwrap();
        until(async || finished_tasks(&child).await == 1).await;

        cluster.kill(cluster.probe.pids("held")[0]).await;
        cluster.probe.note("open");
        assert_eq!(run.output().await?.value.sum, Some(25));
        assert_eq!((cluster.probe.count("square 3"), cluster.probe.count("square 4")), (1, 2));
    }

    async fn a_durable_task_outlives_its_worker_and_a_question(cluster) {
        cluster.two_workers().await;
        let thread = cluster.thread(Mailer::with_context);
        let run = cluster.temporal.heartbeat_timeout(SOON).start(&thread, MailerInput { to: "ada".into() }).await?;
        cluster.probe.seen("held", 1).await;
        cluster.kill(cluster.probe.pids("held")[0]).await;
        cluster.probe.note("open");
        assert!(run.output().await?.is_paused());

        let output = cluster.temporal.invoke(&thread, Command::resume("thanks")).await?.finished()?;
        assert_eq!(output.receipt, "mail 1 to ada: thanks");
        assert_eq!((cluster.probe.count("send_mail"), cluster.probe.count("held")), (1, 3));
    }

    async fn a_frozen_worker_that_wakes_cannot_commit_its_stale_attempt(cluster) {
        // With its one slot taken, the frozen worker has no poll open that could swallow the next attempt.
        cluster.workers::<2>(Spec { slots: 1, ..cluster.spec() }).await;
        let thread = cluster.thread(Stamp::with_context);
        let run = cluster.temporal.heartbeat_timeout(SOON).start(&thread, StampInput {}).await?;
        cluster.probe.seen("stamp", 1).await;
        let frozen = cluster.probe.pids("stamp")[0];
        cluster.signal(frozen, "STOP");
        cluster.probe.seen("linger", 1).await;

        // A worker that shuts down has seen its attempts to their end. The run is still under way.
        cluster.probe.note("open");
        cluster.signal(frozen, "CONT");
        cluster.signal(frozen, "TERM");
        assert!(cluster.exited(frozen).await.success());
        cluster.probe.note("leave");
        let committed = run.output().await?.finished()?.pids;
        assert_eq!(committed, cluster.probe.pids("stamp")[1..]);
        assert_ne!(committed, [frozen]);
    }

    async fn a_task_that_kills_its_workers_fails_the_run_and_frees_the_thread(cluster) {
        cluster.workers::<3>(cluster.spec()).await;
        let (thread, temporal) = (cluster.thread(Shaky::with_context), cluster.temporal.heartbeat_timeout(SOON));
        let input = ShakyInput { fault: Fault::KillsItsWorker };
        let (node, message) = failure(temporal.attempts(2).invoke(&thread, input).await);
        assert_eq!(node.as_deref(), Some("shaky"));
        assert_eq!(
            message,
            "graph `Shaky`: a task of node `shaky` could not be run in 2 attempt(s): \
             its worker died or stopped heartbeating"
        );
        assert_eq!(status(&thread).await, ThreadStatus::Failed);
        temporal.invoke(&thread, ShakyInput { fault: Fault::FailsTimes(0) }).await?.finished()?;
    }

    async fn at_sigterm_a_worker_finishes_its_task_and_takes_no_more(cluster) {
        let [leaving] = cluster.workers(cluster.spec()).await;
        let run = cluster.temporal.start(&cluster.thread(Squares::with_context), numbers(2, 1)).await?;
        cluster.probe.seen("held", 1).await;
        cluster.signal(leaving, "TERM");
        cluster.workers::<1>(cluster.spec()).await;
        cluster.probe.note("open");
        assert!(cluster.exited(leaving).await.success());
        assert_eq!(run.output().await?.finished()?.sum, 1);
        assert_eq!(cluster.probe.pids("held"), [leaving]);
    }

    async fn a_task_that_outlasts_the_grace_period_goes_to_another_worker(cluster) {
        cluster.workers::<2>(Spec { grace: Duration::ZERO, ..cluster.spec() }).await;
        let run = cluster.temporal.start(&cluster.thread(Squares::with_context), numbers(1, 1)).await?;
        cluster.probe.seen("held", 1).await;
        let leaving = cluster.probe.pids("held")[0];
        cluster.signal(leaving, "TERM");
        assert!(cluster.exited(leaving).await.success());
        assert_eq!(cluster.probe.pids("saw cancellation"), [leaving]);
        cluster.probe.seen("held", 2).await;
        cluster.probe.note("open");
        assert_eq!(run.output().await?.finished()?.squares, [0]);
    }

    /// It would disturb the others, so it is run alone.
    async fn a_run_outlives_a_restart_of_the_database(cluster) {
        cluster.two_workers().await;
        let thread = cluster.thread(Squares::with_context);
        let run = cluster.temporal.start(&thread, numbers(8, 4)).await?;
        cluster.probe.seen("held", 4).await;
        until(async || finished_tasks(&thread).await == 4).await;

        let restart = std::env::var("PREGEL_POSTGRES_RESTART")?;
        assert!(std::process::Command::new("bash").args(["-c", &restart]).status()?.success());
        cluster.probe.note("open");
        assert_eq!(run.output().await?.finished()?.squares, squares(8));
        assert!((0..4).all(|n| cluster.probe.count(&format!("square {n}")) == 1));
    }
}
