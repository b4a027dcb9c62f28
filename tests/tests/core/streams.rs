//! The modes values, updates and custom, and a stream that runs only while it is read.

use std::time::Duration;

use pregel_runtime::prelude::*;
use serde_json::json;

use crate::support::{PATIENCE, Probe};

#[path = "../../../examples/examples/weather/graph.rs"]
mod weather;
use weather::{Weather, WeatherInput, WeatherNode};

fn ask(question: &str) -> WeatherInput {
    WeatherInput { question: question.into() }
}

#[test]
fn the_weather_example_streams_its_three_steps() {
    insta::assert_snapshot!(transcript!(
        Weather::new(),
        ask("Weather? News?"),
        StreamMode::VALUES | StreamMode::UPDATES
    ));
}

#[test]
fn parts_are_typed_and_the_stream_ends_with_what_invoke_gives() {
    let mut stream = Weather::new().stream(ask("Any news?"), StreamMode::UPDATES | StreamMode::VALUES);
    let (mut nodes, mut answer) = (Vec::new(), None);
    for part in &mut stream {
        match part.unwrap() {
            Part::Update { node, .. } => nodes.push(node),
            Part::Values { state, .. } => answer.clone_from(&state.answer),
            other => panic!("{other:?}"),
        }
    }
    assert_eq!(nodes, [WeatherNode::Classify, WeatherNode::FetchNews, WeatherNode::Respond]);
    assert_eq!(answer.unwrap(), "The harbour bridge has reopened.");
    assert_eq!(stream.output().unwrap().value, Weather::new().invoke(ask("Any news?")).unwrap().value);
}

#[node(subscribe = "n", write = "n")]
fn count(n: u32, #[context] probe: &Probe) -> Option<u32> {
    probe.mark("ran");
    (n < 100).then_some(n + 1)
}

