//! A run's claim on its thread is renewed. Each test waits a minute for the first renewal.

use std::time::Duration;

use pregel_runtime::prelude::*;
use pregel_runtime::remote::End;
use pregel_temporal::Error;
use temporalio_common::protos::temporal::api::history::v1::HistoryEvent;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;

use crate::graphs::*;
use crate::support::{Spec, cluster_tests, status};

/// While a run goes on, its only local activities are renewals.
fn is_renewal(event: &HistoryEvent) -> bool {
    matches!(&event.attributes, Some(Attributes::MarkerRecordedEventAttributes(marker)) if marker.failure.is_none())
}

cluster_tests! {
    async fn the_workflow_renews_it_while_a_task_waits_for_a_worker(cluster) {
        let old = cluster.two_workers().await;
        let (thread, later) = (cluster.thread(Squares::with_context), format!("{}-later", cluster.queue));
        let run = cluster.temporal.route(&thread, SquaresNode::AddUp, &later).start(&thread, numbers(3, 0)).await?;
        while !cluster.histories(&run).await.iter().flatten().any(is_renewal) {
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
        assert_eq!(status(&thread).await, ThreadStatus::Running);

        // The renewal replays on workers that have not seen it.
        for pid in old {
            cluster.kill(pid).await;
        }
        cluster.workers::<2>(Spec { queues: vec![cluster.queue.clone(), later], ..cluster.spec() }).await;
        assert_eq!(run.output().await?.finished()?.sum, 5);
    }

    async fn a_long_task_that_cannot_renew_it_is_cancelled(cluster) {
        cluster.two_workers().await;
        let thread = cluster.thread(Squares::with_context);
        let run = cluster.temporal.start(&thread, numbers(1, 1)).await?;
        cluster.probe.seen("held", 1).await;

        // Temporal hears nothing of this.
        let remote = thread.remote()?;
        remote.stop(&remote.last_run().await?.unwrap(), End::Cancelled).await?;
        assert!(matches!(run.output().await, Err(Error::Cancelled)));
        assert_eq!((cluster.probe.count("held"), cluster.probe.count("saw cancellation")), (1, 1));
    }
}
