//! Every part, in order, against what LangGraph 1.3.6 streams for the same graph.

use pregel_runtime::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

use crate::desk::{calls, desk};
use crate::support::{all, every_mode, on_both, on_both_v3};

/// What only LangGraph has: LangChain's labels, and the parents' checkpoints, which an id here does not need.
const THEIRS: [&str; 7] =
    ["ls_integration", "ls_provider", "ls_model_type", "lc_versions", "response_schema", "checkpoint_map", "parents"];

fn tidy(value: &mut Value) {
    match value {
        Value::Object(entries) => {
            entries.retain(|key, _| key != "timestamp" && !THEIRS.contains(&key.as_str()));
            // LangGraph shows a checkpoint's labels only once it has loaded it, and makes up a v3 message's id.
            if entries.contains_key("source") {
                entries.remove("user");
            }
            if entries.get("event").is_some_and(|event| event == "message-start") {
                entries.remove("id").unwrap();
            }
            entries.values_mut().for_each(tidy);
        }
        Value::Array(items) => items.iter_mut().for_each(tidy),
        Value::String(text) => {
            let is_id = |piece: &str| piece.parse::<pregel_runtime::TaskId>().is_ok();
            let ids: Vec<_> = text.split([':', '|']).filter(|piece| is_id(piece)).map(str::to_owned).collect();
            *text = ids.iter().fold(text.clone(), |text, id| text.replace(id, "#"));
        }
        _ => {}
    }
}

#[track_caller]
fn compare(stream: &str, call: usize, parts: impl IntoIterator<Item = impl Serialize>) {
    let recorded: Vec<Value> = serde_json::from_str(include_str!("langgraph.json")).unwrap();
    let theirs = recorded.into_iter().filter(|line| line["stream"] == stream && line["call"] == call);
    let mut theirs: Vec<_> = theirs.map(|mut line| line["part"].take()).collect();
    let mut ours: Vec<_> = parts.into_iter().map(|part| json!(part)).collect();
    theirs.iter_mut().chain(&mut ours).for_each(tidy);
    assert!(!theirs.is_empty());
    for (place, (ours, theirs)) in ours.iter().zip(&theirs).enumerate() {
        assert!(ours == theirs, "{stream}, call {call}, part {place}:\n  ours {ours}\ntheirs {theirs}");
    }
    assert_eq!(ours.len(), theirs.len());
}

#[test]
fn all_modes_at_once_match() {
    on_both(|driver| {
        let desk = desk();
        for (call, start) in calls().into_iter().enumerate() {
            compare("v2", call, driver.stream(&desk, start, every_mode()).map(Result::unwrap));
        }
    });
}

#[test]
fn the_four_v1_shapes_match() {
    let several = StreamMode::UPDATES | StreamMode::CUSTOM;
    let streams = [
        ("v1 one", StreamMode::VALUES),
        ("v1 several", several),
        ("v1 subgraphs", StreamMode::UPDATES | StreamMode::SUBGRAPHS),
        ("v1 both", several | StreamMode::SUBGRAPHS),
    ];
    on_both(|driver| {
        for (name, modes) in streams {
            let desk = desk();
            for (call, start) in calls().into_iter().enumerate() {
                compare(name, call, driver.stream(&desk, start, modes).map(|part| json!(part.unwrap().v1(modes))));
            }
        }
    });
}

#[test]
fn the_raw_v3_events_match() {
    on_both_v3!({
        let desk = desk();
        for (call, start) in calls().into_iter().enumerate() {
            compare("v3", call, all!(start!(desk, start).events()).into_iter().map(Result::unwrap));
        }
    });
}

#[test]
fn the_v1_output_of_invoke_matches() {
    on_both(|driver| {
        let desk = desk();
        for (call, start) in calls().into_iter().enumerate() {
            compare("v1 invoke", call, [driver.run(&desk, start).unwrap().v1()]);
        }
    });
}
