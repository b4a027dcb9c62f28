//! The projections of `stream_events`.

use std::sync::{Arc, Mutex, mpsc};

use pregel_runtime::prelude::*;
use pregel_runtime::v3::Transformer;
use pregel_runtime::{Error, SubgraphStatus};
use serde_json::{Value, json};

use crate::desk::{DeskNode, DeskState, desk, tea};
use crate::flow::{Census, Flood, FloodInput};
use crate::support::{PATIENCE, all, block_on, on_both_v3, twice};

fn ok<T>(results: Vec<Result<T, Error>>) -> impl Iterator<Item = T> {
    results.into_iter().map(Result::unwrap)
}

#[test]
fn projections_are_read_in_any_order_and_the_output_has_the_interrupts() {
    on_both_v3!({
        let run = start!(desk(), tea());
        let (values, messages, lifecycle) = (run.values(), run.messages(), run.lifecycle());
        let (updates, custom, tools) = (run.updates(), run.custom(), run.tools());
        let lifecycle: Vec<_> = ok(all!(lifecycle)).map(|child| (child.graph, child.status.name())).collect();
        assert_eq!(lifecycle, [("Review", "started"), ("Review", "completed")]);
        let output = wait!(run.output()).unwrap();
        assert_eq!((output.is_paused(), &output.interrupts[0].value), (true, &json!("tea is fine")));
        let said: Vec<_> = ok(all!(messages)).map(|message| (message.node, wait!(message.text()).unwrap())).collect();
        assert_eq!(said, [("draft", "About tea".to_owned())]);
        assert!(ok(all!(values)).map(|state| state.verdict.is_some()).eq([false, false, true, true]));
        assert!(ok(all!(updates)).map(|(node, _)| node).eq([DeskNode::Draft, DeskNode::Review]));
        assert!(ok(all!(custom)).map(|sent| json!(sent.value)).eq([json!({"progress": 1})]));
        assert!(ok(all!(tools)).map(|sent| sent.value.tool_call_id().to_owned()).eq(["c1", "c1", "c2", "c2"]));
    });
}

#[node(write = "said")]
fn say(word: &str, ctx: &Ctx) -> Result<Vec<String>, &'static str> {
    (0..3).for_each(|_| ctx.emit_message(word.to_owned()));
    if word == "!" { Err("rude") } else { Ok(vec![word.into()]) }
}

