//! Faults of LangGraph that are not copied, numbered as in the conformance rules. 2 is in `travel`, 5 in `updates`,
//! and 11 to 13 are in `subgraphs`.

use std::collections::HashMap;

use pregel_runtime::Error;
use pregel_runtime::prelude::*;

use crate::graphs::*;
use crate::rig::*;

#[node(write = "log")]
fn ask_twice(#[context] probe: &Probe, ctx: &Ctx) -> Logged {
    let first = ctx.interrupt("first?")?;
    probe.enter("between")?;
    Ok(vec![first, ctx.interrupt("second?")?])
}

logging! { Twice { nodes { ask_twice } edges { START -> ask_twice; } } }

#[test]
fn bug_01_an_answer_is_not_reused_for_the_next_question() {
    everywhere(|rig| {
        let graph = open!(rig, Twice);
        run!(rig, graph);
        let second = run!(rig, graph, Command::resume("one"));
        assert_eq!(run!(rig, graph, Command::proceed()).asked, second.asked);
        assert_eq!(run!(rig, graph, Command::resume("two")).done(), "one two");
    });
}

#[test]
fn bug_03_a_task_that_fails_after_its_answer_has_no_question_pending_and_keeps_the_answer() {
    each_saver(|rig| {
        let graph = open!(rig, Twice);
        run!(rig, graph);
        rig.probe.fail_once("between");
        let parts: Vec<_> = graph.stream(Command::resume("one"), StreamMode::UPDATES).collect();
        assert!(matches!(parts[..], [Err(Error::NodeFailed { .. })]), "{parts:?}");
        assert_eq!((graph.get_state().unwrap().interrupts, rig.status()), (vec![], ThreadStatus::Failed));
        rig.untouched(|| assert_fails!(graph.invoke(Command::resume("other")), Error::NoPendingInterrupt { .. }));
        run!(rig, graph, Command::proceed());
        assert_eq!(run!(rig, graph, Command::resume("two")).done(), "one two");
    });
}

#[node(send = "job: u8")]
fn hand_out() -> [Goto; 2] {
    [Goto::job(1), Goto::job(2)]
}

#[node(write = "log")]
fn job(#[payload] number: u8) -> Vec<String> {
    vec![format!("job{number}")]
}

