//! Replays and forks, at the root and inside subgraphs.

use pregel_runtime::checkpoint::Source;
use pregel_runtime::prelude::*;
use pregel_runtime::{Error, Graph};

use crate::graphs::*;
use crate::rig::*;

#[test]
fn a_replay_forks_and_leaves_the_old_branch_readable() {
    everywhere(|rig| {
        let graph = open!(rig, Line);
        run!(rig, graph);
        let (old, from) = (history(&graph), before(&graph, LineNode::B));
        rig.probe.ran();
        let command = Command::proceed().update(adding!(LineUpdate, "new"));
        assert_eq!((&*run!(rig, graph.at(from.id), command).done(), &*rig.probe.ran()), ("a new b c", "b c"));
        let all = history(&graph);
        let fork = &all[old.len()];
        assert_eq!((fork.source, fork.parent, fork.step), (Source::Fork, Some(from.id), from.step + 1));
        assert!(old.iter().zip(&all).all(|(old, now)| old.id == now.id && old.values == now.values));
        assert_eq!(log(&graph.get_state().unwrap().values), "a new b c");
    });
}

#[test]
fn an_update_or_an_input_at_an_old_checkpoint_forks() {
    everywhere(|rig| {
        let graph = open!(rig, Line);
        run!(rig, graph);
        let from = graph.at(before(&graph, LineNode::B).id);
        let id = from.update_state(StateUpdate::values(adding!(LineUpdate, "edit"))).unwrap();
        assert_eq!(rig.status(), ThreadStatus::Paused);
        assert_eq!(run!(rig, graph.at(id), Command::proceed()).done(), "a edit b c");
        assert!(history(&graph).iter().all(|snapshot| snapshot.source != Source::Fork));
        assert_eq!(run!(rig, from).done(), "a a b c");
    });
}

#[test]
fn a_replay_asks_its_questions_again() {
    everywhere(|rig| {
        let graph = open!(rig, Asking);
        run!(rig, graph);
        run!(rig, graph, Command::resume("yes"));
        assert_eq!(run!(rig, graph.at(before(&graph, AskingNode::Q).id), Command::proceed()).questions(), "q?");
        assert_eq!(run!(rig, graph, Command::resume("no")).done(), "a q=no c");
    });
}

/// Suspected bug 2.
#[test]
fn an_answer_at_an_old_checkpoint_forks_and_keeps_the_tasks_that_had_finished() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Fan).durability(durability);
        let asked = run!(rig, graph).asked;
        let old = graph.at(graph.get_state().unwrap().id);
        run!(rig, graph, Command::answer(asked[0].id, "1"));
        let first = (run!(rig, graph, Command::resume("2")).done(), graph.get_state().unwrap().id);
        rig.probe.ran();
        assert_eq!((&*run!(rig, old, Command::resume("3")).done(), &*rig.probe.ran()), ("a p=1 q=3 z", "q z"));
        assert_eq!(run!(rig, old, Command::answer(asked[0].id, "4")).questions(), "q?");
        assert_eq!(run!(rig, graph, Command::resume("5")).done(), "a p=4 q=5 z");
        assert_eq!(log(&graph.at(first.1).get_state().unwrap().values), first.0);
        rig.untouched(|| {
            assert_fails!(call!(rig, graph.at(first.1), Command::resume("6")), Error::NoPendingInterrupt { .. });
        });
    });
}

#[test]
fn a_question_that_an_update_or_an_input_passed_over_can_still_be_answered_where_it_was_asked() {
    everywhere(|rig| {
        let graph = open!(rig, Asking);
        run!(rig, graph);
        let first = graph.get_state().unwrap().id;
        run!(rig, graph);
        let second = graph.get_state().unwrap().id;
        graph.update_state(StateUpdate::as_node(AskingNode::Q, adding!(AskingUpdate, "edit"))).unwrap();
        assert_eq!(run!(rig, graph.at(first), Command::resume("1")).done(), "a q=1 c");
        assert_eq!(run!(rig, graph.at(second), Command::resume("2")).done(), "a a q=2 c");
    });
}

/// Runs `Outer` to its end, and gives the run of its subgraph.
fn finish(rig: &Rig, graph: &Outer) -> Graph<InnerState> {
    run!(rig, graph);
    let namespace = graph.get_state().unwrap().tasks[0].namespace.clone().unwrap();
    run!(rig, graph, Command::resume("1"));
    assert_eq!(run!(rig, graph, Command::resume("2")).done(), "a i x=1 j y=2 z");
    rig.probe.ran();
    graph.inside(&namespace).unwrap().typed().unwrap()
}

#[test]
fn a_replay_inside_a_subgraph_goes_on_from_that_checkpoint() {
    everywhere(|rig| {
        let graph = open!(rig, Outer);
        let from = before(&finish(rig, &graph), InnerNode::J);
        assert_eq!(log(&from.values), "a i x=1");
        assert_eq!((&*run!(rig, graph.at(from.id), Command::proceed()).questions(), &*rig.probe.ran()), ("y?", "j y"));
        assert_eq!(run!(rig, graph, Command::resume("3")).done(), "a i x=1 j y=3 z");
    });
}

