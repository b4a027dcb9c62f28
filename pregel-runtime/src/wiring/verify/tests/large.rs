//! Ordinary graphs with more combinations of choices than could be tried one by one.

use super::draft::{Draft, graph};
use crate::wiring::Hazard::*;
use crate::wiring::Picks::*;
use crate::wiring::Rule;

/// `pattern` once for each number below `count`, which stands for `#`, with `+` for the number after it.
fn repeat(count: usize, pattern: &str) -> String {
    (0..count).map(|i| pattern.replace('#', &i.to_string()).replace('+', &(i + 1).to_string())).collect()
}

fn for_each(draft: Draft, count: usize, change: impl Fn(Draft, &dyn Fn(&str) -> String) -> Draft) -> Draft {
    let numbered = |i: usize| move |text: &str| text.replace('#', &i.to_string()).replace('+', &(i + 1).to_string());
    (0..count).fold(draft, |draft, i| change(draft, &numbered(i)))
}

#[test]
fn a_supervisor_may_pick_any_of_many_workers() {
    let team =
        graph(&format!("START -> boss; {}", repeat(200, "w# -> review;"))).goto("boss", Any, &repeat(200, "w# "));
    let team = for_each(team, 200, |team, n| team.writes(&n("w#"), &n("x#")).reads(&n("w#"), "plan"));
    let team = team.writes("boss review", "plan").route("review", "boss END", "plan").passes();
    team.writes("w7", "x199").output("x7").writes("boss", "plan x7").risks(WriteConflict, "x199", "`w7` and `w199`");
}

#[test]
fn many_branches_may_each_choose_and_loop_before_a_join() {
    let lanes = repeat(100, "START -> a#; b# -> d#; c# -> e# -> d#;");
    let wide = graph(&format!("{lanes} {} -> last", repeat(100, "z# ")));
    let wide = for_each(wide, 100, |wide, n| {
        wide.route(&n("a#"), &n("b# c#"), "").route(&n("d#"), &n("a# z#"), "").writes(&n("b# c#"), &n("x#"))
    });
    let wide = wide.reads("last", &repeat(100, "x# ")).writes("last", "x0").passes();
    wide.route("e50", "END z50", "").allow("z50", RunsTwice).risks(HalfMetJoin, "last", "half met");
}

#[test]
fn a_long_chain_may_have_choices_beside_a_waiting_node() {
    let chain = graph(&format!("START -> n0 last; {}", repeat(500, "skip# -> n+;"))).defer("last");
    let chain = for_each(chain, 500, |chain, n| chain.route(&n("n#"), &n("skip# n+"), "").writes(&n("n#"), &n("x#")));
    chain.reads("last", "x499").writes("last", "x0").passes().reads("n3", "x4").breaks(
        Rule::ReadBeforeWrite,
        "n3",
        "`x4`",
    );
}

#[test]
fn a_ladder_of_joins_may_share_one_channel() {
    let ladder = graph(&format!("START -> n0; {}", repeat(300, "n# -> a# b# -> n+;")));
    for_each(ladder, 300, |ladder, n| ladder.writes(&n("n# a#"), "x").reads(&n("b#"), "x")).passes();
}

#[test]
fn a_doubt_that_cannot_be_settled_is_reported_as_one() {
    let lanes = graph(&repeat(40, "START -> a#; f# -> p# q# -> m#;"));
    for_each(lanes, 40, |lanes, n| lanes.route(&n("a#"), &n("f# END"), "")).risks(
        HalfMetJoin,
        "m39",
        "too many combinations",
    );
}