logging! {
    Jobs {
        nodes { hand_out, job, after = work, #[defer] deferred = work }
        edges { START -> hand_out -> deferred; job -> after; }
    }
}

#[test]
fn bug_04_a_deferred_node_waits_for_sends_across_a_pause() {
    everywhere(|rig| {
        let graph = open!(rig, Jobs);
        run!(rig, graph.interrupt_before([JobsNode::Job]));
        assert_eq!(graph.get_state().unwrap().next, [JobsNode::Job; 2]);
        assert_eq!(run!(rig, graph, Command::proceed()).done(), "job1 job2 after deferred");
    });
}

#[node(subscribe = "left, right", write = "log")]
fn listen() -> Vec<String> {
    words("heard")
}

#[node(subscribe = "log")]
fn follow() {}

graph! {
    Listening {
        context: Probe,
        channels { #[input] left: u8, #[input] right: u8, #[output] #[reduce(append)] log: Vec<String> }
        nodes { listen, follow }
    }
}

#[test]
fn bug_06_an_update_consumes_the_trigger_of_a_join_a_subscriber_and_a_deferred_node() {
    each_saver(|rig| {
        let fan = open!(rig, Fan).thread("join");
        let sources = [FanNode::A, FanNode::P, FanNode::Q].map(|node| (node, FanUpdate::default()));
        fan.update_state(StateUpdate::as_nodes(sources)).unwrap();
        assert_eq!(fan.get_state().unwrap().next, [FanNode::Z]);
        fan.update_state(StateUpdate::as_node(FanNode::Z, adding!(FanUpdate, "Z"))).unwrap();
        assert_eq!(run!(rig, fan, Command::proceed()).done(), "Z");

        let listening = open!(rig, Listening).thread("subscriber");
        run!(rig, listening.interrupt_before([ListeningNode::Listen]), ListeningInput { left: 1, right: 2 });
        listening.update_state(StateUpdate::as_node(ListeningNode::Listen, adding!(ListeningUpdate, "told"))).unwrap();
        assert_eq!(run!(rig, listening, Command::proceed()).done(), "told");

        let jobs = open!(rig, Jobs).thread("deferred");
        run!(rig, jobs.interrupt_before([JobsNode::Deferred]));
        jobs.update_state(StateUpdate::as_node(JobsNode::Deferred, adding!(JobsUpdate, "D"))).unwrap();
        assert_eq!(run!(rig, jobs, Command::proceed()).done(), "job1 job2 after D");
    });
}

#[test]
fn bug_07_inference_counts_sends_earlier_updates_and_a_node_with_two_triggers() {
    each_saver(|rig| {
        let jobs = open!(rig, Jobs);
        run!(rig, jobs.interrupt_after([JobsNode::Job]));
        jobs.update_state(StateUpdate::values(JobsUpdate::default())).unwrap();
        assert_eq!(jobs.get_state().unwrap().next, [JobsNode::After]);
        jobs.update_state(StateUpdate::as_node(JobsNode::After, JobsUpdate::default())).unwrap();
        jobs.update_state(StateUpdate::values(JobsUpdate::default())).unwrap();
        assert!(!jobs.get_state().unwrap().next.contains(&JobsNode::After));

        let listening = open!(rig, Listening).thread("two triggers");
        run!(rig, listening.interrupt_after([ListeningNode::Listen]), ListeningInput { left: 1, right: 2 });
        listening.update_state(StateUpdate::values(adding!(ListeningUpdate, "edit"))).unwrap();
        assert_eq!(run!(rig, listening, Command::proceed()).done(), "heard edit");
    });
}

#[node(write = "owner, log")]
fn seize(greedy: bool, ctx: &Ctx) -> (Option<String>, Vec<String>) {
    ((greedy || ctx.node() == "a").then(|| ctx.node().into()), words(ctx.node()))
}

graph! {
    Seizing {
        context: Probe,
        channels {
            #[input] greedy: bool,
            #[allow(write_conflict)] owner: String,
            #[output] #[reduce(append)] log: Vec<String>,
        }
        nodes { a = seize, b = seize }
        edges { START -> [a, b]; }
    }
}

#[test]
fn bugs_08_and_09_after_a_write_conflict_the_thread_is_failed_readable_and_can_be_ended() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Seizing).durability(durability);
        assert_fails!(call!(rig, graph, SeizingInput { greedy: true }), Error::WriteConflict { channel: "owner", .. });
        let state = graph.get_state().unwrap();
        assert_eq!((&*log(&state.values), &state.values.owner, state.status), ("", &None, Some(ThreadStatus::Failed)));
        assert_eq!(history(&graph).pop().unwrap().next, [SeizingNode::A, SeizingNode::B]);
        assert_fails!(call!(rig, graph, Command::proceed()), Error::WriteConflict { .. });
        graph.update_state(StateUpdate::end()).unwrap();
        assert_eq!((&*log(&graph.get_state().unwrap().values), rig.status()), ("", ThreadStatus::Done));
    });
}

graph! {
    Noting {
        context: Probe,
        channels { #[allow(never_written)] #[output(optional)] note: u8, #[output] #[reduce(append)] log: Vec<String> }
        nodes { q = ask }
        edges { START -> q; }
    }
}

#[test]
fn bug_10_the_later_of_two_commands_sets_the_channel() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Noting).durability(durability);
        run!(rig, graph);
        for note in [1, 2] {
            run!(rig, graph, Command::proceed().update(NotingUpdate { note: Some(note), log: None }));
            assert_eq!(graph.get_state().unwrap().values.note, Some(note));
        }
        run!(rig, graph, Command::resume("yes"));
        assert_eq!(graph.get_state().unwrap().values.note, Some(2));
    });
}

