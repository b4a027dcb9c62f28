//! `update_state` and `bulk_update_state`.

use std::time::Duration;

use pregel_runtime::Error;
use pregel_runtime::checkpoint::Source;
use pregel_runtime::prelude::*;

use crate::graphs::*;
use crate::rig::*;

#[test]
fn an_update_stands_in_for_a_node_and_takes_its_edges() {
    everywhere(|rig| {
        let graph = open!(rig, Line);
        run!(rig, graph.interrupt_before([LineNode::B]));
        let id = graph.update_state(StateUpdate::as_node(LineNode::B, adding!(LineUpdate, "edit"))).unwrap();
        let state = graph.get_state().unwrap();
        assert_eq!((state.id, state.source, state.next), (id, Source::Update, vec![LineNode::C]));
        assert_eq!((&*run!(rig, graph, Command::proceed()).done(), &*rig.probe.ran()), ("a edit c", "a c"));
    });
}

#[test]
fn without_a_name_it_stands_in_for_the_node_that_ran_last() {
    each_saver(|rig| {
        let graph = open!(rig, Line);
        graph.update_state(StateUpdate::values(adding!(LineUpdate, "seed"))).unwrap();
        assert_eq!(graph.get_state().unwrap().next, [LineNode::A]);
        run!(rig, graph.interrupt_after([LineNode::B]), Command::proceed());
        graph.update_state(StateUpdate::values(adding!(LineUpdate, "edit"))).unwrap();
        assert_eq!(run!(rig, graph, Command::proceed()).done(), "seed a b edit c");
    });
}

logging! { Pair { nodes { a = work, b = work, z = work } edges { START -> [a, b]; [a, b] -> z; } } }

#[test]
fn it_needs_a_name_after_parallel_nodes_and_in_a_half_finished_step() {
    each_saver(|rig| {
        let graph = open!(rig, Pair);
        let unnamed = || graph.update_state(StateUpdate::values(PairUpdate::default()));
        run!(rig, graph.interrupt_before([PairNode::Z]));
        rig.untouched(
            || assert_fails!(unnamed(), Error::AmbiguousUpdate { candidates, .. } if *candidates == ["a", "b"]),
        );
        rig.probe.fail_once("b");
        assert_fails!(graph.invoke(PairInput::default()), Error::NodeFailed { .. });
        rig.untouched(|| assert_fails!(unnamed(), Error::AmbiguousUpdate { .. }));
    });
}

/// Suspected bug 5.
#[test]
fn it_keeps_the_writes_of_tasks_that_had_finished() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Fan).durability(durability);
        run!(rig, graph);
        let both = [(FanNode::Q, adding!(FanUpdate, "Q")), (FanNode::P, adding!(FanUpdate, "P"))];
        graph.update_state(StateUpdate::as_nodes(both)).unwrap();
        rig.probe.ran();
        assert_eq!((&*run!(rig, graph, Command::proceed()).done(), &*rig.probe.ran()), ("a Q P z", "z"));
    });
}

#[test]
fn end_applies_the_finished_tasks_and_drops_the_others() {
    each_saver(|rig| {
        let graph = open!(rig, Fan);
        run!(rig, graph);
        graph.update_state(StateUpdate::end()).unwrap();
        let state = graph.get_state().unwrap();
        assert_eq!((&*log(&state.values), state.next, state.status), ("a", vec![], Some(ThreadStatus::Done)));
    });
}

#[test]
fn copy_makes_a_sibling_with_the_same_values_and_work() {
    each_saver(|rig| {
        let graph = open!(rig, Line);
        run!(rig, graph);
        let from = before(&graph, LineNode::C);
        graph.at(from.id).update_state(StateUpdate::copy()).unwrap();
        let copy = graph.get_state().unwrap();
        assert_eq!((copy.source, copy.parent, copy.step), (Source::Fork, from.parent, from.step + 1));
        assert_eq!((copy.values, copy.next), (from.values, from.next));
    });
}

#[test]
fn a_bulk_update_builds_a_history_without_running_a_node() {
    each_saver(|rig| {
        let graph = open!(rig, Line);
        let updates = vec![
            StateUpdate::input(LineInput::default()),
            StateUpdate::as_node(LineNode::START, adding!(LineUpdate, "in")),
            StateUpdate::as_node(LineNode::A, adding!(LineUpdate, "A")),
        ];
        tokio().block_on(graph.bulk_update_state_async(updates)).unwrap();
        let steps: Vec<_> = history(&graph).iter().map(|at| (at.step, at.source)).collect();
        assert_eq!(steps, [(-1, Source::Input), (0, Source::Update), (1, Source::Update)]);
        assert_eq!((&*run!(rig, graph, Command::proceed()).done(), &*rig.probe.ran()), ("in A b c", "b c"));
    });
}

#[test]
fn a_stored_input_runs_later() {
    everywhere(|rig| {
        let graph = open!(rig, Line);
        graph.update_state(StateUpdate::input(LineInput { log: Some(words("in")) })).unwrap();
        assert_eq!((rig.status(), &*rig.probe.ran()), (ThreadStatus::Paused, ""));
        assert_eq!(run!(rig, graph, Command::proceed()).done(), "in a b c");
    });
}

#[test]
fn a_bulk_update_that_fails_stores_none_of_it() {
    each_saver(|rig| {
        let graph = open!(rig, Pair);
        let failing = || {
            let both = [PairNode::A, PairNode::B].map(|node| (node, adding!(PairUpdate, "lost")));
            graph.bulk_update_state([StateUpdate::as_nodes(both), StateUpdate::values(PairUpdate::default())])
        };
        assert_fails!(failing(), Error::AmbiguousUpdate { .. });
        assert_eq!(graph.thread_info().unwrap(), None);
        run!(rig, graph);
        rig.untouched(|| assert_fails!(failing(), Error::AmbiguousUpdate { .. }));
    });
}

#[router(goto = "END")]
async fn never(#[context] probe: &Probe) -> Result<Goto, BoxError> {
    probe.enter("never")?;
    std::future::pending().await
}

logging! { Stuck { nodes { a = work, b = work } edges { START -> a -> b -> route(never); } } }

#[test]
fn a_bulk_update_that_is_dropped_stores_none_of_it() {
    each_saver(|rig| {
        let (graph, tokio) = (open!(rig, Stuck), tokio());
        let update = |node| StateUpdate::as_node(node, adding!(StuckUpdate, "word"));
        tokio.block_on(graph.update_state_async(update(StuckNode::START))).unwrap();
        rig.unchanged(|| {
            tokio.block_on(async {
                let mut bulk =
                    Box::pin(graph.bulk_update_state_async(vec![update(StuckNode::A), update(StuckNode::B)]));
                while rig.probe.ran().is_empty() {
                    assert!(tokio::time::timeout(Duration::from_millis(1), &mut bulk).await.is_err());
                }
            });
            eventually(|| rig.status() != ThreadStatus::Running);
        });
    });
}
