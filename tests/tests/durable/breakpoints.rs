//! Pauses that no node asks for.

use pregel_runtime::Error;
use pregel_runtime::prelude::*;

use crate::graphs::*;
use crate::rig::*;

logging! {
    Stops {
        nodes { #[interrupt_after] a = work, b = work, #[interrupt_before] c = work, d = work }
        edges { START -> a -> b -> [c, d]; }
    }
}

#[test]
fn declared_breakpoints_stop_after_and_before_whole_steps() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Stops).durability(durability);
        let after = run!(rig, graph);
        assert_eq!((after.paused, &*after.log, after.asked.len()), (true, "a", 0));
        assert_eq!(run!(rig, graph, Command::proceed()).log, "a b");
        let state = graph.get_state().unwrap();
        assert_eq!((state.next, state.status), (vec![StopsNode::C, StopsNode::D], Some(ThreadStatus::Paused)));
        rig.untouched(|| assert_fails!(call!(rig, graph, Command::resume("x")), Error::NoPendingInterrupt { .. }));
        assert_eq!(run!(rig, graph, Command::proceed()).done(), "a b c d");
    });
}

#[test]
fn a_calls_breakpoints_replace_the_graphs() {
    everywhere(|rig| {
        let graph = open!(rig, Stops).interrupt_after([]).interrupt_before([StopsNode::A]);
        assert_eq!((run!(rig, graph).paused, &*rig.probe.ran()), (true, ""));
        assert_eq!(run!(rig, graph, Command::proceed()).done(), "a b c d");
    });
}

#[test]
fn a_breakpoint_after_the_last_step_leaves_nothing_to_run() {
    everywhere(|rig| {
        let graph = open!(rig, Line).interrupt_after([LineNode::C]);
        assert_eq!((run!(rig, graph).paused, rig.status()), (true, ThreadStatus::Done));
        rig.untouched(|| assert_eq!(run!(rig, graph, Command::proceed()).done(), "a b c"));
    });
}

logging! { Around { nodes { stops: Stops, z = work } edges { START -> stops -> z; } } }

#[test]
fn a_subgraphs_breakpoints_pause_the_root() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Around).durability(durability);
        assert_eq!((run!(rig, graph).paused, &*rig.probe.ran()), (true, "a"));
        assert_eq!((run!(rig, graph, Command::proceed()).paused, &*rig.probe.ran()), (true, "b"));
        assert_eq!(run!(rig, graph, Command::proceed()).done(), "a b c d z");
    });
}
