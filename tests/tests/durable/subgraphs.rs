//! Graphs inside a task: their pauses, their memory and what they hand back.

use std::time::Duration;

use pregel_runtime::Error;
use pregel_runtime::prelude::*;

use crate::graphs::*;
use crate::rig::*;

#[test]
fn a_subgraph_goes_on_where_it_paused_and_hands_back_only_its_additions() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Outer).durability(durability);
        assert_eq!((&*run!(rig, graph).questions(), &*rig.probe.ran()), ("x?", "a i x"));
        assert_eq!((&*run!(rig, graph, Command::resume("1")).questions(), &*rig.probe.ran()), ("y?", "j x y"));
        rig.unchanged(|| assert_fails!(call!(rig, graph, Command::resume(2)), Error::WrongAnswer { node: "y", .. }));
        assert_eq!(run!(rig, graph, Command::resume("2")).done(), "a i x=1 j y=2 z");
    });
}

logging! { Deep { nodes { outer: Outer, beside: Asking } edges { START -> [outer, beside]; } } }

#[test]
fn questions_at_different_depths_are_answered_by_id_and_shown_at_each_level() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Deep).durability(durability);
        let paused = run!(rig, graph);
        assert_eq!(paused.questions(), "q? x?");
        let state = graph.get_state_with_subgraphs().unwrap();
        let inner = state.tasks[1].state.as_ref().unwrap().tasks[0].state.as_ref().unwrap();
        let inner = inner.typed::<InnerState>().unwrap();
        assert_eq!((&*log(&inner.values), inner.next), ("a i", vec![InnerNode::X]));
        assert_eq!(inner.interrupts, paused.asked[1..]);
        assert!(graph.get_state().unwrap().tasks[1].state.is_none());

        let both = Command::answer(paused.asked[0].id, "0").and_answer(paused.asked[1].id, "1");
        assert_eq!(run!(rig, graph, both).questions(), "y?");
        rig.probe.ran();
        assert_eq!(run!(rig, graph, Command::resume("2")).done(), "a q=0 c a i x=1 j y=2 z");
        assert_eq!(rig.probe.ran(), "y z");
    });
}

#[node(write = "log")]
fn delegate(#[context] probe: &Probe, ctx: &Ctx) -> Logged {
    let child = Asking::with_context(probe.clone()).within(ctx);
    let first = child.invoke(AskingInput::default())?.finished()?.log;
    Ok(child.invoke(AskingInput { log: Some(first) })?.finished()?.log)
}

logging! { Delegating { nodes { delegate } edges { START -> delegate; } } }

#[test]
fn graphs_run_within_a_node_pause_it_and_do_not_repeat() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Delegating).durability(durability);
        assert_eq!((&*run!(rig, graph).questions(), &*rig.probe.ran()), ("q?", "a q"));
        rig.unchanged(|| assert_fails!(call!(rig, graph, Command::resume(1)), Error::WrongAnswer { .. }));
        rig.probe.ran();
        assert_eq!((&*run!(rig, graph, Command::resume("1")).questions(), &*rig.probe.ran()), ("q?", "a c q q"));
        assert_eq!(run!(rig, graph, Command::resume("2")).done(), "a q=1 c a q=2 c");
        assert_eq!(rig.probe.ran(), "c q");
    });
}

#[test]
fn a_failed_subgraph_goes_on_from_its_own_checkpoint() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Outer).durability(durability);
        run!(rig, graph);
        rig.probe.fail_once("j");
        assert_fails!(call!(rig, graph, Command::resume("1")), Error::NodeFailed { node: "j", .. });
        assert_eq!((graph.get_state().unwrap().interrupts, &*rig.probe.ran()), (vec![], "a i j x x"));
        assert_eq!((&*run!(rig, graph, Command::proceed()).questions(), &*rig.probe.ran()), ("y?", "j y"));
        assert_eq!(run!(rig, graph, Command::resume("2")).done(), "a i x=1 j y=2 z");
    });
}

