//! Spans, under a thread-local subscriber, which is the harder case.

use std::fmt::{Debug, Write};
use std::sync::{Arc, Barrier, Mutex};

use pregel_runtime::prelude::*;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Subscriber, info, info_span};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::{Context, Identity, Layer, SubscriberExt};
use tracing_subscriber::registry::{LookupSpan, Registry, Scope};

use crate::desk::{desk, tea};
use crate::support::{block_on, on_both, twice};

/// One line for each event and each closed span, with the spans around it.
#[derive(Clone, Default)]
struct Lines(Arc<Mutex<Vec<String>>>);

fn fields(text: &mut String) -> impl FnMut(&Field, &dyn Debug) {
    |field, value| {
        if field.name() != "id" {
            write!(text, " {}", format!("{value:?}").trim_matches('"')).unwrap();
        }
    }
}

fn path<'a, S: LookupSpan<'a>>(scope: Option<Scope<'a, S>>) -> String {
    let spans = scope.into_iter().flat_map(Scope::from_root);
    spans.map(|span| span.extensions().get::<(String, String)>().unwrap().0.clone()).collect::<Vec<_>>().join(" / ")
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Lines {
    fn on_new_span(&self, span: &Attributes<'_>, id: &Id, cx: Context<'_, S>) {
        let mut text = span.metadata().name().to_owned();
        span.record(&mut fields(&mut text));
        cx.span(id).unwrap().extensions_mut().insert((text, String::new()));
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, cx: Context<'_, S>) {
        values.record(&mut fields(&mut cx.span(id).unwrap().extensions_mut().get_mut::<(String, String)>().unwrap().1));
    }

    fn on_event(&self, event: &Event<'_>, cx: Context<'_, S>) {
        let mut text = format!("{}:", path(cx.event_scope(event)));
        event.record(&mut fields(&mut text));
        self.0.lock().unwrap().push(text);
    }

    fn on_close(&self, id: Id, cx: Context<'_, S>) {
        let outcome = cx.span(&id).unwrap().extensions().get::<(String, String)>().unwrap().1.clone();
        self.0.lock().unwrap().push(format!("{} ->{outcome}", path(cx.span_scope(&id))));
    }
}

/// The sorted lines of `code`, which runs in a span `caller`.
fn traced(filter: impl Layer<Registry> + Send + Sync, code: impl FnOnce()) -> String {
    let lines = Lines::default();
    let subscriber = Registry::default().with(filter).with(lines.clone());
    tracing::subscriber::with_default(subscriber, || info_span!("caller").in_scope(code));
    let mut lines = lines.0.lock().unwrap().clone();
    lines.sort();
    lines.join("\n")
}

#[node]
fn meet(#[context] barrier: &Barrier) {
    // A node that was once fast would next be run in place, and wait here alone.
    std::thread::sleep(std::time::Duration::from_millis(1));
    barrier.wait();
    info!("met");
}

#[task]
fn errand(number: u8, #[context] barrier: &Barrier) -> u8 {
    barrier.wait();
    info!("ran");
    number
}

#[node]
fn boss(ctx: &Ctx) -> Result<(), pregel_runtime::Error> {
    errand::call(ctx, 1).and(errand::call(ctx, 2)).wait().map(drop)
}

graph! { Room { context: Barrier, channels {} nodes { meet } edges { START -> meet; } } }

graph! {
    Office {
        context: Barrier,
        channels {}
        nodes { meet, #[allow(shares_nothing)] room: Room, boss }
        edges { START -> [meet, room] -> boss; }
    }
}

fn office() -> Office {
    Office::with_context(Barrier::new(2))
}

#[test]
fn spans_nest_across_workers_subgraphs_and_durable_tasks() {
    on_both(|driver| {
        let invoked = traced(Identity::new(), || drop(driver.run(&office(), OfficeInput {}).unwrap()));
        insta::assert_snapshot!("office", invoked);
        let stream = || driver.stream(&office(), OfficeInput {}, StreamMode::UPDATES).for_each(drop);
        assert_eq!(traced(Identity::new(), stream), invoked);
    });
}

#[test]
fn a_span_that_is_filtered_out_leaves_its_children_to_the_one_around_it() {
    on_both(|driver| {
        let run = || drop(driver.run(&office(), OfficeInput {}).unwrap());
        let without_steps = traced(filter_fn(|about| about.name() != "step"), run);
        assert!(
            without_steps.contains("caller / run Office / task room / run Room / task meet: met"),
            "{without_steps}"
        );
        let without_ours = traced(filter_fn(|about| about.target() != "pregel_runtime"), run);
        assert_eq!(without_ours, "caller ->\ncaller: met\ncaller: met\ncaller: ran\ncaller: ran");
    });
}

#[node]
async fn nap() {
    tokio::task::yield_now().await;
    info!("woke");
}

#[node]
fn work() {
    info!("worked");
}

graph! { Mixed { channels {} nodes { a = nap, b = nap, work } edges { START -> [a, b] -> work; } } }

#[test]
fn async_nodes_keep_their_spans_and_so_does_a_run_that_moves_to_the_blocking_pool() {
    let lines = traced(Identity::new(), || drop(block_on(Mixed::new().invoke_async(MixedInput {})).unwrap()));
    assert_eq!(
        lines.lines().filter(|line| line.contains(':')).collect::<Vec<_>>(),
        [
            "caller / run Mixed / step 1 2 / task a: woke",
            "caller / run Mixed / step 1 2 / task b: woke",
            "caller / run Mixed / step 2 1 / task work: worked",
        ]
    );
}

#[node(subscribe = "secret")]
fn leak(secret: &str) -> Result<(), String> {
    Err(format!("bad {secret}"))
}

graph! { Leaky { channels { #[input] secret: String } nodes { #[retry(twice())] leak } } }

#[test]
fn a_failure_shows_as_an_outcome_and_its_message_only_at_level_debug() {
    on_both(|driver| {
        let run = || drop(driver.run(&Leaky::new(), LeakyInput { secret: "hunter2".into() }).unwrap_err());
        insta::assert_snapshot!("failure", traced(LevelFilter::INFO, run));
        assert!(traced(LevelFilter::DEBUG, run).contains("bad hunter2"));
    });
}

#[test]
fn a_pause_is_an_outcome_and_no_level_shows_the_state() {
    on_both(|driver| {
        let lines = traced(LevelFilter::TRACE, || drop(driver.run(&desk(), tea()).unwrap()));
        assert!(lines.contains("caller / run Desk t -> paused") && lines.contains("task approve -> paused"), "{lines}");
        assert!(!lines.contains("tea") && !lines.contains("ann"), "{lines}");
    });
}

#[node]
async fn hang() {
    std::future::pending().await
}

graph! { Hanging { channels {} nodes { hang } edges { START -> hang; } } }

#[test]
fn a_dropped_run_closes_its_spans_as_cancelled() {
    let dropped = async {
        tokio::select! {
            biased;
            _ = Hanging::new().invoke_async(HangingInput {}) => unreachable!(),
            () = std::future::ready(()) => {}
        }
    };
    let lines = traced(Identity::new(), || block_on(dropped));
    assert!(lines.contains("run Hanging -> cancelled") && lines.contains("task hang -> cancelled"), "{lines}");
    assert!(lines.starts_with("caller ->"), "{lines}");
}
