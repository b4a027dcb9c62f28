//! Listing, copying, deleting and pruning whole threads.

use pregel_runtime::Error;
use pregel_runtime::prelude::*;

use crate::graphs::*;
use crate::rig::*;
use crate::spy::Spy;

#[test]
fn a_recovery_job_finds_threads_by_status_and_labels() {
    each_saver(|rig| {
        let graph = open!(rig, Asking).thread_metadata("team", "red");
        run!(rig, graph.thread("paused"));
        run!(rig, graph.thread("done"));
        run!(rig, graph.thread("done").thread_metadata("team", "blue"), Command::resume("yes"));
        rig.probe.fail_once("a");
        graph.thread("failed").invoke(AskingInput::default()).unwrap_err();
        graph
            .thread("crashed")
            .shared_saver(Spy::lasting(rig.saver.clone(), 1))
            .invoke(AskingInput::default())
            .unwrap_err();
        eventually(|| graph.thread("crashed").thread_info().unwrap().unwrap().status != ThreadStatus::Running);

        let ids = |filter| graph.threads(&filter).unwrap().into_iter().map(|thread| thread.id).collect::<Vec<_>>();
        for (status, id) in [
            (ThreadStatus::Paused, "paused"),
            (ThreadStatus::Done, "done"),
            (ThreadStatus::Failed, "failed"),
            (ThreadStatus::Crashed, "crashed"),
        ] {
            assert_eq!(ids(ThreadFilter::new().status(status)), [id]);
        }
        assert_eq!(ids(ThreadFilter::new().metadata("team", "red")), ["crashed", "failed", "paused"]);
        assert_eq!(ids(ThreadFilter::new().after("crashed").limit(2)), ["done", "failed"]);
        graph.thread("crashed").thread_metadata("seen", true).label_thread().unwrap();
        assert_eq!(ids(ThreadFilter::new().metadata("seen", true).status(ThreadStatus::Crashed)), ["crashed"]);
        assert_eq!(run!(rig, graph.thread("crashed"), Command::proceed()).questions(), "q?");
    });
}

#[test]
fn a_copy_has_the_history_the_labels_and_the_paused_subgraph_and_goes_its_own_way() {
    each_saver(|rig| {
        let (graph, copy) = (open!(rig, Outer), open!(rig, Outer).thread("copy"));
        run!(rig, graph.thread_metadata("team", "red"));
        run!(rig, graph, Command::resume("1"));
        rig.untouched(|| graph.copy_thread("copy").unwrap());
        let info = copy.thread_info().unwrap().unwrap();
        assert_eq!((info.status, &info.metadata["team"]), (ThreadStatus::Paused, &"red".into()));
        assert_eq!(history(&copy).len(), history(&graph).len());
        rig.unchanged(|| assert_eq!(run!(rig, copy, Command::resume("copy")).done(), "a i x=1 j y=copy z"));
        assert_eq!(run!(rig, graph, Command::resume("own")).done(), "a i x=1 j y=own z");
    });
}

#[test]
fn a_copy_needs_a_source_and_never_overwrites() {
    each_saver(|rig| {
        let graph = open!(rig, Line);
        run!(rig, graph);
        run!(rig, graph.thread("other"));
        rig.untouched(|| {
            for from in ["other", "t"] {
                let result = graph.thread(from).copy_thread("t");
                assert_fails!(result, Error::Invalid { reason, .. } if reason.contains("already exists"));
            }
        });
        assert_fails!(graph.thread("unknown").copy_thread("new"), Error::UnknownThread { .. });
        assert_eq!(graph.threads(&ThreadFilter::new()).unwrap().len(), 2);
    });
}

#[test]
fn a_deleted_thread_starts_afresh_with_its_subgraphs() {
    each_saver(|rig| {
        let graph = open!(rig, Host);
        run!(rig, graph);
        run!(rig, graph.thread("other"));
        let old = graph.get_state().unwrap().id;
        graph.delete_thread().unwrap();
        assert_fails!(graph.get_state(), Error::UnknownThread { .. });
        assert_fails!(graph.delete_thread(), Error::UnknownThread { .. });
        assert_eq!(run!(rig, graph).done(), "a visit1");
        assert_fails!(graph.at(old).get_state(), Error::UnknownCheckpoint { .. });
        assert_eq!(run!(rig, graph.thread("other")).done(), "a visit1 a visit2");
    });
}

#[test]
fn a_paused_subgraph_still_resumes_after_pruning() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Outer).durability(durability);
        run!(rig, graph);
        run!(rig, graph);
        run!(rig, graph, Command::resume("1"));
        assert!(graph.prune(0).unwrap() > 0);
        assert_eq!((history(&graph).len(), rig.status()), (1, ThreadStatus::Paused));
        rig.untouched(|| assert_eq!(graph.prune(1).unwrap(), 0));
        assert_eq!(run!(rig, graph, Command::resume("2")).done(), "a a i x=1 j y=2 z");
        assert_eq!(rig.probe.ran(), "y z");
    });
}

#[test]
fn pruning_keeps_forks_whose_parents_it_removes() {
    each_saver(|rig| {
        let graph = open!(rig, Line);
        run!(rig, graph, LineInput { log: Some(words("a-word-that-is-too-long-to-repeat")) });
        let (first, second) = (before(&graph, LineNode::B).id, before(&graph, LineNode::C).id);
        let forks = [(first, "one"), (second, "two")]
            .map(|(at, word)| graph.at(at).update_state(StateUpdate::values(adding!(LineUpdate, word))).unwrap());
        assert_eq!(graph.prune(2).unwrap(), 5);
        assert_eq!(history(&graph).iter().map(|at| (at.id, at.parent)).collect::<Vec<_>>(), forks.map(|id| (id, None)));
        assert_fails!(graph.at(first).get_state(), Error::UnknownCheckpoint { .. });
        let logs = forks.map(|id| words(&run!(rig, graph.at(id), Command::proceed()).done())[1..].join(" "));
        assert_eq!(logs, ["a one b c", "a b two c"]);
    });
}

#[test]
fn pruning_keeps_what_a_subgraph_remembers_and_little_else() {
    each_saver(|rig| {
        let graph = open!(rig, Host);
        for _ in 0..3 {
            run!(rig, graph);
        }
        graph.prune(1).unwrap();
        assert_eq!(rig.stored().0.len(), 2);
        assert!(run!(rig, graph).done().ends_with("visit3 a visit4"));
    });
}
