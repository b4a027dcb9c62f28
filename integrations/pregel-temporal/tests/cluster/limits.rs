//! Temporal's limits on payloads, histories and pending activities never bite.

use pregel_runtime::prelude::*;
use temporalio_common::protos::temporal::api::enums::v1::EventType;
use temporalio_common::protos::temporal::api::history::v1::HistoryEvent;

use crate::graphs::*;
use crate::support::{cluster_tests, failure, status};

fn most_pending(history: &[HistoryEvent]) -> usize {
    let counts = history.iter().scan(0, |pending, event| {
        match event.event_type() {
            EventType::ActivityTaskScheduled => *pending += 1,
            EventType::ActivityTaskCompleted => *pending -= 1,
            _ => {}
        }
        Some(*pending)
    });
    counts.max().unwrap()
}

fn json_bytes(histories: &[Vec<HistoryEvent>]) -> usize {
    serde_json::to_vec(histories).unwrap().len()
}

cluster_tests! {
    async fn an_input_a_state_and_an_output_of_5_mb_do_not_pass_through_temporal(cluster) {
        cluster.two_workers().await;
        let (thread, text) = (cluster.thread(Bulk::with_context), "0123456789abcdef".repeat(5 << 16));
        let run = cluster.temporal.start(&thread, BulkInput { text: text.clone() }).await?;
        assert!(run.output().await?.finished()?.loud == text.to_uppercase());
        assert_eq!(thread.get_state_async().await?.values.text.as_ref().map(String::len), Some(5 << 20));
        assert!(json_bytes(&cluster.histories(&run).await) < 200_000);
    }

    async fn an_error_larger_than_a_payload_still_fails_the_run(cluster) {
        cluster.two_workers().await;
        let thread = cluster.thread(Shaky::with_context);
        let run = cluster.temporal.start(&thread, ShakyInput { fault: Fault::FailsAtLength(1 << 20) }).await?;
        let (_, message) = failure(run.output().await);
        assert!(message.starts_with("graph `Shaky`, step 1: node `shaky` failed: €€€"));
        assert!(json_bytes(&cluster.histories(&run).await) < 200_000);
    }

    async fn a_long_run_continues_as_new(cluster) {
        cluster.two_workers().await;
        let (thread, local) = (cluster.thread(Hailstone::with_context), cluster.local(Hailstone::with_context));
        let run = cluster.temporal.history_events(100).start(&thread, HailstoneInput { n: 27 }).await?;
        let path = run.output().await?.finished()?.path;
        assert_eq!(path, local.invoke_async(HailstoneInput { n: 27 }).await?.finished()?.path);
        assert_eq!(cluster.probe.count("collatz"), 111);

        let lengths: Vec<_> = cluster.histories(&run).await.iter().map(Vec::len).collect();
        assert!(lengths.len() >= 6 && lengths.iter().all(|&events| events < 150), "{lengths:?}");
    }

    async fn a_step_wider_than_the_window_continues_as_new_in_its_middle(cluster) {
        cluster.two_workers().await;
        let temporal = cluster.temporal.window(7).history_events(60);
        let run = temporal.start(&cluster.thread(Squares::with_context), numbers(100, 0)).await?;
        assert_eq!(run.output().await?.finished()?.squares, squares(100));
        assert!((0..100).all(|n| cluster.probe.count(&format!("square {n}")) == 1));

        let histories = cluster.histories(&run).await;
        assert!(histories.len() >= 4, "{}", histories.len());
        assert_eq!(histories.iter().map(|history| most_pending(history)).max(), Some(7));
    }

    async fn a_step_wider_than_temporal_allows_runs_with_the_default_options(cluster) {
        cluster.two_workers().await;
        let run = cluster.temporal.start(&cluster.thread(Squares::with_context), numbers(2_100, 0)).await?;
        assert_eq!(run.output().await?.finished()?.squares, squares(2_100));
        let histories = cluster.histories(&run).await;
        assert!(histories.len() > 1);
        assert_eq!(histories.iter().map(|history| most_pending(history)).max(), Some(500));
    }

    async fn a_run_that_continues_as_new_at_every_step_advances_and_can_be_cancelled(cluster) {
        cluster.two_workers().await;
        let (thread, temporal) = (cluster.thread(Squares::with_context), cluster.temporal.history_events(1).window(1));
        let run = temporal.start(&thread, numbers(4, 1)).await?;
        cluster.probe.seen("held", 1).await;
        run.cancel().await?;
        assert_eq!(status(&thread).await, ThreadStatus::Paused);
        cluster.probe.note("open");
        assert_eq!(temporal.invoke(&thread, Command::proceed()).await?.finished()?.squares, squares(4));
    }
}
