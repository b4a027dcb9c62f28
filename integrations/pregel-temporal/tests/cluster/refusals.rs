//! What cannot work is refused with its cause, and loses nothing.

use std::time::Duration;

use pregel_runtime::prelude::*;
use pregel_temporal::{Error, Temporal};

use crate::graphs::*;
use crate::support::{Program, Spec, cluster_tests, failure, status, until};

#[node(subscribe = "name", write = "handle")]
fn open(name: &str) -> usize {
    name.len()
}

graph! { Files { channels { #[input] name: String, #[untracked] handle: usize } nodes { open } } }
graph! { Outer { channels { #[input] name: String } nodes { files: Files } edges { START -> files; } } }

cluster_tests! {
    async fn a_worker_whose_graph_does_not_match_refuses_the_thread(cluster) {
        let thread = cluster.thread(Tally::with_context);
        thread.invoke_async(TallyInput { amount: 1 }).await?.finished()?;
        let changed: [_; 2] = cluster.workers(Spec { program: Program::Changed, ..cluster.spec() }).await;
        let (_, message) = failure(cluster.temporal.invoke(&thread, TallyInput { amount: 2 }).await);
        assert!(message.contains("`Tally`") && message.contains("`total`"), "{message}");
        assert_eq!(status(&thread).await, ThreadStatus::Failed);

        for pid in changed {
            cluster.kill(pid).await;
        }
        cluster.two_workers().await;
        assert_eq!(cluster.temporal.invoke(&thread, Command::proceed()).await?.finished()?.total, 3);
    }

    async fn a_worker_that_lacks_the_graph_says_so_and_releases_the_thread(cluster) {
        cluster.workers::<2>(Spec { program: Program::Changed, ..cluster.spec() }).await;
        let thread = cluster.thread(Squares::with_context);
        let run = cluster.temporal.start(&thread, numbers(2, 0)).await?;
        // With no client waiting.
        until(async || status(&thread).await == ThreadStatus::Failed).await;
        let expected = format!(
            "graph `Squares`: the next step could not be planned: a worker of task queue `{}` has no graph `Squares`, \
             only `Tally`; register it on every worker of that queue",
            cluster.queue
        );
        assert_eq!(failure(run.output().await), (None, expected));
    }

    async fn a_refused_task_ends_its_step_while_others_are_held(cluster) {
        let (thread, other) = (cluster.thread(Refund::with_context), format!("{}-other", cluster.queue));
        cluster.workers::<1>(cluster.spec()).await;
        cluster.workers::<1>(Spec { program: Program::Changed, queues: vec![other.clone()], ..cluster.spec() }).await;
        let temporal = cluster.temporal.route(&thread, RefundNode::Audit, other);
        let temporal = temporal.route(&thread, RefundNode::Review, format!("{}-unpolled", cluster.queue));
        let (node, message) = failure(temporal.invoke(&thread, RefundInput { amount: 1 }).await);
        assert_eq!(node.as_deref(), Some("audit"));
        assert!(message.contains("has no graph `Refund`"), "{message}");
    }

    async fn an_untracked_channel_is_refused_when_the_graph_is_registered(cluster) {
        let (files, outer) = (Files::new().saver(cluster.saver.clone()), Outer::new().saver(cluster.saver.clone()));
        for refusal in [
            cluster.temporal.worker().graph(&files).unwrap_err(),
            cluster.temporal.worker().graph(&outer).unwrap_err(),
            cluster.temporal.start(&files.thread(&cluster.queue), FilesInput { name: "a".into() }).await.unwrap_err(),
        ] {
            let message = refusal.to_string();
            assert!(message.contains("`handle`") && message.contains("untracked"), "{message}");
        }
    }

    async fn a_worker_needs_graphs_with_savers_and_distinct_names(cluster) {
        let (worker, tally) = (|| cluster.temporal.worker(), cluster.thread(Tally::with_context));
        let unsaved = worker().graph(&Tally::with_context(cluster.probe.clone()));
        assert!(matches!(unsaved, Err(Error::Graph(pregel_runtime::Error::NoSaver))));
        let twice = worker().graph(&tally)?.graph(&tally).unwrap_err();
        assert_eq!(twice.to_string(), "the worker already has a graph named `Tally`");
        for idle in [worker(), worker().graph(&tally)?.slots(0), worker().graph(&tally)?.queues([""; 0])] {
            assert!(matches!(idle.run_until(std::future::pending()).await, Err(Error::Invalid(_))));
        }
    }

    async fn a_worker_of_an_unknown_namespace_stops_with_its_name(cluster) {
        let worker = cluster.astray().worker().graph(&cluster.thread(Tally::with_context))?.queues(["a", "b"]);
        let refusal = worker.run_until(std::future::pending()).await.unwrap_err().to_string();
        assert!(refusal.contains("namespace absent was not found"), "{refusal}");
    }

    async fn a_bad_option_is_refused_before_the_thread_is_touched(cluster) {
        let (temporal, thread) = (&cluster.temporal, cluster.thread(Tally::with_context));
        for (temporal, cause) in [
            (temporal.window(0), "`window` is 0, and must be from 1 to 1000"),
            (temporal.window(2_000), "`window` is 2000"),
            (temporal.attempts(0), "`attempts` is 0"),
            (temporal.history_events(60_000), "`history_events` is 60000"),
            (temporal.heartbeat_timeout(Duration::from_millis(5)), "`heartbeat_timeout` is 5ms"),
            (temporal.queue(""), "\"\" cannot name a task queue"),
            (temporal.route(&thread, TallyNode::Count, "gpu "), "\"gpu \" cannot name a task queue"),
        ] {
            let refusal = temporal.start(&thread, TallyInput { amount: 1 }).await.unwrap_err().to_string();
            assert!(refusal.starts_with(cause), "{refusal}");
        }
        assert!(thread.thread_info_async().await?.is_none());
    }

    async fn a_thread_id_is_any_text_up_to_its_limit(cluster) {
        cluster.two_workers().await;
        let (tally, id) = (cluster.thread(Tally::with_context), format!("{} \0'\"/é\n", cluster.queue));
        assert_eq!(cluster.temporal.invoke(&tally.thread(id), TallyInput { amount: 1 }).await?.finished()?.total, 1);

        let long = tally.thread(format!("{:2001}", cluster.queue));
        let refusal = cluster.temporal.start(&long, TallyInput { amount: 1 }).await.unwrap_err();
        assert_eq!(refusal.to_string(), "the thread's id takes 2001 bytes, and on Temporal it may take 2000");
        assert_eq!(long.invoke_async(Command::proceed()).await?.finished()?.total, 1);
    }

    async fn a_thread_has_one_run_at_a_time_wherever_it_runs(cluster) {
        use pregel_runtime::Error::{NoPendingInterrupt, ThreadBusy};

        let thread = cluster.thread(Tally::with_context);
        let run = cluster.temporal.start(&thread, TallyInput { amount: 1 }).await?;
        let second = cluster.temporal.start(&thread, TallyInput { amount: 2 }).await;
        assert!(matches!(second, Err(Error::Graph(ThreadBusy { .. }))));
        assert!(matches!(thread.invoke_async(TallyInput { amount: 4 }).await, Err(ThreadBusy { .. })));

        cluster.two_workers().await;
        assert_eq!(run.output().await?.finished()?.total, 1);
        let unasked = cluster.temporal.start(&thread, Command::resume(true)).await;
        assert!(matches!(unasked, Err(Error::Graph(NoPendingInterrupt { .. }))));
    }
}

#[tokio::test]
async fn an_address_without_a_scheme_is_refused_with_an_example() {
    for address in ["", "no-scheme"] {
        let refusal = Temporal::connect(address).await.unwrap_err().to_string();
        assert_eq!(refusal, "Temporal's URL must look like `http://localhost:7233`");
    }
}
