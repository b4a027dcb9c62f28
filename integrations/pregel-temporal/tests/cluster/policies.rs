//! A node's policies are applied once, by the engine, and Temporal's timeouts leave a healthy run alone.

use std::time::Duration;

use pregel_runtime::prelude::*;

use crate::graphs::*;
use crate::support::{cluster_tests, failure, status};

cluster_tests! {
    async fn a_node_is_retried_by_its_own_policy_and_not_again_by_temporal(cluster) {
        cluster.two_workers().await;
        let thread = cluster.thread(Shaky::with_context);
        let failed = failure(cluster.temporal.invoke(&thread, ShakyInput { fault: Fault::FailsTimes(5) }).await);
        let message = "graph `Shaky`, step 1: node `shaky` failed: call 3 failed";
        assert_eq!(failed, (Some("shaky".into()), message.into()));
        assert_eq!((cluster.probe.count("shaky"), status(&thread).await), (3, ThreadStatus::Failed));

        assert_eq!(cluster.temporal.invoke(&thread, Command::proceed()).await?.finished()?.calls, 6);
    }

    async fn a_fatal_error_or_a_panic_is_not_retried_at_all(cluster) {
        cluster.two_workers().await;
        let thread = cluster.thread(Shaky::with_context);
        for (calls, fault, cause) in [(1, Fault::Fatal, "no such account"), (2, Fault::Panics, "the test expects")] {
            let (_, message) = failure(cluster.temporal.invoke(&thread, ShakyInput { fault }).await);
            assert!(message.ends_with(cause), "{message}");
            assert_eq!(cluster.probe.count("shaky"), calls);
        }
    }

    async fn a_nodes_timeout_ends_each_of_its_attempts(cluster) {
        cluster.two_workers().await;
        let (thread, local) = (cluster.thread(Sleeper::with_context), cluster.local(Sleeper::with_context));
        let (node, message) = failure(cluster.temporal.invoke(&thread, SleeperInput { timed: true }).await);
        assert_eq!(node.as_deref(), Some("bounded"));
        assert_eq!(message, local.invoke_async(SleeperInput { timed: true }).await.unwrap_err().to_string());
        assert_eq!((cluster.probe.count("sleep"), cluster.probe.count("dropped")), (2, 2));
    }

    async fn a_calls_step_timeout_and_recursion_limit_hold(cluster) {
        cluster.two_workers().await;
        let thread = cluster.thread(Sleeper::with_context).step_timeout(Duration::from_secs(1));
        let (_, message) = failure(cluster.temporal.invoke(&thread, SleeperInput { timed: false }).await);
        assert!(message.contains("1s"), "{message}");

        let thread = cluster.thread(Hailstone::with_context).thread(format!("{} loop", cluster.queue));
        let (_, message) = failure(cluster.temporal.invoke(&thread.recursion_limit(5), HailstoneInput { n: 27 }).await);
        let local = cluster.local(Hailstone::with_context).recursion_limit(5);
        assert_eq!(message, local.invoke_async(HailstoneInput { n: 27 }).await.unwrap_err().to_string());
    }

    async fn a_blocking_task_heartbeats_for_as_long_as_it_takes(cluster) {
        cluster.two_workers().await;
        let timeout = Duration::from_secs(12);
        let temporal = cluster.temporal.heartbeat_timeout(timeout).attempts(1);
        let run = temporal.start(&cluster.thread(Squares::with_context), numbers(2, 1)).await?;
        cluster.probe.seen("held", 1).await;
        tokio::time::sleep(timeout * 5 / 2).await;
        cluster.probe.note("open");
        assert_eq!(run.output().await?.finished()?.sum, 1);
        assert_eq!(cluster.probe.count("held"), 1);
    }
}
