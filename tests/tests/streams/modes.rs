//! Each mode alone, and what parts have beyond LangGraph's.

use pregel_runtime::prelude::*;
use serde_json::{Value, json};

use crate::desk::{ReviewNode, ReviewState, calls, desk, tea};
use crate::support::{every_mode, on_both, twice};

#[test]
fn each_mode_has_its_snapshot() {
    for name in (every_mode() | StreamMode::LIFECYCLE).names().filter(|name| *name != "subgraphs") {
        let modes = StreamMode::named(name).unwrap() | StreamMode::SUBGRAPHS;
        on_both(|driver| {
            let desk = desk();
            let [first, second] = calls().map(|start| driver.transcript(&desk, start, modes));
            insta::assert_snapshot!(name, format!("{first}--- resumed\n{second}"));
        });
    }
}

#[test]
fn a_subgraphs_parts_come_only_when_asked_for_and_convert_to_its_types() {
    on_both(|driver| {
        let nodes = |modes| {
            let inner = |part| match part {
                Ok(Part::Subgraph { part, .. }) => part.typed::<ReviewState>(),
                _ => None,
            };
            let node = |part| if let Part::Update { node, .. } = part { Some(node) } else { None };
            driver.stream(&desk(), tea(), modes).filter_map(inner).filter_map(node).collect::<Vec<_>>()
        };
        assert_eq!(nodes(StreamMode::UPDATES), []);
        assert_eq!(nodes(StreamMode::UPDATES | StreamMode::SUBGRAPHS), [ReviewNode::Check]);
    });
}

#[node]
fn stammer(#[payload] word: &String, ctx: &Ctx) -> Result<(), &'static str> {
    ctx.emit_message(MessageChunk::new("m", word));
    ctx.emit_tool(ToolEvent::output_delta("c", ctx.attempt()));
    if ctx.attempt() == 1 && word == "b" { Err("cut off") } else { Ok(()) }
}

graph! {
    Choir {
        channels { #[input] words: Vec<String> }
        nodes { #[retry(twice())] stammer }
        edges { START -> each(stammer in words); }
    }
}

fn choir() -> ChoirInput {
    ChoirInput { words: vec!["a".into(), "b".into()] }
}

#[test]
fn a_sent_tasks_message_has_its_path_and_a_label_cannot_pose_as_its_node() {
    on_both(|driver| {
        let graph = Choir::new().metadata("langgraph_node", "forged");
        let transcript = driver.transcript(&graph, choir(), StreamMode::MESSAGES);
        let metadata = &transcript.parts()[1]["data"][1];
        assert_eq!(metadata["langgraph_node"], "stammer");
        assert_eq!(metadata["langgraph_path"], json!(["__pregel_push", 1, false]));
        assert_eq!(metadata["langgraph_triggers"], json!(["__pregel_push"]));
        assert_eq!(metadata.get("thread_id"), None);
    });
}

#[test]
fn a_retrys_events_carry_their_attempt() {
    on_both(|driver| {
        insta::assert_snapshot!(driver.transcript(&Choir::new(), choir(), StreamMode::TOOLS), @r#"
        tools {"delta":1,"event":"tool-output-delta","tool_call_id":"c"}
        tools {"delta":1,"event":"tool-output-delta","tool_call_id":"c"}
        tools {"delta":2,"event":"tool-output-delta","tool_call_id":"c"} attempt=2
        "#);
    });
}

#[node]
fn fail() -> Result<(), &'static str> {
    Err("no")
}

#[node]
fn ask(ctx: &Ctx) -> Result<(), Interrupted> {
    ctx.interrupt("sure?")
}

#[node]
fn drain(#[context] control: &RunControl) {
    control.drain();
}

#[node]
fn rest() {}

graph! { Failing { channels {} nodes { fail } edges { START -> fail; } } }
graph! { Asking { channels {} nodes { ask } edges { START -> ask; } } }
graph! { Draining { context: RunControl, channels {} nodes { drain, rest } edges { START -> drain -> rest; } } }

#[node]
fn call(ctx: &Ctx) {
    assert!(Failing::new().within(ctx).invoke(FailingInput {}).is_err());
}

graph! {
    Endings {
        context: RunControl,
        channels {}
        nodes {
            call,
            #[allow(shares_nothing)] asking: Asking,
            #[allow(shares_nothing)] #[memory(per_thread)] draining: Draining,
        }
        edges { START -> call -> asking -> draining; }
    }
}

#[test]
fn lifecycle_parts_tell_every_ending() {
    on_both(|driver| {
        let control = RunControl::new();
        let graph = Endings::with_context(control.clone()).control(&control).saver(MemorySaver::new()).thread("t");
        let told = |start| {
            let transcript = driver.transcript(&graph, start, StreamMode::LIFECYCLE);
            let brief = |part: &Value| json!([part["data"]["namespace"][0], part["data"]["event"]]);
            transcript.parts().iter().filter(|part| part["type"] == "lifecycle").map(brief).collect::<Value>()
        };
        assert_eq!(
            told(Command::input(EndingsInput {})),
            json!([
                ["call:#t1", "started"],
                ["call:#t1", "failed"],
                ["asking:#t2", "started"],
                ["asking:#t2", "interrupted"]
            ])
        );
        assert_eq!(
            told(Command::resume(())),
            json!([
                ["asking:#t1", "started"],
                ["asking:#t1", "completed"],
                ["draining", "started"],
                ["draining", "drained"]
            ])
        );
    });
}

#[node]
fn call_after(ctx: &Ctx) -> Result<(), pregel_runtime::Error> {
    Resting::new().within(ctx).invoke(RestingInput {}).map(drop)
}

#[node(write = "note")]
fn jot() -> u8 {
    7
}

graph! { Resting { channels {} nodes { rest } edges { START -> rest; } } }

graph! {
    Beside {
        channels { #[output] note: u8 }
        nodes { ask, call_after, fail, jot }
        edges { START -> [ask, call_after, fail, jot]; }
    }
}

/// Once they are known to be fast, the nodes run one after another on the consumer's thread.
#[test]
fn a_node_that_calls_a_graph_does_not_wait_for_a_consumer_on_its_own_thread() {
    for name in (every_mode() | StreamMode::LIFECYCLE).names().flat_map(|name| [name; 10]) {
        let graph = Beside::new().saver(MemorySaver::new()).thread("t");
        let last = graph.stream(BesideInput {}, StreamMode::named(name).unwrap()).last();
        assert!(matches!(last, Some(Err(pregel_runtime::Error::NodeFailed { node: "fail", .. }))));
    }
}

#[test]
fn a_resumed_steps_checkpoint_shows_how_far_its_tasks_got() {
    on_both(|driver| {
        let graph = Beside::new().saver(MemorySaver::new()).thread("t");
        driver.run(&graph, BesideInput {}).unwrap_err();
        let transcript = driver.transcript(&graph, Command::proceed(), StreamMode::CHECKPOINTS);
        let tasks = &transcript.parts()[0]["data"]["tasks"];
        assert_eq!(tasks[0]["interrupts"], json!([{"id": "#i1", "value": "sure?"}]));
        assert_eq!(tasks[1], json!({"id": "#t2", "name": "call_after", "interrupts": [], "state": null}));
        assert_eq!(tasks[2]["error"], "graph `Beside`, step 1: node `fail` failed: no");
        assert_eq!(tasks[3]["result"], json!({"note": 7}));
    });
}
