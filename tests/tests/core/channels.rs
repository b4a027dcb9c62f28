//! What each kind of channel keeps, and what it triggers.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use pregel_runtime::prelude::*;
use serde_json::json;

use crate::support::strings;

#[node(write = "last, any, brief, news, archive")]
fn first_writer() -> (u32, u32, u32, Vec<u32>, Vec<u32>) {
    (1, 1, 1, vec![1], vec![1])
}

#[node(write = "any, news, archive")]
fn second_writer() -> (u32, Vec<u32>, Vec<u32>) {
    (2, vec![2, 3], vec![2, 3])
}

#[node(write = "seen")]
fn look(
    last: Option<u32>,
    any: Option<u32>,
    brief: Option<u32>,
    news: Option<&[u32]>,
    archive: Option<&[u32]>,
) -> Vec<String> {
    vec![format!("last {last:?}, any {any:?}, brief {brief:?}, news {news:?}, archive {archive:?}")]
}

graph! {
    Kinds {
        channels {
            last: u32,
            #[any_value] any: u32,
            #[ephemeral] brief: u32,
            #[topic] news: Vec<u32>,
            #[topic(accumulate)] archive: Vec<u32>,
            #[output] #[reduce(append)] seen: Vec<String>,
        }
        nodes { second_writer, first_writer, same_step = look, next_step = look, later = look }
        edges { START -> [first_writer, second_writer, same_step]; first_writer -> next_step -> later; }
    }
}

#[test]
fn a_write_shows_in_the_next_step_and_lasts_as_its_kind_says() {
    let expected = [
        "last None, any None, brief None, news None, archive None",
        "last Some(1), any Some(2), brief Some(1), news Some([1, 2, 3]), archive Some([1, 2, 3])",
        "last Some(1), any None, brief None, news None, archive Some([1, 2, 3])",
    ];
    assert_eq!(run!(Kinds::new(), KindsInput {}).unwrap().seen, expected);
}

#[node(subscribe = "items", write = "news")]
fn publish(items: Vec<u32>) -> Vec<u32> {
    items
}

#[node(subscribe = "news", write = "runs")]
fn listen() -> u32 {
    1
}

