//! A graph as Mermaid and as JSON.

use std::collections::BTreeSet;

use pregel_runtime::Error;
use pregel_runtime::prelude::*;
use pregel_runtime::wiring::{Body, Diagram, Node, Wiring};
use serde_json::{Value, json};

#[node(write = "n")]
fn step() -> u32 {
    1
}

#[router(goto = "first, END")]
fn again() -> Goto {
    Goto::END
}

graph! {
    Chain {
        channels { #[output] #[reduce(add)] n: u32 }
        nodes { one = step, two = step }
        edges { START -> one -> two -> END; }
    }
}

graph! {
    Wide {
        channels { #[output] #[reduce(add)] n: u32 }
        nodes { left = step, right = step }
        edges { START -> [left, right]; left -> END; right -> END; }
    }
}

graph! {
    Outer {
        channels { #[output] #[reduce(add)] n: u32 }
        nodes { #[interrupt_before] first = step, chain: Chain, wide: Wide, #[defer] last = step }
        edges { START -> first -> [chain, wide]; [chain, wide] -> last -> route(again); }
    }
}

fn ids(json: &Value) -> BTreeSet<&str> {
    json["nodes"].as_array().unwrap().iter().map(|node| node["id"].as_str().unwrap()).collect()
}

/// Each edge as `source -> target`, with `?>` if it is conditional.
fn edges(json: &Value) -> BTreeSet<String> {
    let line = |edge: &Value| {
        let arrow = if edge["conditional"] == true { "?>" } else { "->" };
        format!("{} {arrow} {}", edge["source"].as_str().unwrap(), edge["target"].as_str().unwrap())
    };
    json["edges"].as_array().unwrap().iter().map(line).collect()
}

/// The expected ids and edges here and below are LangGraph 1.3.6's for the same graph.
#[test]
fn json_has_the_nodes_and_edges_that_langgraph_gives() {
    let json = Outer::new().diagram().json();
    assert_eq!(ids(&json), ["__start__", "first", "chain", "wide", "last", "__end__"].into());
    let expected = [
        "__start__ -> first",
        "chain -> last",
        "first -> chain",
        "first -> wide",
        "last ?> __end__",
        "last ?> first",
        "wide -> last",
    ];
    assert_eq!(edges(&json), expected.map(String::from).into());

    let node = |id: &str| json["nodes"].as_array().unwrap().iter().find(|node| node["id"] == id).unwrap();
    let data = json!({"id": ["Outer", "step"], "name": "first"});
    let metadata = json!({"__interrupt": "before"});
    assert_eq!(*node("first"), json!({"id": "first", "type": "runnable", "data": data, "metadata": metadata}));
    assert_eq!(node("last")["metadata"], json!({"defer": true}));
    assert_eq!(*node("__end__"), json!({"id": "__end__"}));
    assert_eq!(json["edges"][0], json!({"source": "__start__", "target": "first"}));
}

#[test]
fn an_expanded_subgraph_keeps_its_start_and_end_only_where_it_branches() {
    let expected = [
        "__start__ -> first",
        "chain:two -> last",
        "first -> chain:one",
        "first -> wide:__start__",
        "last ?> __end__",
        "last ?> first",
        "wide:__end__ -> last",
        "chain:one -> chain:two",
        "wide:__start__ -> wide:left",
        "wide:__start__ -> wide:right",
        "wide:left -> wide:__end__",
        "wide:right -> wide:__end__",
    ];
    let json = Outer::new().diagram().expanded().json();
    assert_eq!(edges(&json), expected.map(String::from).into());
    assert_eq!(ids(&json), expected.iter().flat_map(|edge| edge.split(' ').step_by(2)).collect());
}

graph! {
    Top {
        channels { #[output] #[reduce(add)] n: u32 }
        nodes { outer: Outer }
        edges { START -> outer -> END; }
    }
}

#[test]
fn subgraphs_expand_to_the_depth_that_is_asked_for() {
    let diagram = Top::new().untyped().diagram();
    assert_eq!(diagram.expanded_to(0).json(), diagram.json());
    assert!(ids(&diagram.expanded_to(1).json()).contains("outer:chain"));
    assert!(ids(&diagram.expanded_to(2).json()).contains("outer:chain:one"));
    insta::assert_snapshot!(diagram.expanded().mermaid());
}

#[node(subscribe = "text", write = "words, long")]
fn split(text: &str) -> (Vec<String>, Option<bool>) {
    (text.split(' ').map(String::from).collect(), (text.len() > 9).then_some(true))
}

#[node(write = "n")]
fn measure(#[payload] word: &str) -> u32 {
    word.len() as u32
}

#[node(subscribe = "long", send = "spell: String")]
fn complain() -> Goto {
    Goto::spell("long".into())
}

#[node]
fn recover(#[error] _error: &Error) {}

#[node(parent(goto = "rescue"))]
fn give_up(n: u32) -> Option<Goto> {
    (n > 9).then_some(Goto::parent_rescue)
}

graph! {
    Check {
        channels { #[input] n: u32 }
        nodes { give_up }
        edges { START -> give_up; }
    }
}

graph! {
    Everything {
        channels { #[input] text: String, words: Vec<String>, long: bool, #[output] #[reduce(add)] n: u32 }
        nodes { split, measure, #[on_error(recover)] complain, spell = measure, check: Check, rescue = step }
        edges { split -> each(measure in words) -> check; }
    }
}

#[test]
fn subscriptions_sends_handlers_and_parent_commands_are_drawn() {
    let diagram = Everything::new().diagram();
    insta::assert_snapshot!(diagram.mermaid());
    assert!(edges(&diagram.json()).contains("complain ?> __error_handler__complain"));
    assert!(edges(&diagram.expanded().json()).contains("check:give_up ?> rescue"));
    let subscription = json!({"source": "split", "target": "complain", "data": "long", "conditional": true});
    assert!(diagram.json()["edges"].as_array().unwrap().contains(&subscription));
}

#[test]
fn names_stay_text_in_mermaid() {
    let names = ["__start__", "end", "graph", "_x_", "a_b", "größe", "\"] --> <b>#\n`"];
    let nodes = names.map(|name| Node::new(name, Body::EMPTY));
    let wiring = Wiring { nodes: &nodes, ..*Chain::WIRING };
    insta::assert_snapshot!(Diagram::new(&wiring).mermaid());
}
