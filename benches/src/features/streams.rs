//! Each stream mode, the print mode, v3's projections and spans.

use pregel_runtime::prelude::*;
use tracing_subscriber::Registry;

use crate::bench::Bench;

#[node(subscribe = "left", write = "left, messages")]
fn reply(left: usize) -> Option<(usize, Vec<String>)> {
    left.checked_sub(1).map(|left| (left, vec!["word ".repeat(200)]))
}

graph! {
    Chat {
        channels { #[input] left: usize, #[output] #[reduce(append)] messages: Vec<String> }
        nodes { reply }
    }
}

#[node(subscribe = "events")]
fn talk(events: usize, ctx: &Ctx) {
    let id: std::sync::Arc<str> = "message".into();
    for event in 0..events {
        if ctx.is_streaming(StreamMode::MESSAGES) {
            ctx.emit_message(MessageChunk::new(id.clone(), "word "));
        } else if ctx.is_streaming(StreamMode::TOOLS) {
            ctx.emit_tool(ToolEvent::output_delta("call", event));
        } else {
            ctx.emit(event);
        }
    }
}

graph! { Talk { channels { #[input] events: usize } nodes { talk } } }
graph! { Outer { channels { #[input] events: usize } nodes { inner: Talk } edges { START -> inner; } } }

fn count<T>(items: impl Iterator<Item = Result<T, pregel_runtime::Error>>) -> usize {
    items.map(|item| drop(item.unwrap())).count()
}

fn chat(graph: &Chat, left: usize) {
    assert_eq!(graph.invoke(ChatInput { left }).unwrap().finished().unwrap().messages.len(), left);
}

pub fn cases(bench: &mut Bench) {
    // A step's parts, and those of the step that writes nothing and of the input's checkpoint.
    let modes = [("values", 1, 0), ("updates", 1, 1), ("tasks", 2, 2), ("checkpoints", 1, 2), ("debug", 3, 4)];
    for (name, each, extra) in modes {
        bench.sized(&format!("stream {name}, steps that add 1 KB to a list"), 500, |left| {
            let (graph, mode) = (Chat::new(), StreamMode::named(name).unwrap());
            move || {
                let is_stored = mode.intersects(StreamMode::CHECKPOINTS | StreamMode::DEBUG);
                let graph = if is_stored { graph.saver(MemorySaver::new()).thread("t") } else { graph.clone() };
                assert_eq!(count(graph.stream(ChatInput { left }, mode)), left * each + extra);
            }
        });
    }
    for name in ["custom", "messages", "tools"] {
        bench.sized(&format!("stream {name}, events of one node"), 2_000, |events| {
            let (graph, mode) = (Talk::new(), StreamMode::named(name).unwrap());
            move || assert_eq!(count(graph.stream(TalkInput { events }, mode)), events)
        });
    }

    bench.sized("stream v3 values, steps that add 1 KB to a list", 500, |left| {
        let graph = Chat::new();
        move || assert_eq!(count(graph.stream_events(ChatInput { left }).values()), left)
    });
    bench.sized("stream v3 messages, tokens", 2_000, |events| {
        let graph = Talk::new();
        move || {
            let messages = graph.stream_events(TalkInput { events }).messages();
            assert_eq!(messages.map(|message| count(message.unwrap().chunks)).sum::<usize>(), events);
        }
    });
    bench.sized("stream v3 messages of a subgraph, tokens", 2_000, |events| {
        let graph = Outer::new();
        move || {
            let children = graph.stream_events(OuterInput { events }).subgraphs();
            let messages = children.flat_map(|child| child.unwrap().messages());
            assert_eq!(messages.map(|message| count(message.unwrap().chunks)).sum::<usize>(), events);
        }
    });
    bench.sized("stream v3 raw events, tokens", 2_000, |events| {
        let graph = Talk::new();
        move || assert_eq!(count(graph.stream_events(TalkInput { events }).events()), events + 4)
    });

    bench.sized("printed updates, steps that add 1 KB to a list", 500, |left| {
        let graph = Chat::new().print_to(StreamMode::UPDATES, std::io::sink());
        move || chat(&graph, left)
    });
    // A subscriber raises `tracing`'s level for the rest of the process, so this case comes last.
    bench.sized("spans in a registry, steps that add 1 KB to a list", 500, |left| {
        let (graph, registry) = (Chat::new(), tracing::Dispatch::new(Registry::default()));
        move || tracing::dispatcher::with_default(&registry, || chat(&graph, left))
    });
}