#[test]
fn a_replay_in_front_of_a_subgraph_restarts_it() {
    everywhere(|rig| {
        let graph = open!(rig, Outer);
        drop(finish(rig, &graph));
        let replayed = run!(rig, graph.at(before(&graph, OuterNode::Inner).id), Command::proceed());
        assert_eq!((&*replayed.questions(), &*rig.probe.ran()), ("x?", "i x"));
    });
}

#[test]
fn an_answer_at_a_subgraphs_old_checkpoint_reaches_that_checkpoints_question() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Outer).durability(durability);
        let inner = finish(rig, &graph);
        let (at_x, at_y) = (before(&inner, InnerNode::X).id, before(&inner, InnerNode::Y).id);
        assert_eq!(run!(rig, graph.at(at_x), Command::resume("3")).questions(), "y?");
        assert_eq!(run!(rig, graph, Command::resume("4")).done(), "a i x=3 j y=4 z");
        assert_eq!(run!(rig, graph.at(at_y), Command::resume("5")).done(), "a i x=1 j y=5 z");
    });
}

#[test]
fn an_update_at_a_subgraphs_old_checkpoint_forks_every_level() {
    everywhere(|rig| {
        let graph = open!(rig, Outer);
        let inner = finish(rig, &graph);
        let from = before(&inner, InnerNode::Y).id;
        let update = |words| StateUpdate::as_node(InnerNode::Y, adding!(InnerUpdate, words));
        let id = inner.at(from).update_state(update("one")).unwrap();
        assert_eq!((inner.get_state().unwrap().parent, rig.status()), (Some(from), ThreadStatus::Paused));
        assert_eq!(run!(rig, graph.at(id), Command::proceed()).done(), "a i x=1 j one z");
        inner.at(from).update_state(update("two")).unwrap();
        assert_eq!(run!(rig, graph, Command::proceed()).done(), "a i x=1 j two z");
    });
}

#[node(write = "log")]
fn ask_then_delegate(#[context] probe: &Probe, ctx: &Ctx) -> Logged {
    let log = Some(vec![ctx.interrupt("what?")?]);
    let mut log = Line::with_context(probe.clone()).within(ctx).invoke(LineInput { log })?.finished()?.log;
    log.push(ctx.interrupt("and?")?);
    Ok(log)
}

logging! { Relay { nodes { ask_then_delegate } edges { START -> ask_then_delegate; } } }

#[test]
fn a_fork_does_not_take_up_a_nested_run_of_the_branch_that_it_left() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Relay).durability(durability);
        let what = run!(rig, graph).asked[0].id;
        let old = graph.at(graph.get_state().unwrap().id);
        run!(rig, graph, Command::resume("old"));
        run!(rig, old, Command::answer(what, "new"));
        assert_eq!(run!(rig, graph, Command::resume("end")).done(), "new a b c end");

        let update = graph.update_state(StateUpdate::as_node(RelayNode::START, RelayUpdate::default())).unwrap();
        for answer in ["first", "second"] {
            assert_eq!(run!(rig, graph.at(update), Command::proceed()).questions(), "what?");
            run!(rig, graph, Command::resume(answer));
        }
        assert_eq!(run!(rig, graph, Command::resume("end")).done(), "new a b c end second a b c end");
    });
}

#[test]
fn a_remembering_subgraph_follows_the_fork_even_when_a_later_call_reaches_it() {
    everywhere(|rig| {
        let graph = open!(rig, Host);
        run!(rig, graph);
        let after_one = graph.at(graph.get_state().unwrap().id);
        run!(rig, graph);
        run!(rig, graph);
        assert!(run!(rig, after_one.interrupt_after([HostNode::A])).paused);
        let visitor = graph.inside(&"visitor".parse().unwrap()).unwrap().typed::<VisitorState>().unwrap();
        assert_eq!(visitor.get_state().unwrap().values.visits, Some(1));
        let second_fork = graph.at(graph.get_state().unwrap().id);
        assert_eq!(run!(rig, graph, Command::proceed()).done(), "a visit1 a visit2");

        second_fork.update_state(StateUpdate::values(adding!(HostUpdate, "edit"))).unwrap();
        graph.prune(1).unwrap();
        assert_eq!(run!(rig, graph, Command::proceed()).done(), "a visit1 a edit visit2");
    });
}

#[test]
fn a_subgraphs_checkpoint_whose_enclosing_step_was_never_stored_is_refused() {
    each_saver(|rig| {
        let graph = open!(rig, Host).durability(Durability::Exit);
        run!(rig, graph);
        run!(rig, graph);
        for snapshot in history(&graph.inside(&"visitor".parse().unwrap()).unwrap()) {
            rig.untouched(|| {
                assert_fails!(graph.at(snapshot.id).invoke(Command::proceed()), Error::UnknownCheckpoint { .. });
            });
        }
    });
}
