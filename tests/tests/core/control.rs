//! Edges, joins, routers, gotos, Sends and deferred nodes.

use pregel_runtime::Error;
use pregel_runtime::prelude::*;

use crate::support::{Probe, strings};

/// Writes its step and its name.
#[node(write = "ran")]
fn note(ctx: &Ctx) -> Vec<String> {
    vec![format!("{} {}", ctx.step(), ctx.node())]
}

#[node(write = "ran")]
fn work(#[payload] item: u32, ctx: &Ctx) -> Vec<String> {
    vec![format!("{} item {item}", ctx.step())]
}

graph! {
    Uneven {
        channels { #[output] #[reduce(append)] ran: Vec<String> }
        nodes { short = note, long = note, longer = note, joined = note, #[allow(runs_twice)] eager = note }
        edges {
            START -> [short, long];
            long -> longer -> eager;
            short -> eager;
            [short, longer] -> joined -> END;
        }
    }
}

#[test]
fn a_join_waits_for_uneven_paths_and_plain_edges_do_not() {
    let expected = ["1 long", "1 short", "2 eager", "2 longer", "3 eager", "3 joined"];
    assert_eq!(run!(Uneven::new(), UnevenInput {}).unwrap().ran, expected);
}

#[node(write = "picked")]
fn choose(wanted: &str) -> String {
    wanted.to_owned()
}

#[router(goto = "a, b, END")]
fn pick(picked: &str) -> Result<Vec<Goto>, String> {
    let target = |letter| match letter {
        'a' => Ok(Goto::a),
        'b' => Ok(Goto::b),
        '.' => Ok(Goto::END),
        _ => Err(format!("no route for {letter}")),
    };
    picked.chars().map(target).collect()
}

graph! {
    Routed {
        channels { #[input] wanted: String, picked: String, #[output] #[reduce(append)] ran: Vec<String> }
        nodes { choose, a = note, b = note }
        edges { START -> choose -> route(pick); }
    }
}

#[test]
fn a_router_sees_its_nodes_write_and_picks_none_one_or_several() {
    let ran = |wanted: &str| run!(Routed::new(), RoutedInput { wanted: wanted.into() }).unwrap().ran;
    assert_eq!(ran(""), [""; 0]);
    assert_eq!(ran("."), [""; 0]);
    assert_eq!(ran("b"), ["2 b"]);
    assert_eq!(ran("b.ab"), ["2 a", "2 b"]);
}

#[test]
fn a_routers_error_names_the_router() {
    let error = run!(Routed::new(), RoutedInput { wanted: "x".into() }).unwrap_err();
    assert_eq!(error.to_string(), "graph `Routed`, step 1: node `pick` failed: no route for x");
}

#[node(write = "sum")]
fn add(#[payload] n: u32) -> u32 {
    n
}

#[router(send = "work: u32")]
fn forward(sum: u32) -> Goto {
    Goto::work(sum)
}

graph! {
    Apart {
        channels {
            #[input] items: Vec<u32>,
            #[output] #[reduce(add)] sum: u32 = 100,
            #[output] #[reduce(append)] ran: Vec<String>,
        }
        nodes { add, work }
        edges { START -> each(add in items) -> route(forward); }
    }
}

#[test]
fn a_router_sees_its_own_tasks_writes_and_no_siblings() {
    let output = run!(Apart::new(), ApartInput { items: vec![1, 2] }).unwrap();
    assert_eq!(output, ApartOutput { sum: 103, ran: strings(&["2 item 101", "2 item 102"]) });
}

#[test]
fn a_lone_tasks_write_is_folded_once_although_its_router_saw_it() {
    let output = run!(Apart::new(), ApartInput { items: vec![1] }).unwrap();
    assert_eq!(output, ApartOutput { sum: 101, ran: strings(&["2 item 101"]) });
}

#[node(write = "ran", goto = "zed", send = "work: u32")]
fn command() -> (Vec<String>, [Goto; 3]) {
    (strings(&["update"]), [Goto::work(9), Goto::zed, Goto::work(8)])
}

#[router(send = "work: u32")]
fn one_more() -> Goto {
    Goto::work(7)
}

graph! {
    Commanded {
        channels { #[output] #[reduce(append)] ran: Vec<String> }
        nodes { #[allow(goto_and_edges)] command, zed = note, edge = note, work }
        edges { START -> command -> edge; command -> route(one_more); }
    }
}

#[test]
fn gotos_edges_and_sends_add_up_and_fold_by_name_then_by_position() {
    let expected = ["update", "2 edge", "2 zed", "2 item 9", "2 item 8", "2 item 7"];
    assert_eq!(run!(Commanded::new(), CommandedInput {}).unwrap().ran, expected);
}

#[node(send = "work: u32")]
fn scatter(items: &[u32]) -> Vec<Goto> {
    items.iter().copied().map(Goto::work).collect()
}

graph! {
    Plain {
        channels { #[input] items: Vec<u32>, #[output] #[reduce(append)] ran: Vec<String> }
        nodes { scatter, work, reduce = note }
        edges { START -> scatter; work -> reduce; }
    }
}

#[test]
fn a_plain_edge_from_a_send_target_fires_only_if_a_send_ran() {
    assert_eq!(run!(Plain::new(), PlainInput { items: vec![] }).unwrap().ran, [""; 0]);
    assert_eq!(run!(Plain::new(), PlainInput { items: vec![5, 5] }).unwrap().ran, ["2 item 5", "2 item 5", "3 reduce"]);
}

graph! {
    Each {
        channels { #[input] items: Vec<u32>, #[output] #[reduce(append)] ran: Vec<String> }
        nodes { scatter, work, reduce = note }
        edges { START -> scatter -> each(work) -> reduce; }
    }
}

graph! {
    EachIn {
        channels { #[input] items: Vec<u32>, #[output] #[reduce(append)] ran: Vec<String> }
        nodes { work, beside = note, reduce = note }
        edges { START -> each(work in items); START -> beside; [work, beside] -> reduce; }
    }
}

#[test]
fn each_runs_its_reduce_node_once_for_any_number_of_items() {
    let names = |ran: Vec<String>| ran.iter().map(|line| line[2..].to_owned()).collect::<Vec<_>>();
    for count in [0, 1, 3, 2_500] {
        let items: Vec<u32> = (0..count).rev().collect();
        let mut expected: Vec<_> = items.iter().map(|item| format!("item {item}")).chain(["reduce".into()]).collect();
        assert_eq!(names(run!(Each::new(), EachInput { items: items.clone() }).unwrap().ran), expected);
        expected.insert(0, "beside".into());
        assert_eq!(names(run!(EachIn::new(), EachInInput { items }).unwrap().ran), expected);
    }
}

graph! {
    Deferred {
        channels { #[input] items: Vec<u32>, #[output] #[reduce(append)] ran: Vec<String> }
        nodes { early = note, middle = note, scatter, work, #[defer] last = note }
        edges { START -> early -> [last, middle]; middle -> [last, scatter]; }
    }
}

#[test]
fn a_deferred_node_runs_once_when_nothing_else_is_left() {
    assert_eq!(run!(Deferred::new(), DeferredInput { items: vec![] }).unwrap().ran, ["1 early", "2 middle", "4 last"]);
}

#[test]
fn a_deferred_node_waits_for_pending_sends() {
    let expected = ["1 early", "2 middle", "4 item 1", "5 last"];
    assert_eq!(run!(Deferred::new(), DeferredInput { items: vec![1] }).unwrap().ran, expected);
}

graph! {
    Strict {
        channels { #[input] picked: String, #[output] #[reduce(append)] ran: Vec<String> }
        nodes { a = note, b = note, #[allow(half_met_join)] both = note }
        edges { START -> route(pick); [a, b] -> both; }
    }
}

#[test]
fn a_run_that_ends_with_a_half_met_join_says_who_is_missing() {
    let error = run!(Strict::new(), StrictInput { picked: "a".into() }).unwrap_err();
    assert!(matches!(&error, Error::UnmetJoin { node: "both", missing, .. } if missing == &["b"]));
    insta::assert_snapshot!(error, @"graph `Strict`, step 2: the run ended while `both` still waited for `b`; make every path reach the join, or mark the node `#[wait_across_runs]`");
}

#[test]
fn a_join_that_nobody_reached_is_no_error_and_no_arrival_leaks() {
    let graph = Strict::new().saver(MemorySaver::new()).thread("t");
    let invoke = |picked: &str| graph.invoke(StrictInput { picked: picked.into() });
    assert!(invoke("").is_ok());
    assert!(invoke("a").is_err());
    assert!(matches!(invoke("b"), Err(Error::UnmetJoin { missing, .. }) if missing == ["a"]));
}

graph! {
    Patient {
        channels { #[input] picked: String, #[output] #[reduce(append)] ran: Vec<String> }
        nodes { a = note, b = note, #[wait_across_runs] both = note }
        edges { START -> route(pick); [a, b] -> both; }
    }
}

#[test]
fn a_join_can_be_allowed_to_wait_across_runs() {
    let graph = Patient::new().saver(MemorySaver::new()).thread("t");
    let ran = |picked: &str| graph.invoke(PatientInput { picked: picked.into() }).unwrap().finished().unwrap().ran;
    assert_eq!(ran("a"), ["1 a"]);
    assert_eq!(ran("b"), ["1 a", "4 b", "5 both"]);
}

#[node(write = "ran")]
fn once() -> Vec<String> {
    strings(&["once"])
}

#[router(goto = "a")]
fn flaky(#[context] probe: &Probe) -> Result<Goto, &'static str> {
    probe.mark("routed");
    if probe.count("routed") == 1 { Err("not yet") } else { Ok(Goto::a) }
}

graph! {
    Rerouted {
        context: Probe,
        channels { #[output] #[reduce(append)] ran: Vec<String> }
        nodes { once, a = note }
        edges { START -> once -> route(flaky); }
    }
}

#[test]
fn a_router_that_failed_runs_again_when_the_thread_goes_on() {
    let graph = Rerouted::with_context(Probe::default()).saver(MemorySaver::new()).thread("t");
    assert!(matches!(graph.invoke(ReroutedInput {}), Err(Error::NodeFailed { node: "flaky", .. })));
    assert_eq!(graph.invoke(Command::proceed()).unwrap().finished().unwrap().ran, ["once", "2 a"]);
}

graph! {
    Idle {
        channels { #[input] wanted: String, picked: String, #[output] untouched: u32 = 7 }
        nodes { choose }
        edges { START -> choose; }
    }
}

#[test]
fn invoke_gives_the_final_state_even_if_no_step_wrote_an_output() {
    assert_eq!(run!(Idle::new(), IdleInput { wanted: "x".into() }).unwrap().untouched, 7);
}