logging! {
    Retrying {
        nodes { #[retry(Retry::attempts(2).delay(Duration::ZERO).jitter(Duration::ZERO))] inner: Inner }
        edges { START -> inner; }
    }
}

/// Suspected bug 12.
#[test]
fn a_retried_subgraph_keeps_its_place_its_namespace_and_its_answers() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Retrying).durability(durability);
        run!(rig, graph);
        let namespace = graph.get_state().unwrap().tasks[0].namespace.clone().unwrap();
        rig.probe.ran();
        rig.probe.fail_once("x");
        assert_eq!((&*run!(rig, graph, Command::resume("1")).questions(), &*rig.probe.ran()), ("y?", "j x x y"));
        let inner = graph.get_state_with_subgraphs().unwrap().tasks.remove(0).state.unwrap();
        assert_eq!((&*log(&inner.values), &inner.namespace, &inner.tasks[0].error), ("i x=1 j", &namespace, &None));
        assert_eq!(run!(rig, graph, Command::resume("2")).done(), "i x=1 j y=2");
    });
}

logging! { Forgetful { nodes { visitor: Visitor } edges { START -> visitor; } } }

#[test]
fn memory_per_task_starts_afresh_and_memory_per_thread_lasts() {
    each_durability(|rig, durability| {
        let forgetful = open!(rig, Forgetful).durability(durability).thread("other");
        let host = open!(rig, Host).durability(durability);
        run!(rig, forgetful);
        run!(rig, host);
        assert_eq!(run!(rig, forgetful).done(), "visit1 visit1");
        assert_eq!(run!(rig, host).done(), "a visit1 a visit2");
        assert_eq!(run!(rig, host.thread("third")).done(), "a visit1");
    });
}

logging! { Stateless { nodes { #[memory(none)] inner: Inner } edges { START -> inner; } } }

/// Suspected bug 13.
#[test]
fn a_subgraph_without_memory_stores_nothing_and_restarts_with_its_answers() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Stateless).durability(durability);
        run!(rig, graph);
        run!(rig, graph, Command::resume("1"));
        rig.probe.ran();
        assert_eq!(run!(rig, graph, Command::resume("2")).done(), "i x=1 j y=2");
        assert_eq!(rig.probe.ran(), "i j x y");
        assert!(rig.stored().0.iter().all(|record| record.namespace.is_empty()));
    });
}

/// Suspected bug 11.
#[test]
fn a_remembering_subgraph_runs_again_after_a_breakpoint_in_front_of_it() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Host).durability(durability);
        run!(rig, graph);
        assert!(run!(rig, graph.interrupt_before([HostNode::Visitor])).paused);
        assert_eq!(run!(rig, graph, Command::proceed()).done(), "a visit1 a visit2");
    });
}

#[test]
fn an_update_inside_a_paused_subgraph_stands_in_for_its_question() {
    everywhere(|rig| {
        let graph = open!(rig, Outer);
        run!(rig, graph);
        let namespace = graph.get_state().unwrap().tasks[0].namespace.clone().unwrap();
        let inner = graph.inside(&namespace).unwrap().typed::<InnerState>().unwrap();
        inner.update_state(StateUpdate::as_node(InnerNode::X, adding!(InnerUpdate, "edited"))).unwrap();
        assert_eq!(inner.get_state().unwrap().next, [InnerNode::J]);
        assert_eq!((graph.get_state().unwrap().interrupts, rig.status()), (vec![], ThreadStatus::Paused));
        run!(rig, graph, Command::proceed());
        assert_eq!(run!(rig, graph, Command::resume("2")).done(), "a i edited j y=2 z");
        rig.untouched(|| {
            let late = inner.update_state(StateUpdate::as_node(InnerNode::X, InnerUpdate::default()));
            assert_fails!(late, Error::Invalid { reason, .. } if reason.contains("is over"));
        });
    });
}

#[test]
fn editing_what_a_subgraph_remembers_leaves_the_thread_done() {
    each_saver(|rig| {
        let graph = open!(rig, Host);
        run!(rig, graph);
        let visitor = graph.inside(&"visitor".parse().unwrap()).unwrap().typed::<VisitorState>().unwrap();
        visitor.update_state(StateUpdate::values(VisitorUpdate { visits: Some(10.into()), log: None })).unwrap();
        assert_eq!(rig.status(), ThreadStatus::Done);
        assert_eq!(run!(rig, graph).done(), "a visit1 a visit12");
    });
}