#[test]
fn bug_13_any_durability_works_without_a_saver() {
    for durability in DURABILITIES {
        let output = Line::with_context(Probe::default()).durability(durability).invoke(LineInput::default());
        assert_eq!(log(&output.unwrap().value), "a b c");
    }
}

#[node(write = "log")]
fn total(#[payload] prices: &HashMap<String, u32>, #[context] probe: &Probe) -> Logged {
    probe.enter("total")?;
    Ok(vec![prices.values().sum::<u32>().to_string()])
}

#[router(goto = "ship, END")]
fn if_urgent(urgent: bool) -> Goto {
    if urgent { Goto::ship } else { Goto::END }
}

graph! {
    Totals {
        context: Probe,
        channels {
            #[input] carts: Vec<HashMap<String, u32>>,
            #[input] urgent: bool,
            #[output] #[reduce(append)] log: Vec<String>,
        }
        nodes { #[cache] total, ship = work }
        edges { START -> each(total in carts); total -> route(if_urgent); }
    }
}

#[test]
fn bugs_14_and_17_equal_inputs_all_hit_the_cache_and_routers_decide_anew() {
    everywhere(|rig| {
        // Each map has its own hasher, and so its own order.
        let cart = || (0..20).map(|price| (format!("item {price}"), price)).collect();
        let graph = open!(rig, Totals);
        assert_eq!(run!(rig, graph, TotalsInput { carts: vec![cart()], urgent: false }).done(), "190");
        assert_eq!(rig.probe.ran(), "total");
        let again = run!(rig, graph.thread("other"), TotalsInput { carts: vec![cart(), cart()], urgent: true });
        assert_eq!((&*again.done(), &*rig.probe.ran()), ("190 190 ship", "ship"));
    });
}

#[node(write = "handle")]
fn connect(#[context] probe: &Probe) -> Result<u8, BoxError> {
    probe.enter("connect").map(|()| 1)
}

#[router(goto = "z, END")]
fn if_flagged(flag: Option<bool>) -> Goto {
    if flag == Some(true) { Goto::z } else { Goto::END }
}

graph! {
    Fleeting {
        context: Probe,
        channels {
            #[input] #[ephemeral] flag: bool,
            #[output(optional)] #[untracked] handle: u8,
            #[output] #[reduce(append)] log: Vec<String>,
        }
        nodes { connect, q = ask, z = work }
        edges { START -> [connect, q]; q -> route(if_flagged); }
    }
}

#[test]
fn bug_15_a_router_sees_an_ephemeral_channel_and_an_untracked_writer_stays_finished() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Fleeting).durability(durability);
        run!(rig, graph, FleetingInput { flag: true });
        assert_eq!(run!(rig, graph, Command::resume("yes")).done(), "q=yes z");
        assert_eq!(rig.probe.ran(), "connect q q z");
    });
}

#[node(write = "items, arrived")]
fn gather(ctx: &Ctx) -> (Vec<String>, String) {
    (words(ctx.node()), ctx.node().into())
}

#[node(subscribe = "arrived")]
fn gathered(_items: Option<&[String]>) {}

graph! {
    Gathering {
        context: Probe,
        channels { #[topic(accumulate)] items: Vec<String>, #[barrier("a", "b", "c")] arrived: String }
        nodes { a = gather, b = gather, c = gather, gathered }
        edges { START -> a -> b -> c; }
    }
}

#[test]
fn bug_16_a_checkpoint_stored_in_the_background_holds_nothing_of_later_steps() {
    everywhere(|rig| {
        let graph = open!(rig, Gathering).durability(Durability::Async);
        run!(rig, graph);
        let sizes = |state: &GatheringState| {
            (state.items.as_ref().map_or(0, Vec::len), state.arrived.as_ref().map_or(0, |names| names.len()))
        };
        let seen: Vec<_> = history(&graph).iter().map(|snapshot| sizes(&snapshot.values)).collect();
        assert_eq!(seen, [(0, 0), (0, 0), (1, 1), (2, 2), (3, 3), (3, 0)]);
    });
}
