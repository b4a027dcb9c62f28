//! Read before write.

use super::draft::graph;
use crate::wiring::Picks::*;
use crate::wiring::Rule::ReadBeforeWrite as Empty;
use crate::wiring::{Hazard, Kind, Names};

#[test]
fn a_write_counts_only_if_it_is_earlier_and_certain() {
    let chain = || graph("START -> a -> b -> c");
    chain().writes("a", "x").reads("c", "x").passes();
    chain().writes("c", "x").reads("a", "x").breaks(Empty, "a", "before `c` has written it").reads("a", "x?").passes();
    chain().writes("a", "x?").reads("c", "x").breaks(Empty, "c", "`a` does not always write it");
    chain().writes("a", "x").reads("a", "x").breaks(Empty, "a", "before `a` first runs");
}

#[test]
fn defaults_and_required_inputs_count() {
    let optional = || graph("START -> a").input("x?").reads("a", "x").breaks(Empty, "a", "an optional input");
    optional().input("x").passes();
    optional().channel("x", |x| x.has_default = true).passes();
}

#[test]
fn every_branch_must_write() {
    let merged = graph("START -> a; b -> d; c -> c2 -> d").route("a", "b c", "").reads("d", "x");
    merged.writes("b", "x").breaks(Empty, "d", "`d` reads `x`").writes("c2", "x").passes();
}

#[test]
fn a_join_has_what_each_source_wrote() {
    graph("START -> a b; b -> b2; a b2 -> c").writes("a", "x").writes("b2", "y").reads("c", "x y").passes();
}

#[test]
fn siblings_count_if_they_always_run() {
    graph("START -> a b; a -> c").writes("b", "x").reads("c", "x").passes();
    graph("START -> a b; a -> c -> d; b -> b2").writes("b2", "x").reads("d", "x").passes();
    graph("START -> a b; a -> c; b -> b2").writes("b2", "x").reads("c", "x").breaks(Empty, "c", "`b2`");
    graph("START -> s; a -> c").goto("s", Any, "a b").writes("b", "x").reads("c", "x").breaks(Empty, "c", "`b`");
    graph("START -> s; f -> a b; a -> c").route("s", "f END", "").writes("b", "x").reads("c", "x").passes();
}

#[test]
fn a_deferred_node_has_what_was_written_while_it_waited() {
    let late = graph("START -> a last; b -> c").route("a", "a b", "").writes("c", "x").reads("last", "x");
    late.breaks(Empty, "last", "`c`").defer("last").passes();
}

#[test]
fn a_one_step_channel_is_gone_after_a_step() {
    for kind in [Kind::Ephemeral, Kind::AnyValue] {
        let chain = || graph("START -> a -> b -> c").kind("x", kind);
        chain().writes("a", "x").reads("b", "x").passes().reads("c", "x").breaks(Empty, "c", "for one step");
        chain().input("x").reads("a", "x").passes().reads("b", "x").breaks(Empty, "b", "for one step");
        let joined = |edges| graph(edges).kind("x", kind).writes("a", "x").reads("c", "x");
        joined("START -> a b -> c").passes();
        joined("START -> a b; b -> b2; a b2 -> c").breaks(Empty, "c", "for one step");
    }
}

#[test]
fn a_topic_holds_items_only_for_its_subscribers() {
    for accumulate in [false, true] {
        let written = |edges| graph(edges).kind("x", Kind::Topic { accumulate }).writes("a", "x").reads("b", "x");
        written("START -> a -> b").breaks(Empty, "b", "a topic is empty");
        written("START -> a").subscribes("b", "x").passes();
    }
}

#[test]
fn a_subscriber_has_the_channel_that_triggered_it() {
    let classify = graph("").input("q").subscribes("classify", "q").writes("classify", "city? topic?");
    let weather = classify.subscribes("weather", "city").reads("weather", "city q").writes("weather", "sky");
    let news = weather.subscribes("news", "topic").reads("news", "topic").writes("news", "story");
    let both = news.subscribes("respond", "sky story").reads("respond", "q sky? story?").passes();
    both.reads("respond", "sky story?").breaks(Empty, "respond", "`sky`").writes("classify", "city topic?").passes();
}

#[test]
fn writes_that_are_skipped_together_are_made_together() {
    let writer = || graph("START -> a").writes("a", "x? y?").reads("b", "y");
    for started in [writer().subscribes("b", "x"), writer().goto("a", AtMostOne, "b")] {
        started.breaks(Empty, "b", "does not always write it").node("a", |a| a.body.together = 0b11).passes();
    }
}

#[test]
fn a_router_sees_what_its_node_wrote() {
    let routed = graph("START -> a").route("a", "a END", "x");
    routed.writes("a", "x").passes().writes("a", "x?").breaks(Empty, "a", "`pick`, which runs after `a`, reads `x`");
    graph("START").route("START", "a", "x").input("x").passes().input("x?").breaks(Empty, "x", "after `START`");
}

#[test]
fn a_handler_stands_in_for_its_node() {
    let guarded = graph("START -> a -> b").writes("a", "x").reads("b", "x");
    guarded
        .handler("a", "", "")
        .passes()
        .handler("a", "", "b")
        .breaks(Empty, "b", "handled")
        .handler("a", "x", "b")
        .passes();
}

#[test]
fn a_map_may_have_no_items() {
    let mapped = graph("START -> a; work -> sum").each("a", "work").writes("work", "x").reads("sum", "x");
    mapped.kind("x", Kind::AnyValue).breaks(Empty, "sum", "`x`").kind("x", Kind::Reducer).passes();
}

#[test]
fn a_barrier_with_one_writer_per_name_waits_for_them_all() {
    let gated = |edges| {
        let graph = graph(edges).kind("gate", Kind::Barrier(Names::Fixed(&["a", "b"]))).subscribes("c", "gate");
        graph.writes("a", "x gate").writes("b2", "y gate").reads("c", "x y")
    };
    let once = gated("START -> a b; b -> b2").passes();
    once.route("a", "a END", "").allow("c", Hazard::RunsTwice).breaks(Empty, "c", "`y`");
}
