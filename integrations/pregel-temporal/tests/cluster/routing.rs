//! Where tasks run: on queues of their own, and in the client's process.

use std::time::Duration;

use crate::graphs::*;
use crate::support::{Spec, cluster_tests, distinct};

cluster_tests! {
    /// `square` is stored under an older name, and routed by its present one.
    async fn a_routed_node_runs_only_on_its_own_queue(cluster) {
        let (thread, gpu) = (cluster.thread(Squares::with_context), format!("{}-gpu", cluster.queue));
        let [plain] = cluster.workers(cluster.spec()).await;
        let [special] = cluster.workers(Spec { queues: vec![gpu.clone()], ..cluster.spec() }).await;
        let temporal = cluster.temporal.route(&thread, SquaresNode::Square, gpu);
        // Alone in its step, and with others.
        for width in [1, 12] {
            let thread = thread.thread(format!("{} {width}", cluster.queue));
            assert_eq!(temporal.invoke(&thread, numbers(width, 0)).await?.finished()?.squares, squares(width));
        }
        assert_eq!(distinct((0..12).flat_map(|n| cluster.probe.pids(&format!("square {n}")))), [special].into());
        assert_eq!(cluster.probe.pids("add_up"), [plain, plain]);
    }

    async fn a_worker_can_be_a_task_of_the_clients_own_process(cluster) {
        let (thread, (stop, stopped)) = (cluster.thread(Tally::with_context), tokio::sync::oneshot::channel::<()>());
        let worker = cluster.temporal.worker().graph(&thread)?.grace(Duration::MAX);
        let worker = tokio::spawn(worker.run_until(async { drop(stopped.await) }));
        assert_eq!(cluster.temporal.invoke(&thread, TallyInput { amount: 3 }).await?.finished()?.total, 3);
        drop(stop);
        worker.await??;
    }

    async fn a_worker_whose_future_is_dropped_shuts_down(cluster) {
        let thread = cluster.thread(Squares::with_context);
        let worker = cluster.temporal.worker().graph(&thread)?.grace(Duration::ZERO);
        let worker = tokio::spawn(worker.run_until(std::future::pending()));
        let run = cluster.temporal.start(&thread, numbers(1, 1)).await?;
        cluster.probe.seen("held", 1).await;
        worker.abort();
        cluster.probe.seen("saw cancellation", 1).await;

        let others = cluster.two_workers().await;
        cluster.probe.note("open");
        run.output().await?.finished()?;
        assert!(others.contains(&cluster.probe.pids("add_up")[0]));
    }
}