graph! {
    Feed {
        channels { #[input] items: Vec<u32>, #[topic] news: Vec<u32>, #[output] #[reduce(add)] runs: u32 }
        nodes { publish, listen }
    }
}

#[test]
fn a_topic_triggers_once_for_its_items_and_not_for_none() {
    assert_eq!(run!(Feed::new(), FeedInput { items: vec![1, 2] }).unwrap().runs, 1);
    assert_eq!(run!(Feed::new(), FeedInput { items: vec![] }).unwrap().runs, 0);
}

#[node(subscribe = "a, b", write = "a, b, runs")]
fn rewrite(a: u32, b: u32, runs: u32) -> (Option<u32>, Option<u32>, u32) {
    ((runs < 2).then_some(a), (runs < 1).then_some(b), 1)
}

graph! {
    Echo {
        channels { #[input] a: u32, #[input] b: u32, #[output] #[reduce(add)] runs: u32 }
        nodes { rewrite }
    }
}

#[test]
fn an_equal_value_triggers_and_two_subscriptions_give_one_task() {
    assert_eq!(run!(Echo::new(), EchoInput { a: 7, b: 7 }).unwrap().runs, 3);
}

#[node(write = "gate")]
fn arrive(ctx: &Ctx) -> String {
    ctx.node().to_owned()
}

#[node(subscribe = "gate", write = "opened")]
fn open(ctx: &Ctx) -> Vec<i64> {
    vec![ctx.step()]
}

graph! {
    Fixed {
        channels { #[barrier("ann", "bob")] gate: String, #[output] #[reduce(append)] opened: Vec<i64> }
        nodes { ann = arrive, bob = arrive, open }
        edges { START -> ann -> bob; }
    }
}

#[test]
fn a_barrier_opens_once_after_its_last_name() {
    assert_eq!(run!(Fixed::new(), FixedInput {}).unwrap().opened, [3]);
}

#[node(write = "gate")]
fn sign(#[payload] name: String) -> String {
    name
}

graph! {
    Computed {
        channels {
            #[input] invited: Vec<String>,
            #[input] guests: Vec<String>,
            #[barrier(names = invited)] gate: String,
            #[output] #[reduce(append)] opened: Vec<i64>,
        }
        nodes { sign, open }
        edges { START -> each(sign in guests); }
    }
}

fn party(guests: &[&str]) -> ComputedInput {
    ComputedInput { invited: strings(&["ann", "bob"]), guests: strings(guests) }
}

#[test]
fn a_barrier_waits_for_names_that_are_computed_at_run_time() {
    assert_eq!(run!(Computed::new(), party(&["bob", "ann"])).unwrap().opened, [2]);
}

#[test]
fn a_half_met_barrier_is_no_error() {
    assert_eq!(run!(Computed::new(), party(&["ann", "ann"])).unwrap().opened, [0; 0]);
}

#[test]
fn a_barrier_refuses_a_name_that_it_does_not_wait_for() {
    insta::assert_snapshot!(run!(Computed::new(), party(&["eve"])).unwrap_err(), @r#"graph `Computed`, step 1: channel `gate` refused a write: it waits for {"ann", "bob"}, and not for "eve""#);
}

/// It has no serde.
#[derive(Clone, Default)]
struct Meter(Arc<AtomicU32>);

#[node(write = "shown")]
fn tick(meter: &Meter) -> u32 {
    meter.0.fetch_add(1, Relaxed) + 1
}

graph! {
    Untracked {
        channels { #[input] #[untracked] meter: Meter, #[output] #[untracked] shown: u32 }
        nodes { once = tick, twice = tick }
        edges { START -> once -> twice; }
    }
}

#[test]
fn an_untracked_channel_needs_no_serde_and_shows_if_it_has_it() {
    let parts = Untracked::new().stream(UntrackedInput { meter: Meter::default() }, StreamMode::VALUES).transcript();
    assert_eq!(parts.parts().last().unwrap()["data"], json!({"shown": 2}));
}

#[node(subscribe = "name", write = "greeting, warning")]
fn greet(name: &str, title: Option<&str>, mark: char) -> (String, Option<String>) {
    (format!("{}{name}{mark}", title.unwrap_or_default()), title.is_none().then(|| "no title".into()))
}

graph! {
    Greeter {
        channels {
            #[input] name: String,
            #[input(optional)] title: String,
            #[input(optional)] mark: char = '.',
            #[output] greeting: String,
            #[output(optional)] warning: String,
        }
        nodes { greet }
    }
}

#[test]
fn an_optional_input_that_is_left_out_is_empty_or_has_its_default() {
    let output = run!(Greeter::new(), GreeterInput { name: "Ada".into(), title: None, mark: None }).unwrap();
    assert_eq!(output, GreeterOutput { greeting: "Ada.".into(), warning: Some("no title".into()) });
}

#[test]
fn an_input_replaces_a_default_and_an_optional_output_may_stay_empty() {
    let input = GreeterInput { name: "Ada".into(), title: Some("Dr ".into()), mark: Some('!') };
    assert_eq!(run!(Greeter::new(), input).unwrap(), GreeterOutput { greeting: "Dr Ada!".into(), warning: None });
}

#[node(subscribe = "given", write = "always, maybe")]
fn pass_on(given: &Option<u32>, skip: bool) -> (Option<u32>, Option<Option<u32>>) {
    (*given, (!skip).then_some(*given))
}

#[node(subscribe = "always", write = "seen")]
fn tell_apart(always: Option<u32>, maybe: Option<&Option<u32>>) -> String {
    format!("{always:?} {maybe:?}")
}

graph! {
    Nullable {
        channels {
            #[input] given: Option<u32>,
            #[input] skip: bool,
            #[output] always: Option<u32>,
            #[output(optional)] maybe: Option<u32>,
            #[output] seen: String,
        }
        nodes { pass_on, tell_apart }
    }
}

#[test]
fn a_channel_of_an_option_tells_a_written_none_from_no_write() {
    let output = |given, skip| {
        let NullableOutput { always, maybe, seen } = run!(Nullable::new(), NullableInput { given, skip }).unwrap();
        (always, maybe, seen)
    };
    assert_eq!(output(None, false), (None, Some(None), "None Some(None)".into()));
    assert_eq!(output(None, true), (None, None, "None None".into()));
    assert_eq!(output(Some(4), false), (Some(4), Some(Some(4)), "Some(4) Some(Some(4))".into()));
}