graph! {
    Speaker {
        channels { #[input] word: String, #[output] #[reduce(append)] said: Vec<String> }
        nodes { say }
        edges { START -> say; }
    }
}

graph! {
    Pair {
        channels { #[input] a: String, #[input] b: String, #[output] #[reduce(append)] said: Vec<String> }
        nodes { left: Speaker(word = a), right: Speaker(word = b) }
        edges { START -> [left, right]; }
    }
}

graph! {
    Outer {
        channels { #[input] a: String, #[input] b: String, #[output] #[reduce(append)] said: Vec<String> }
        nodes { pair: Pair }
        edges { START -> pair; }
    }
}

#[test]
fn each_subgraph_has_its_own_projections_from_its_start_even_if_it_is_read_late() {
    on_both_v3!({
        let pair = wait!(start!(Outer::new(), OuterInput { a: "a".into(), b: "b".into() }).subgraphs().next());
        let pair = pair.unwrap().unwrap();
        let (own, children) = (pair.messages(), pair.subgraphs());
        assert_eq!((&*pair.node, pair.graph, all!(own).len()), ("pair", "Pair", 0));
        let mut heard = Vec::new();
        for child in ok(all!(children)) {
            let (messages, values) = (child.messages(), child.values());
            let texts: Vec<_> = ok(all!(messages)).map(|message| wait!(message.text()).unwrap()).collect();
            heard.push(json!([child.node.clone(), texts, ok(all!(values)).last(), wait!(child.status()).name()]));
        }
        assert_eq!(
            Value::from(heard),
            json!([["left", ["aaa"], {"said": ["a"]}, "completed"], ["right", ["bbb"], {"said": ["b"]}, "completed"]])
        );
    });
}

#[test]
fn a_failure_ends_the_message_the_subgraph_and_the_run_but_not_a_sibling() {
    on_both_v3!({
        let run = start!(Pair::new(), PairInput { a: "a".into(), b: "!".into() });
        let mut children = all!(run.subgraphs());
        assert!(matches!(children.pop(), Some(Err(Error::NodeFailed { node: "say", .. }))));
        let [left, right] = <[_; 2]>::try_from(ok(children).collect::<Vec<_>>()).unwrap();
        assert!(matches!(wait!(left.status()), SubgraphStatus::Completed));
        let chunks = all!(wait!(right.messages().next()).unwrap().unwrap().chunks);
        assert!(matches!(chunks[..], [Ok(_), Ok(_), Ok(_), Err(Error::NodeFailed { .. })]));
        assert!(matches!(wait!(right.status()), SubgraphStatus::Failed(_)));
        assert!(wait!(run.output()).is_err());
    });
}

type Gate = Mutex<mpsc::Receiver<()>>;

#[node]
fn pause(#[context] gate: &Gate, ctx: &Ctx) {
    ctx.emit("waiting");
    ctx.emit_message(MessageChunk::new("m", "one"));
    gate.lock().unwrap().recv_timeout(PATIENCE).unwrap();
    ctx.emit_message(MessageChunk::new("m", "two"));
}

graph! { Paused { context: Gate, channels {} nodes { pause } edges { START -> pause; } } }

#[test]
fn a_chunk_is_read_while_its_node_runs_and_a_message_ends_with_its_task() {
    on_both_v3!({
        let (open, gate) = mpsc::channel();
        let graph = Paused::with_context(Mutex::new(gate));
        let mut message = wait!(start!(graph, PausedInput {}).messages().next()).unwrap().unwrap();
        assert_eq!(wait!(message.chunks.next()).unwrap().unwrap().text, "one");
        open.send(()).unwrap();
        assert_eq!(wait!(message.text()).unwrap(), "two");
    });
}

#[test]
fn a_reader_gets_its_item_while_another_thread_waits_on_the_node() {
    let (open, gate) = mpsc::channel();
    let run = Paused::with_context(Mutex::new(gate)).stream_events(PausedInput {});
    let mut custom = run.custom();
    let finisher = std::thread::spawn(move || run.output().map(drop));
    assert_eq!(custom.next().unwrap().unwrap().get::<&str>(), Some(&"waiting"));
    open.send(()).unwrap();
    finisher.join().unwrap().unwrap();
}

#[node]
fn script(lines: &[Value], ctx: &Ctx) -> Result<(), &'static str> {
    lines.iter().for_each(|line| ctx.emit_message(line.clone()));
    if ctx.attempt() == 1 && lines.len() == 1 { Err("cut off") } else { Ok(()) }
}

graph! { Script { channels { #[input] lines: Vec<Value> } nodes { #[retry(twice())] script } edges { START -> script; } } }

#[test]
fn a_retry_ends_the_unfinished_message_with_an_error_and_starts_another() {
    on_both_v3!({
        let messages = all!(start!(Script::new(), ScriptInput { lines: vec![json!("hi")] }).messages());
        let texts: Vec<_> = ok(messages).map(|message| (message.attempt, wait!(message.text()).ok())).collect();
        assert_eq!(texts, [(1, None), (2, Some("hi".to_owned()))]);
    });
}

#[test]
fn langchain_messages_become_content_blocks_and_only_a_models_count() {
    let call = |chunk| json!({"type": "AIMessageChunk", "id": "m", "content": "", "tool_call_chunks": [chunk]});
    let lines = vec![
        json!({"type": "human", "id": "h", "content": "hello"}),
        json!({"type": "AIMessageChunk", "id": "m", "content": [{"type": "text", "text": "a"}]}),
        call(json!({"id": "c", "name": "f", "args": "{\"x\"", "index": 0})),
        call(json!({"args": ":1}", "index": 0})),
    ];
    let events = Script::new().stream_events(ScriptInput { lines }).events().map(Result::unwrap);
    assert_eq!(
        events.filter(|event| event.method == "messages").map(|event| event.data[0].clone()).collect::<Value>(),
        json!([
            {"event": "message-start", "role": "ai", "id": "m"},
            {"event": "content-block-start", "index": 0, "content": {"type": "text", "text": ""}},
            {"event": "content-block-delta", "index": 0, "delta": {"type": "text-delta", "text": "a"}},
            {"event": "content-block-start", "index": 1,
             "content": {"type": "tool_call_chunk", "id": "c", "name": "f", "args": "", "index": 0}},
            {"event": "content-block-delta", "index": 1, "delta": {"type": "tool-call-delta", "args": "{\"x\""}},
            {"event": "content-block-delta", "index": 1, "delta": {"type": "tool-call-delta", "args": ":1}"}},
            {"event": "content-block-finish", "index": 0, "content": {"type": "text", "text": "a"}},
            {"event": "content-block-finish", "index": 1,
             "content": {"type": "tool_call", "id": "c", "name": "f", "args": {"x": 1}}},
            {"event": "message-finish"},
        ])
    );
}

#[test]
fn an_unread_projection_neither_blocks_the_run_nor_grows_and_says_that_it_lagged() {
    on_both_v3!({
        let census = Census::default();
        let run = start!(Flood::with_context(census.clone()), FloodInput { count: 20_000 });
        let (unread, dropped) = (run.custom(), run.custom());
        drop(dropped);
        drop(wait!(run.output()).unwrap());
        assert!(census.peak() <= 1024 + 130, "{} events existed at once", census.peak());
        let mut unread = all!(unread);
        assert!(matches!(unread.pop(), Some(Err(Error::Lagged { capacity: 1024, .. }))));
        assert!(ok(unread).map(|sent| json!(sent.value)["number"].clone()).eq(0..1024));
    });
}

#[test]
fn a_projection_that_is_being_read_loses_nothing_at_any_capacity() {
    on_both_v3!({
        let run = start!(Flood::with_context(Census::default()), FloodInput { count: 500 }).capacity(1);
        assert_eq!(ok(all!(run.custom())).count(), 500);
        assert_eq!(ok(all!(start!(desk(), tea()).capacity(1).events())).count(), 18);
    });
}

#[test]
fn a_paced_run_waits_for_readers_on_other_threads_and_tasks() {
    on_both_v3!({
        let census = Census::default();
        let run = start!(Flood::with_context(census.clone()), FloodInput { count: 2_000 }).capacity(4).paced();
        let readers = [run.custom(), run.custom(), run.custom()].map(|mut custom| {
            std::thread::spawn(move || std::iter::from_fn(|| wait!(custom.next())).map(Result::unwrap).count())
        });
        drop(wait!(run.output()).unwrap());
        assert_eq!(readers.map(|reader| reader.join().unwrap()), [2_000; 3]);
        assert!(census.peak() <= 140, "{} events existed at once", census.peak());
    });
}

#[test]
fn readers_joined_in_one_task_take_turns() {
    let run = Flood::with_context(Census::default()).stream_events_async(FloodInput { count: 5_000 });
    let count = async |mut custom: pregel_runtime::v3::Projection<_, pregel_runtime::v3::Async>| {
        let mut count = 0;
        while let Some(sent) = custom.next().await {
            count += usize::from(sent.is_ok());
        }
        count
    };
    let (first, second) = (run.custom(), run.custom());
    assert_eq!(block_on(async { tokio::join!(count(first), count(second)) }), (5_000, 5_000));
}

#[test]
fn a_projection_made_too_late_says_so() {
    on_both_v3!({
        let run = start!(desk(), tea());
        wait!(run.values().next()).unwrap().unwrap();
        let error = wait!(run.values().next()).unwrap().unwrap_err();
        assert!(error.to_string().contains("after reading had begun"), "{error}");
    });
}

/// Gives each checkpoint's step, and at the end how many there were. It panics at the step that it holds.
struct Steps(i64, i64);

impl Transformer<DeskState> for Steps {
    type Item = i64;

    fn modes(&self) -> StreamMode {
        StreamMode::CHECKPOINTS
    }

    fn process(&mut self, part: &Part<DeskState>, out: &mut Vec<i64>) {
        if let Part::Checkpoint(at) = part {
            assert_ne!(at.step, self.0);
            self.1 += 1;
            out.push(at.step);
        }
    }

    fn finish(&mut self, _: Option<&Error>, out: &mut Vec<i64>) {
        out.push(self.1);
    }
}

#[test]
fn a_transformer_gets_its_modes_and_its_panic_ends_only_its_projection() {
    on_both_v3!({
        let run = start!(desk(), tea());
        let (sound, broken) = (run.project(Steps(99, 0)), run.project(Steps(0, 0)));
        assert!(ok(all!(sound)).eq([-1, 0, 1, 2, 4]));
        assert!(matches!(all!(broken)[..], [Ok(-1), Err(Error::Invalid { .. })]));
    });
}

#[test]
fn dropping_every_handle_ends_the_run_even_with_unread_items_inside() {
    let saver = Arc::new(MemorySaver::new());
    let desk = desk().shared_saver(saver.clone());
    let run = desk.stream_events(tea());
    let (messages, subgraphs, mut lifecycle) = (run.messages(), run.subgraphs(), run.lifecycle());
    lifecycle.next().unwrap().unwrap();
    assert!(matches!(desk.invoke(Command::proceed()), Err(Error::ThreadBusy { .. })));
    drop((run, lifecycle, messages, subgraphs));
    assert_eq!(desk.invoke(Command::proceed()).unwrap().interrupts.len(), 1);
    drop(desk);
    assert_eq!(Arc::strong_count(&saver), 1);
}

#[node(write = "said")]
fn listen(ctx: &Ctx) -> Result<Vec<String>, Error> {
    let run = Speaker::new().within(ctx).stream_events(SpeakerInput { word: "a".into() });
    run.messages().map(|message| message?.text()).collect()
}

graph! { Listener { channels { #[output] said: Vec<String> } nodes { listen } edges { START -> listen; } } }

#[test]
fn a_run_inside_a_node_projects_its_own_level() {
    assert_eq!(Listener::new().invoke(ListenerInput {}).unwrap().finished().unwrap().said, ["aaa"]);
}
