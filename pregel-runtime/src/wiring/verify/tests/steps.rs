//! Write conflicts, second runs and half-met joins.

use super::draft::graph;
use crate::wiring::Hazard::*;
use crate::wiring::Picks::*;
use crate::wiring::{Kind, Names, Rule};

#[test]
fn a_sure_conflict_cannot_be_allowed() {
    let allowed = |edges| graph(edges).writes("a b", "x").channel("x", |x| x.allow = &[WriteConflict]);
    allowed("START -> a b").breaks(Rule::SureConflict, "x", "`a` and `b` run in the same step and both write `x`");
    allowed("START -> p q; p -> a; q -> b").breaks(Rule::SureConflict, "x", "");
    allowed("START -> s; f -> a b").route("s", "f END", "").breaks(Rule::SureConflict, "x", "");
    allowed("START -> p a; p -> b").defer("a b").breaks(Rule::SureConflict, "x", "");
    allowed("").input("q?").subscribes("a b", "q").breaks(Rule::SureConflict, "x", "");
    allowed("").input("q? r?").subscribes("a", "q").subscribes("b", "r").passes();
    allowed("START -> a b").writes("b", "x?").passes();
}

#[test]
fn nodes_that_can_share_a_step_risk_a_conflict() {
    let picked = |picks| graph("START -> s").goto("s", picks, "a b").writes("a b", "x");
    picked(One).passes();
    picked(AtMostOne).passes();
    picked(Any).risks(WriteConflict, "x", "`a` and `b` can run in the same step").allow("a", WriteConflict).passes();
    picked(Any).kind("x", Kind::AnyValue).passes();
    graph("START -> a b").writes("a", "x").handler("b", "x", "").risks(WriteConflict, "x", "`a` and `b`");
}

#[test]
fn writers_in_different_steps_do_not_conflict() {
    graph("START -> a p; p -> b").writes("a b", "x").passes();
    graph("START -> a p; p -> b; a b -> c").writes("a b c", "x").passes();
    graph("START -> a last").route("a", "a END", "").defer("last").writes("a last", "x").passes();
    graph("START -> a p; p -> b").route("a", "a END", "").writes("a b", "x").risks(WriteConflict, "x", "");
}

#[test]
fn a_send_target_conflicts_with_itself_if_it_can_have_two_tasks() {
    let sent = |picks| graph("START -> a").sends("a", picks, "work").writes("work", "x");
    sent(One).passes();
    sent(Any).risks(WriteConflict, "x", "once per Send").kind("x", Kind::Reducer).passes();
    let routed = graph("START -> s").sends("s", Any, "work").route("work", "a b", "");
    routed.writes("a b", "x").risks(WriteConflict, "x", "`a` and `b`");
}

#[test]
fn uneven_paths_run_a_node_twice() {
    let refund = || graph("START -> orders policy; policy -> approve -> pay; orders -> pay -> mail");
    refund().risks(RunsTwice, "pay", "`[orders, approve] -> pay`").allow("pay", RunsTwice).passes();
    refund().defer("pay").passes();
    graph("START -> a b; a -> c; b -> c").passes();
    graph("START -> a b; a -> c").route("b", "b c", "").risks(RunsTwice, "c", "`b`");
    let boss = graph("START -> boss; a -> boss; x -> m; y -> m; m -> boss").route("b", "x y", "");
    boss.goto("boss", Any, "a b").risks(RunsTwice, "boss", "");
    graph("START -> a -> b; work -> b").sends("a", Any, "work").risks(RunsTwice, "b", "`work`");
}

#[test]
fn uneven_subscriptions_run_a_node_twice() {
    let relay = || graph("").input("q").subscribes("a", "q").writes("a", "x");
    relay().subscribes("b", "q x").risks(RunsTwice, "b", "after `x` is written").subscribes("b", "x").passes();
    let both = relay().writes("a", "x y").subscribes("b", "y").writes("b", "x");
    both.subscribes("pay", "x").risks(RunsTwice, "pay", "`b`");
}

#[test]
fn exclusive_branches_and_loops_do_not() {
    graph("START -> a; b -> d; c -> c2 -> d").route("a", "b c", "").passes();
    graph("START -> a; f -> p q -> r -> d").route("a", "f d", "").passes();
    graph("START -> a -> log b").route("b", "a END", "").passes();
    graph("START -> a -> b k; p -> m; q -> m; k -> k2 -> k3").route("b", "p q", "").route("k3", "a END", "").passes();
    graph("START -> agent side; tools -> agent; side -> s2 -> s3").route("agent", "tools END", "").passes();
    graph("START -> a b -> c").goto("c", Any, "a b").node("c", |c| c.waits_across_runs = true).passes();
    graph("START -> a b; a -> c; b -> c").goto("c", Any, "a b").passes();
    graph("").input("x").subscribes("next watch", "x").writes("next", "x?").passes();
}

#[test]
fn a_barrier_waits_for_uneven_paths() {
    let gated = graph("START -> a b; b -> c").writes("a c", "gate").subscribes("d", "gate");
    gated.input("names").kind("gate", Kind::Barrier(Names::From(1))).passes();
}

#[test]
fn map_reduce_runs_the_reducer_once() {
    graph("START -> a; work -> sum").each("a", "work").writes("a sum", "x").passes();
    graph("START -> a; work -> sum").sends("a", Any, "work").goto("a", Any, "sum").passes();
    graph("START -> a b; work b -> sum").each("a", "work").passes();
    graph("START -> a b; inner b -> sum").each("a", "outer").each("outer", "inner").passes();
    graph("START -> a b; work b -> sum").sends("a", Any, "work").risks(HalfMetJoin, "sum", "`work` has not");
}

#[test]
fn a_router_can_leave_a_join_half_met() {
    let exclusive = || graph("START -> s; a b -> c").route("s", "a b", "");
    exclusive().risks(HalfMetJoin, "c", "can be left half met").allow("c", HalfMetJoin).passes();
    exclusive().node("c", |c| c.waits_across_runs = true).passes();
    graph("START -> a p; a b -> c").route("p", "b END", "").risks(HalfMetJoin, "c", "`a` has arrived and `b` has not");
    graph("START -> a b -> c").handler("b", "", "").risks(HalfMetJoin, "c", "`#[on_error]`");
    graph("START -> a b -> c").route("c", "a END", "").risks(HalfMetJoin, "c", "`b` has not");
}

#[test]
fn a_join_that_every_choice_meets_passes() {
    graph("START -> s -> a b; b -> b2; a b2 -> c").route("c", "s END", "").passes();
    graph("START -> a p; x -> b; y -> y2 -> b; a b -> c").route("p", "x y", "").passes();
    graph("START -> a p; a b -> c").route("p", "p b", "").passes();
    graph("START -> s; f -> a b -> c").route("s", "f END", "").passes();
}