graph! { Counter { context: Probe, channels { #[input] #[output] n: u32 } nodes { count } } }

#[test]
fn parts_serialize_to_langgraphs_v2_shape() {
    let modes = StreamMode::VALUES | StreamMode::UPDATES;
    let stream = Counter::with_context(Probe::default()).stream(CounterInput { n: 99 }, modes);
    let expected = json!([
        {"type": "updates", "ns": [], "data": {"count": {"n": 100}}},
        {"type": "values", "ns": [], "data": {"n": 100}, "interrupts": []},
        {"type": "updates", "ns": [], "data": {"count": null}},
    ]);
    assert_eq!(json!(stream.collect::<Result<Vec<_>, _>>().unwrap()), expected);
}

#[test]
fn values_that_the_consumer_keeps_are_not_changed_by_later_steps() {
    let stream = Counter::with_context(Probe::default()).stream(CounterInput { n: 97 }, StreamMode::VALUES);
    let parts: Vec<_> = stream.map(Result::unwrap).collect();
    let n = |part: &Part<_>| if let Part::<CounterState>::Values { state, .. } = part { state.n } else { None };
    assert_eq!(parts.iter().filter_map(n).collect::<Vec<_>>(), [98, 99, 100]);
}

#[test]
fn no_step_starts_before_its_parts_are_asked_for() {
    for modes in [StreamMode::VALUES, StreamMode::UPDATES] {
        let probe = Probe::default();
        let mut stream = Counter::with_context(probe.clone()).stream(CounterInput { n: 0 }, modes);
        for read in 0..3 {
            std::thread::sleep(Duration::from_millis(5));
            assert_eq!(probe.count("ran"), read);
            stream.next().unwrap().unwrap();
        }
        drop(stream);
        assert_eq!(probe.count("ran"), 3);
    }
}

graph! {
    Nested {
        context: Probe,
        channels { #[input] #[output] n: u32 }
        nodes { counter: Counter }
        edges { START -> counter; }
    }
}

#[test]
fn a_subgraph_is_pulled_step_by_step_too() {
    let (probe, modes) = (Probe::default(), StreamMode::UPDATES | StreamMode::SUBGRAPHS);
    assert_eq!(Nested::with_context(probe.clone()).stream(NestedInput { n: 0 }, modes).take(3).count(), 3);
    assert_eq!(probe.count("ran"), 3);
}

#[test]
fn a_stream_that_is_never_read_runs_nothing() {
    let probe = Probe::default();
    drop(Counter::with_context(probe.clone()).stream(CounterInput { n: 0 }, StreamMode::VALUES));
    assert_eq!(probe.count("ran"), 0);
}

#[node(subscribe = "events", write = "done")]
fn chatter(events: usize, #[context] probe: &Probe, ctx: &Ctx) -> bool {
    let _inside = probe.enter();
    for event in 0..events {
        if ctx.is_cancelled() {
            return false;
        }
        ctx.emit(event);
        probe.mark("emitted");
        probe.wait_for("heard", 1);
    }
    true
}

#[node(subscribe = "done")]
fn after(#[context] probe: &Probe) {
    probe.mark("after");
}

graph! { Chatty { context: Probe, channels { #[input] events: usize, #[output] done: bool } nodes { chatter, after } } }

fn event(part: Result<Part<ChattyState>, pregel_runtime::Error>) -> usize {
    let Ok(Part::Custom(event)) = part else { panic!("{part:?}") };
    *event.get().unwrap()
}

#[test]
fn a_custom_event_arrives_while_its_node_still_runs() {
    let probe = Probe::default();
    let mut stream = Chatty::with_context(probe.clone()).stream(ChattyInput { events: 500 }, StreamMode::CUSTOM);
    assert_eq!(event(stream.next().unwrap()), 0);
    assert_eq!(probe.count("left"), 0);
    probe.mark("heard");
    assert!(stream.map(event).eq(1..500));
}

#[tokio::test]
async fn a_blocking_nodes_event_arrives_on_tokio_while_it_still_runs() {
    let probe = Probe::default();
    let mut stream = Chatty::with_context(probe.clone()).stream_async(ChattyInput { events: 500 }, StreamMode::CUSTOM);
    for expected in 0..500 {
        assert_eq!(event(tokio::time::timeout(PATIENCE, stream.next()).await.unwrap().unwrap()), expected);
        probe.mark("heard");
    }
    assert!(stream.next().await.is_none());
}

#[test]
fn a_slow_consumer_holds_a_node_back_and_dropping_the_stream_stops_it() {
    let probe = Probe::default();
    let mut stream = Chatty::with_context(probe.clone()).stream(ChattyInput { events: usize::MAX }, StreamMode::CUSTOM);
    stream.next().unwrap().unwrap();
    probe.mark("heard");
    probe.wait_for("emitted", 10);
    std::thread::sleep(Duration::from_millis(50));
    assert!(probe.count("emitted") <= 128, "{} events are queued", probe.count("emitted"));
    drop(stream);
    assert_eq!((probe.count("left"), probe.count("after")), (1, 0));
}

#[node]
fn quick() {}

#[node]
fn slow(#[context] probe: &Probe) {
    probe.wait_for("heard", 1);
}

graph! { Uneven { context: Probe, channels {} nodes { straggler = slow, zippy = quick } edges { START -> [straggler, zippy]; } } }

#[test]
fn an_update_arrives_while_a_sibling_still_runs() {
    let probe = Probe::default();
    let mut stream = Uneven::with_context(probe.clone()).stream(UnevenInput {}, StreamMode::UPDATES);
    assert!(matches!(stream.next(), Some(Ok(Part::Update { node: UnevenNode::Zippy, .. }))));
    probe.mark("heard");
    assert!(matches!(stream.next(), Some(Ok(Part::Update { node: UnevenNode::Straggler, .. }))));
}

#[node(write = "seen")]
fn announce(#[payload] item: u32, ctx: &Ctx) -> std::collections::HashMap<String, u32> {
    ctx.emit(item);
    std::thread::yield_now();
    [(format!("item {item}"), item)].into()
}

graph! {
    Parallel {
        channels { #[input] items: Vec<u32>, #[output] #[reduce(merge)] seen: std::collections::HashMap<String, u32> }
        nodes { announce }
        edges { START -> each(announce in items); }
    }
}

#[test]
fn the_transcript_of_a_parallel_graph_is_the_same_in_1000_runs() {
    let modes = StreamMode::VALUES | StreamMode::UPDATES | StreamMode::CUSTOM | StreamMode::TASKS;
    let transcript = || Parallel::new().stream(ParallelInput { items: vec![3, 1, 2] }, modes).transcript().to_string();
    let first = transcript();
    insta::assert_snapshot!(first);
    for _ in 1..1_000 {
        assert_eq!(transcript(), first);
    }
}
