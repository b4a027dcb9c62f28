//! Entries, uses, reach, cycles and subgraphs.

use super::draft::{Draft, graph};
use crate::wiring::Hazard::*;
use crate::wiring::Picks::*;
use crate::wiring::{Kind, Memory, Names, Parent, Rule};

#[test]
fn a_graph_needs_an_entry() {
    graph("a -> b").breaks(Rule::NoEntry, "Flow", "`START -> node;`");
    graph("").subscribes("a", "x").breaks(Rule::NoEntry, "Flow", "`#[input]`").input("x?").passes();
}

#[test]
fn a_channel_needs_a_use_and_passing_through_is_one() {
    graph("START -> a").channel("x", |_| ()).breaks(Rule::UnusedChannel, "x", "nothing uses").input("x").passes();
}

#[test]
fn a_barrier_has_no_value() {
    let gate = || graph("START -> a").kind("gate", Kind::Barrier(Names::Fixed(&["a"]))).writes("a", "gate");
    gate().reads("a", "gate?").breaks(Rule::BarrierRead, "gate", "`a` reads it");
    gate().output("gate").breaks(Rule::BarrierRead, "gate", "it is an output");
}

#[test]
fn only_a_send_starts_a_payload_node() {
    let sent = |edges| graph(edges).sends("a", Any, "work");
    sent("START -> a").passes();
    sent("START -> a work").breaks(Rule::MissingPayload, "work", "an edge from `START`");
    sent("START -> a b -> work").breaks(Rule::MissingPayload, "work", "an edge from `a`");
    sent("START -> a").route("a", "work", "").breaks(Rule::MissingPayload, "work", "a goto after `a`");
    sent("START -> a").subscribes("work", "x").breaks(Rule::MissingPayload, "work", "subscribes to `x`");
}

#[test]
fn a_channel_that_is_wanted_needs_a_writer() {
    let reader = || graph("START -> a").reads("a", "x");
    reader().risks(NeverWritten, "x", "`a` reads it").channel("x", |x| x.allow = &[NeverWritten]).passes();
    reader().channel("x", |x| x.has_default = true).passes();
    reader().kind("x", Kind::Reducer).passes();
    graph("START -> a").output("x").risks(NeverWritten, "x", "`#[allow(never_written)]` on the channel `x`");
    let watcher = graph("START -> a").subscribes("b", "x").risks(NeverWritten, "x", "`b` subscribes");
    watcher.channel("x", |x| x.allow = &[NeverWritten]).passes();
}

#[test]
fn the_first_unreachable_node_is_reported_and_allowing_it_covers_the_rest() {
    graph("START -> a; c -> d; b -> c").risks(Unreachable, "b", "nothing leads").allow("b", Unreachable).passes();
    graph("START -> a; a b -> c; c -> b").risks(Unreachable, "b", "only come after it");
}

#[test]
fn a_goto_does_not_replace_edges() {
    let both = graph("START -> a -> b").goto("a", One, "END").risks(GotoAndEdges, "a", "an edge to `b`");
    both.allow("a", GotoAndEdges).passes();
    graph("START -> a -> b").sends("a", Any, "work").passes();
}

#[test]
fn a_cycle_needs_a_way_out() {
    let ring = || graph("START -> a -> b -> c -> a");
    ring().risks(EndlessCycle, "a", "`a` -> `b` -> `c` -> `a`").allow("c", EndlessCycle).passes();
    ring().route("b", "END d", "").risks(EndlessCycle, "a", "no way out");
    ring().handler("a b c", "", "").risks(EndlessCycle, "a", "no way out").handler("b", "", "d").passes();
    graph("START -> a; b -> a; c -> a").route("a", "b c", "").risks(EndlessCycle, "a", "`a` -> `b` -> `a`");
    graph("START -> a -> b c -> a").risks(EndlessCycle, "a", "`a` -> `b` -> `a`");
    let echo = graph("").input("x").subscribes("a", "x").writes("a", "x");
    echo.risks(EndlessCycle, "a", "return an `Option`").writes("a", "x?").passes();
}

#[test]
fn a_parent_command_is_a_way_out() {
    let up = Parent { goto: &[], send: &[], write: &[] };
    graph("START -> a -> a").node("a", |a| a.body.parent = Some(up)).passes();
}

fn child() -> Draft {
    graph("START -> inner").input("topic").output("notes").writes("inner", "notes")
}

fn parent(child: &Draft) -> Draft {
    graph("START -> sub -> next").mount("sub", child, Memory::PerTask).writes("sub", "notes")
}

#[test]
fn a_parent_supplies_required_inputs_unless_a_send_does() {
    let lacking = parent(&child()).breaks(Rule::SubgraphInput, "sub", "`sub: Child(topic = channel)`");
    let late = lacking.reads("sub", "topic").writes("next", "topic");
    late.breaks(Rule::ReadBeforeWrite, "sub", "the subgraph `sub` needs `topic`").input("topic").passes();
    let sent = graph("START -> a").mount("sub", &child(), Memory::PerTask).writes("sub", "notes");
    sent.sends("a", One, "sub").reads("sub", "topic").input("topic?").passes();
}

#[test]
fn a_subgraph_shares_something() {
    let apart = graph("START -> sub").mount("sub", &graph("START -> inner"), Memory::PerTask);
    apart.risks(SharesNothing, "sub", "shares no channel").allow("sub", SharesNothing).passes();
}

#[test]
fn a_subgraph_does_not_hand_back_what_its_parent_would_add_again() {
    let mounted = |child| parent(&child).input("topic").reads("sub", "topic notes").kind("notes", Kind::Reducer);
    mounted(child().input("notes")).breaks(Rule::RepeatedItems, "sub", "the whole of `notes`");
    mounted(child().input("notes").kind("notes", Kind::Reducer)).passes();
}

#[test]
fn a_parent_command_fits_the_parent() {
    let asking = |goto, send, write| {
        let child = child().node("inner", |inner| inner.body.parent = Some(Parent { goto, send, write }));
        parent(&child).input("topic").reads("sub", "topic").sends("next", Any, "work")
    };
    asking(&["next"], &["work"], &["notes"]).passes();
    asking(&["gone"], &[], &[]).breaks(Rule::ParentCommand, "sub", "go to `gone`, but `Flow` has no such node");
    asking(&["work"], &[], &[]).breaks(Rule::ParentCommand, "sub", "which takes a `#[payload]`");
    asking(&[], &["next"], &[]).breaks(Rule::ParentCommand, "sub", "which takes no `#[payload]`");
    asking(&[], &[], &["gone"]).breaks(Rule::ParentCommand, "sub", "no such channel");
}

#[test]
fn a_send_target_has_no_memory_per_thread() {
    let sent = graph("START -> a").mount("sub", &child(), Memory::PerThread).sends("a", Any, "sub");
    sent.writes("sub", "notes").kind("notes", Kind::Reducer).risks(WriteConflict, "sub", "one memory per thread");
}
