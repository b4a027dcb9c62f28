//! A run on Temporal leaves what the local driver does.

use pregel_runtime::prelude::*;
use pregel_runtime::{Graph, Shape};
use serde_json::{Value, json};

use crate::graphs::*;
use crate::support::{Spec, cluster_tests, distinct, status};

/// The thread's status and values now, and each checkpoint's step, values and next nodes.
async fn record<G: Shape>(thread: &Graph<G>) -> Value {
    let history = thread.get_state_history_async(History::all()).await.unwrap();
    let history: Vec<_> = history.iter().map(|at| json!([at.step, at.values, format!("{:?}", at.next)])).collect();
    json!([format!("{:?}", status(thread).await), thread.get_state_async().await.unwrap().values, history])
}

cluster_tests! {
    async fn a_loop_ends_as_it_does_locally(cluster) {
        cluster.two_workers().await;
        let (thread, local) = (cluster.thread(Hailstone::with_context), cluster.local(Hailstone::with_context));
        let output = cluster.temporal.invoke(&thread, HailstoneInput { n: 6 }).await?.finished()?;
        assert_eq!(output.path, [6, 3, 10, 5, 16, 8, 4, 2]);
        assert_eq!(local.invoke_async(HailstoneInput { n: 6 }).await?.finished()?.path, output.path);
        assert_eq!(record(&thread).await, record(&local).await);
    }

    async fn a_map_reduce_spreads_over_workers_and_ends_as_it_does_locally(cluster) {
        // Six tasks are held at once, and no worker has room for more than three.
        let workers: [_; 2] = cluster.workers(Spec { slots: 3, ..cluster.spec() }).await;
        let (thread, local) = (cluster.thread(Squares::with_context), cluster.local(Squares::with_context));
        let run = cluster.temporal.start(&thread, numbers(20, 6)).await?;
        cluster.probe.seen("held", 6).await;
        assert_eq!(distinct(cluster.probe.pids("held")), distinct(workers));
        cluster.probe.note("open");

        let output = run.output().await?.finished()?;
        assert_eq!((output.squares, output.sum), (squares(20), 2_470));
        local.invoke_async(numbers(20, 6)).await?.finished()?;
        assert_eq!(record(&thread).await, record(&local).await);
    }

    async fn an_interrupt_pauses_and_resumes_as_it_does_locally(cluster) {
        cluster.two_workers().await;
        let (thread, local) = (cluster.thread(Refund::with_context), cluster.local(Refund::with_context));
        let paused = cluster.temporal.invoke(&thread, RefundInput { amount: 120 }).await?;
        assert_eq!(paused.interrupts[0].question::<String>()?, "Refund 120?");
        assert_eq!((paused.is_paused(), paused.value.audited), (true, Some(true)));
        assert!(local.invoke_async(RefundInput { amount: 120 }).await?.is_paused());
        assert_eq!(record(&thread).await, record(&local).await);

        assert_eq!(cluster.temporal.invoke(&thread, Command::resume(true)).await?.finished()?.paid, 120);
        local.invoke_async(Command::resume(true)).await?.finished()?;
        assert_eq!(record(&thread).await, record(&local).await);
        assert_eq!((cluster.probe.count("review"), cluster.probe.count("audit")), (2, 1));
    }

    async fn an_answer_of_the_wrong_type_leaves_the_question(cluster) {
        cluster.two_workers().await;
        let thread = cluster.thread(Refund::with_context);
        let paused = cluster.temporal.invoke(&thread, RefundInput { amount: 120 }).await?;
        let refusal = cluster.temporal.invoke(&thread, Command::resume("yes")).await.unwrap_err().to_string();
        assert!(refusal.contains("bool"), "{refusal}");
        assert_eq!(thread.get_state_async().await?.interrupts, paused.interrupts);
        assert_eq!(cluster.temporal.invoke(&thread, Command::resume(false)).await?.finished()?.paid, 0);
    }

    async fn subgraphs_end_as_they_do_locally(cluster) {
        cluster.two_workers().await;
        let (thread, local) = (cluster.thread(Nested::with_context), cluster.local(Nested::with_context));
        let input = NestedInput { numbers: vec![3, 4], held: vec![] };
        let paused = cluster.temporal.invoke(&thread, input.clone()).await?;
        assert_eq!(paused.interrupts[0].question::<String>()?, "Refund 25?");
        assert_eq!(cluster.temporal.invoke(&thread, Command::resume(true)).await?.finished()?.paid, 25);
        assert_eq!(cluster.probe.count("audit"), 1);

        assert!(local.invoke_async(input).await?.is_paused());
        local.invoke_async(Command::resume(true)).await?.finished()?;
        assert_eq!(record(&thread).await, record(&local).await);
    }

    async fn a_calls_breakpoints_and_labels_travel_with_it(cluster) {
        cluster.two_workers().await;
        let thread = cluster.thread(Squares::with_context);
        let stopping = thread.interrupt_before([SquaresNode::AddUp]).metadata("by", "ada");
        assert!(cluster.temporal.invoke(&stopping, numbers(3, 0)).await?.is_paused());
        assert_eq!(thread.get_state_async().await?.next, [SquaresNode::AddUp]);
        let labelled = thread.get_state_history_async(History::all().metadata("by", "ada")).await?;
        assert_eq!(labelled.len(), thread.get_state_history_async(History::all()).await?.len());
        assert_eq!(cluster.temporal.invoke(&thread, Command::proceed()).await?.finished()?.sum, 5);
    }

    async fn a_thread_forks_and_passes_between_temporal_and_one_process(cluster) {
        cluster.two_workers().await;
        let thread = cluster.thread(Hailstone::with_context);
        cluster.temporal.invoke(&thread, HailstoneInput { n: 16 }).await?.finished()?;
        let history = thread.get_state_history_async(History::all()).await?;
        let at_eight = history.iter().find(|at| at.values.n == Some(8)).unwrap().id;

        let edit = Command::proceed().update(HailstoneUpdate { n: Some(5), ..Default::default() });
        let forked = cluster.temporal.invoke(&thread.at(at_eight), edit).await?.finished()?;
        assert_eq!(forked.path, [16, 5, 16, 8, 4, 2]);
        assert_eq!(thread.at(history[0].id).get_state_async().await?.values.path, Some(vec![16, 8, 4, 2]));

        let replayed = thread.at(at_eight).invoke_async(Command::proceed()).await?.finished()?;
        assert_eq!(replayed.path, [16, 8, 4, 2]);
        let continued = cluster.temporal.invoke(&thread, HailstoneInput { n: 2 }).await?.finished()?;
        assert_eq!(continued.path, [16, 8, 4, 2, 2]);
    }
}
