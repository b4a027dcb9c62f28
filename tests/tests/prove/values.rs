//! A value comes back exactly, or is refused when it is written.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use pregel_runtime::Error;
use pregel_runtime::cache::SqliteCache;
use pregel_runtime::checkpoint::Saver;
use pregel_runtime::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::rig::{DURABILITIES, alone, rng, runtime, size};
use crate::sample::{Double, Lossy, Overlapping, Sample, Single};

#[node(write = "seen")]
fn echo(value: Sample, maybe: Option<&Option<u8>>, ctx: &Ctx) -> Result<Vec<Sample>, BoxError> {
    let value = fetch::call(ctx, value).wait()?;
    ctx.interrupt::<()>("Go on?")?;
    Ok(vec![value, Sample::Text(format!("{maybe:?}"))])
}

graph! {
    Inner {
        channels {
            #[input] value: Sample,
            #[input(optional)] maybe: Option<u8>,
            #[output] #[reduce(append)] seen: Vec<Sample>,
        }
        nodes { #[interrupt_before] echo }
        edges { START -> echo -> END; }
    }
}

#[node(send = "hold: Sample, inner: InnerInput")]
fn scatter(value: &Sample, maybe: Option<&Option<u8>>) -> [Goto; 2] {
    [Goto::hold(value.clone()), Goto::inner(InnerInput { value: value.clone(), maybe: maybe.copied() })]
}

#[node(write = "seen")]
fn hold(#[payload] value: Sample, #[context] misses: &Arc<AtomicUsize>) -> Vec<Sample> {
    misses.fetch_add(1, SeqCst);
    vec![value]
}

#[task]
fn fetch(value: Sample) -> Sample {
    value
}

graph! {
    Carrier {
        context: Arc<AtomicUsize>,
        channels {
            #[input] #[output] value: Sample,
            #[input(optional)] maybe: Option<u8>,
            #[output] #[reduce(append)] seen: Vec<Sample>,
        }
        nodes { #[interrupt_after] scatter, #[cache] hold, inner: Inner }
        edges { START -> scatter; }
    }
}

/// Takes a value through a channel, a payload, a subgraph's input, a durable task and a list, with a load after each.
fn carry(carrier: &Carrier, value: &Sample, maybe: Option<Option<u8>>) -> Result<(), Error> {
    assert!(carrier.invoke(CarrierInput { value: value.clone(), maybe })?.is_paused());
    assert!(carrier.invoke(Command::proceed())?.is_paused());
    assert!(carrier.invoke(Command::proceed())?.is_paused());
    carrier.invoke(Command::resume(()))?.finished()?;
    let stored = carrier.get_state().unwrap().values;
    let seen = [value.clone(), value.clone(), Sample::Text(format!("{maybe:?}"))];
    assert_eq!(format!("{:?}", (&stored.value, &stored.seen)), format!("{:?}", (Some(value), Some(seen))));
    Ok(())
}

pub fn round_trips(saver: impl Saver, prefix: &str) {
    let (carrier, mut rng) = (Carrier::with_context(Arc::default()).saver(saver), rng());
    for case in 0..size(12, 500) {
        let value = Sample::List((0..20).map(|_| Sample::random(&mut rng, 3, false)).collect());
        let carrier = carrier.thread(format!("{prefix}\0{case}")).durability(DURABILITIES[case % 3]);
        let maybe = [None, Some(None), Some(Some(0))][case / 3 % 3];
        carry(&carrier, &value, maybe).unwrap_or_else(|error| panic!("{error}: {value:?}"));
    }
}

#[test]
fn values_come_back_exactly_from_memory() {
    round_trips(MemorySaver::new(), "");
}

#[test]
fn values_come_back_exactly_from_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    round_trips(SqliteSaver::open(folder.path().join("db")).unwrap(), "");
}

#[test]
fn values_come_back_exactly_from_each_cache() {
    let (folder, misses, mut rng) = (tempfile::tempdir().unwrap(), Arc::<AtomicUsize>::default(), rng());
    let in_memory = Carrier::with_context(Arc::clone(&misses)).saver(MemorySaver::new());
    let in_sqlite = in_memory.cache(SqliteCache::open(folder.path().join("db")).unwrap());
    for case in 0..size(10, 200) {
        let carrier = [&in_memory, &in_sqlite][case % 2];
        // A set has no fixed order, so it makes another key each time that it is loaded.
        let items = std::iter::repeat_with(|| Sample::random(&mut rng, 3, false));
        let value = Sample::List(items.filter(|item| !format!("{item:?}").contains("Set(")).take(20).collect());
        for thread in ["miss", "hit"] {
            carry(&carrier.thread(format!("{thread} {case}")), &value, None).unwrap();
            assert_eq!(misses.load(SeqCst), case + 1);
        }
    }
}

#[node(subscribe = "value", write = "answer")]
fn ask(value: &Sample, ctx: &Ctx) -> Result<Sample, Interrupted> {
    ctx.interrupt(value)
}

graph! { Asking { channels { #[input] value: Sample, #[output] answer: Sample } nodes { #[interrupt_after] ask } } }

#[test]
fn an_answer_arrives_exactly_or_is_refused() {
    let (asking, mut rng, mut refused) = (Asking::new().saver(MemorySaver::new()), rng(), 0);
    for case in 0..size(200, 10_000) {
        let (asking, for_json) = (asking.thread(case.to_string()), case % 2 == 0);
        let answer = Sample::random(&mut rng, 2, for_json);
        assert!(asking.invoke(AskingInput { value: Sample::Unit }).unwrap().is_paused());
        match asking.invoke(Command::resume(&answer)) {
            Ok(_) => {
                assert_eq!(format!("{:?}", asking.get_state().unwrap().values.answer), format!("{:?}", Some(answer)))
            }
            Err(Error::Invalid { .. }) if !for_json => {
                assert_eq!(asking.get_state().unwrap().interrupts.len(), 1);
                refused += 1;
            }
            Err(error) => panic!("{error}: {answer:?}"),
        }
    }
    assert!(refused > 0);
}

#[test]
fn a_question_is_shown_exactly_or_is_refused() {
    let (asking, mut rng, mut refused) = (Asking::new().saver(MemorySaver::new()), rng(), 0);
    for case in 0..size(200, 10_000) {
        let (asking, for_json) = (asking.thread(case.to_string()), case % 2 == 0);
        let value = Sample::random(&mut rng, 2, for_json);
        match asking.invoke(AskingInput { value: value.clone() }) {
            Ok(_) => {
                let shown = Sample::deserialize(&asking.get_state().unwrap().interrupts[0].value).unwrap();
                assert_eq!(format!("{shown:?}"), format!("{value:?}"));
            }
            Err(Error::Unstorable { name: "ask", .. }) if !for_json => refused += 1,
            Err(error) => panic!("{error}: {value:?}"),
        }
    }
    assert!(refused > 0);
}

#[test]
fn a_value_that_would_come_back_changed_is_refused_and_nothing_is_stored() {
    let overlapping = |value| Sample::Lossy(Lossy::Overlapping(value));
    let nan = Sample::Floats(Single(f32::NAN), Double(f64::NAN));
    let cases = [
        (Sample::Options(Some(None)), "would come back as `None`"),
        (overlapping(Overlapping::Large(1)), "another value"),
        (overlapping(Overlapping::Large(u64::MAX)), "another value"),
        (overlapping(Overlapping::Long { a: 1, b: 2 }), "another value"),
        (overlapping(Overlapping::Wide(1)), "cannot be read back"),
        (Sample::List(vec![nan, Sample::Lossy(Lossy::Unread { count: 1 })]), "another value"),
        (Sample::Lossy(Lossy::Unwritten { count: 1 }), "cannot be read back"),
    ];
    let carrier = Carrier::with_context(Arc::default()).saver(MemorySaver::new()).thread("t");
    for (value, why) in cases {
        match carry(&carrier, &value, None) {
            Err(Error::Unstorable { name: "value", reason, .. }) if reason.contains(why) => {}
            other => panic!("{value:?}: {other:?}"),
        }
        assert_eq!(carrier.thread_info().unwrap(), None);
    }
    carry(&carrier, &overlapping(Overlapping::Small(1)), None).unwrap();
}

/// Serde shows each of these as it shows another value. Only `==` can tell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Twin {
    Name(String),
    Path(String),
    Cached {
        #[serde(skip)]
        hits: u8,
    },
}

#[node(subscribe = "which", write = "twin", send = "take: Twin")]
fn make(which: usize, way: usize, ctx: &Ctx) -> Result<(Option<Twin>, Option<Goto>), Error> {
    let twins = [Twin::Name("a".into()), Twin::Cached { hits: 0 }, Twin::Path("a".into()), Twin::Cached { hits: 1 }];
    let twin = twins[which].clone();
    match way {
        0 => Ok((Some(twin), None)),
        1 => Ok((None, Some(Goto::take(twin)))),
        _ => give::call(ctx, twin).wait().map(|_| (None, None)),
    }
}

#[task]
fn give(twin: Twin) -> Twin {
    twin
}

#[node]
fn take(#[payload] _twin: Twin) {}

graph! {
    Twins {
        channels { #[input] which: usize, #[input] way: usize, #[output(optional)] twin: Twin }
        nodes { make, take }
    }
}

#[test]
fn a_write_payload_or_task_result_that_would_not_equal_itself_is_refused() {
    for (way, at_fault) in ["twin", "take", "give"].into_iter().enumerate() {
        let run = |which| Twins::new().saver(MemorySaver::new()).thread("t").invoke(TwinsInput { which, way });
        assert!(run(0).is_ok() && run(1).is_ok());
        for which in [2, 3] {
            assert!(matches!(run(which), Err(Error::Unstorable { name, .. }) if name == at_fault));
        }
    }
}

#[test]
fn nesting_up_to_the_limit_fits_the_default_stacks_and_more_is_refused() {
    alone(None, || {
        let carrier = Carrier::with_context(Arc::default()).saver(MemorySaver::new());
        // The cache key adds two levels.
        carry(&carrier.thread("at"), &Sample::nested(98), None).unwrap();
        let asking = Asking::new().saver(MemorySaver::new());
        let ask = |levels: usize| {
            let asking = asking.thread(levels.to_string());
            runtime().block_on(async {
                let _ = asking.invoke_async(AskingInput { value: Sample::nested(levels) }).await?;
                let _ = asking.invoke_async(Command::resume(Sample::nested(levels))).await?;
                asking.get_state_async().await
            })
        };
        assert_eq!(format!("{:?}", ask(100).unwrap().values.answer), format!("{:?}", Some(Sample::nested(100))));
        for levels in [101, 300] {
            assert!(ask(levels).unwrap_err().to_string().contains("limit of 100 levels"));
        }
    });
}

#[test]
fn metadata_too_deep_to_be_read_again_is_refused() {
    let deep = (0..300).fold(json!(0), |inner, _| serde_json::Value::Array(vec![inner]));
    let asking = Asking::new().saver(MemorySaver::new()).thread("t");
    assert!(asking.invoke(AskingInput { value: Sample::Unit }).unwrap().is_paused());
    let refused = asking.metadata("deep", deep).invoke(Command::resume(Sample::Unit));
    assert!(matches!(refused, Err(Error::Unstorable { name: "metadata", .. })), "{refused:?}");
    assert!(asking.get_state_history(History::all()).all(|state| state.is_ok()));
}
