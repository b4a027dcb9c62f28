//! Each way in which a run fails: its variant, its text, and what becomes of the step.

use std::error::Error as _;
use std::{fmt, io};

use anyhow::Context as _;
use pregel_runtime::prelude::*;
use pregel_runtime::{Error, Limits};
use serde_json::json;

use crate::support::Probe;

#[derive(Debug)]
struct Outage(io::Error);

impl fmt::Display for Outage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the service is down")
    }
}

impl std::error::Error for Outage {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.0)
    }
}

fn outage() -> Outage {
    Outage(io::Error::other("no route"))
}

#[node(write = "total")]
fn call(how: &str, #[context] probe: &Probe) -> Result<u32, Outage> {
    probe.mark("called");
    match how {
        "fail" => Err(outage()),
        "panic" => panic!("oh {}", "no"),
        _ => Ok(1),
    }
}

/// It comes after `call` in task order, so its wait ends on any schedule.
#[node(write = "total")]
fn sibling(#[context] probe: &Probe) -> u32 {
    probe.wait_for("called", 1);
    probe.mark("sibling");
    10
}

#[node]
fn after(#[context] probe: &Probe) {
    probe.mark("after");
}

graph! {
    Service {
        context: Probe,
        channels { #[input] how: String, #[output] #[reduce(add)] total: u32 }
        nodes { call, sibling, after }
        edges { START -> [call, sibling]; sibling -> after; }
    }
}

fn service(how: &str) -> Result<ServiceOutput, Error> {
    run!(Service::with_context(Probe::default()), ServiceInput { how: how.into() })
}

#[test]
fn a_nodes_error_names_the_graph_step_and_node() {
    let error = service("fail").unwrap_err();
    assert!(matches!(error, Error::NodeFailed { at, node: "call", .. } if (at.graph, at.step) == ("Service", 1)));
    assert_eq!(error.to_string(), "graph `Service`, step 1: node `call` failed: the service is down");
}

#[test]
fn the_users_error_comes_back_by_downcast_with_its_sources() {
    let error = service("fail").unwrap_err();
    assert_eq!(error.downcast_ref::<Outage>().unwrap().0.to_string(), "no route");
    assert!(error.source().unwrap().is::<Outage>());
    assert!(error.source().unwrap().source().unwrap().is::<io::Error>());
    assert!(error.downcast_ref::<fmt::Error>().is_none());
}

#[test]
fn a_panic_is_an_error_with_its_message() {
    let error = service("panic").unwrap_err();
    assert!(matches!(error, Error::NodePanicked { node: "call", .. }));
    assert_eq!(error.to_string(), "graph `Service`, step 1: node `call` panicked: oh no");
}

#[test]
fn siblings_finish_and_the_step_is_not_applied() {
    for how in ["fail", "panic"] {
        let (probe, modes) = (Probe::default(), StreamMode::VALUES | StreamMode::UPDATES);
        let parts = transcript!(Service::with_context(probe.clone()), ServiceInput { how: how.into() }, modes);
        let [values, update, error] = parts.parts() else { panic!("{parts}") };
        assert_eq!(values["data"], json!({"how": how, "total": 0}));
        assert_eq!(update["data"], json!({"sibling": {"total": 10}}));
        assert_eq!(error["type"], "error");
        assert_eq!((probe.count("sibling"), probe.count("after")), (2, 0));
    }
}

#[test]
fn the_handle_stays_usable_and_keeps_nothing_of_a_failed_run() {
    let graph = Service::with_context(Probe::default());
    for how in ["fail", "panic"] {
        assert!(run!(graph, ServiceInput { how: how.into() }).is_err());
        assert_eq!(run!(graph, ServiceInput { how: "work".into() }).unwrap().total, 11);
    }
}

#[test]
fn a_stream_ends_with_its_error_once() {
    let graph = Service::with_context(Probe::default());
    let mut stream = graph.stream(ServiceInput { how: "fail".into() }, StreamMode::NONE);
    assert!(matches!(stream.next(), Some(Err(Error::NodeFailed { .. }))));
    assert!(stream.next().is_none());
    assert!(matches!(stream.output(), Err(Error::NodeFailed { .. })));
}

#[node(subscribe = "explains")]
fn load(explains: bool) -> anyhow::Result<()> {
    if explains { Err(outage()).context("loading the profile") } else { Err(outage().into()) }
}

graph! { Loader { channels { #[input] explains: bool } nodes { load } } }

#[test]
fn an_anyhow_error_keeps_its_chain() {
    let error = Loader::new().invoke(LoaderInput { explains: true }).unwrap_err();
    assert!(error.downcast_ref::<Outage>().is_some());
    let chain: Vec<_> = anyhow::Error::new(error).chain().skip(1).map(ToString::to_string).collect();
    assert_eq!(chain, ["loading the profile", "the service is down", "no route"]);
}

#[test]
fn an_error_that_anyhow_only_carried_comes_back_by_downcast() {
    let error = Loader::new().invoke(LoaderInput { explains: false }).unwrap_err();
    assert!(error.downcast_ref::<Outage>().is_some());
}

#[pregel_runtime::task]
fn load_durably() -> anyhow::Result<()> {
    Err(outage().into())
}

#[node(subscribe = "n")]
fn delegate(ctx: &Ctx) -> Result<(), Error> {
    load_durably::call(ctx).wait()
}

graph! { Delegator { channels { #[input] n: u32 } nodes { delegate } } }

#[test]
fn so_does_one_that_anyhow_carried_out_of_a_durable_task() {
    assert!(run!(Delegator::new(), DelegatorInput { n: 0 }).unwrap_err().downcast_ref::<Outage>().is_some());
}

#[node(subscribe = "n", write = "winner")]
fn claim(n: u32) -> Option<u32> {
    (n > 0).then_some(n)
}

graph! {
    Race {
        channels { #[input] n: u32, #[output(optional)] #[allow(write_conflict)] winner: u32 }
        nodes { tortoise = claim, hare = claim }
    }
}

#[test]
fn a_write_conflict_names_the_channel_and_both_nodes() {
    let error = run!(Race::new(), RaceInput { n: 1 }).unwrap_err();
    assert!(matches!(error, Error::WriteConflict { channel: "winner", nodes: ["hare", "tortoise"], .. }));
    insta::assert_snapshot!(error, @"graph `Race`, step 0: `hare` and `tortoise` both set channel `winner`; let one task set it, or fold their writes with `#[reduce(..)]`");
    assert_eq!(run!(Race::new(), RaceInput { n: 0 }).unwrap().winner, None);
}

#[node(subscribe = "winner", write = "prize")]
fn reward(winner: u32) -> u32 {
    winner * 100
}

graph! {
    Prize {
        channels { #[input] n: u32, winner: u32, #[output] prize: u32 }
        nodes { claim, reward }
    }
}

#[test]
fn an_empty_required_read_names_the_node_and_channel() {
    let error = Prize::new().invoke(Command::input(PrizeInput { n: 1 }).goto(PrizeNode::Reward)).unwrap_err();
    assert!(matches!(error, Error::EmptyRead { node: "reward", channel: "winner", .. }));
    insta::assert_snapshot!(error, @"graph `Prize`, step 0: node `reward` reads channel `winner`, which is empty; take an `Option` or give the channel a default");
}

#[test]
fn an_empty_required_output_is_an_error_of_finished() {
    let output = Prize::new().invoke(PrizeInput { n: 0 }).unwrap();
    assert_eq!(output.value.prize, None);
    insta::assert_snapshot!(output.finished().unwrap_err(), @"graph `Prize` ended with output `prize` empty; mark it `#[output(optional)]` if that is right");
}

#[node(subscribe = "left", write = "left")]
fn count_down(left: u32) -> Option<u32> {
    (left > 1).then(|| left - 1)
}

graph! { Countdown { channels { #[input] #[output] left: u32 } nodes { count_down } } }

#[test]
fn a_run_may_take_as_many_steps_as_its_limit_and_no_more() {
    let graph = Countdown::new().recursion_limit(5);
    assert_eq!(run!(graph, CountdownInput { left: 5 }).unwrap().left, 1);
    let error = run!(graph, CountdownInput { left: 6 }).unwrap_err();
    assert!(matches!(error, Error::RecursionLimit { limit: 5, .. }));
    insta::assert_snapshot!(error, @"graph `Countdown`, step 5: the run passed its limit of 5 supersteps; end the loop or raise `recursion_limit`");
}

#[test]
fn the_default_limit_stops_a_runaway_loop_and_any_limit_can_be_set() {
    let error = Countdown::new().invoke(CountdownInput { left: u32::MAX }).unwrap_err();
    assert!(matches!(error, Error::RecursionLimit { limit: 10_007, .. }));
    assert!(run!(Countdown::new().recursion_limit(usize::MAX), CountdownInput { left: 3 }).is_ok());
    assert!(run!(Countdown::new().recursion_limit(0), CountdownInput { left: 1 }).is_err());
}

#[node]
fn reject(#[payload] n: u64) -> Result<(), String> {
    std::thread::sleep(std::time::Duration::from_millis(n));
    Err(format!("item {n}"))
}

graph! {
    Batch {
        channels { #[input] items: Vec<u64> }
        nodes { reject }
        edges { START -> each(reject in items); }
    }
}

#[test]
fn of_several_failures_the_first_in_task_order_is_reported() {
    let error = run!(Batch::new(), BatchInput { items: vec![20, 0, 1] }).unwrap_err();
    assert_eq!(error.to_string(), "graph `Batch`, step 1: node `reject` failed: item 20");
}

#[test]
fn too_many_sends_are_refused_before_any_runs() {
    let mut limits = Limits::default();
    limits.sends_per_step = 2;
    let error = run!(Batch::new().limits(limits), BatchInput { items: vec![0; 3] }).unwrap_err();
    assert!(matches!(error, Error::LimitPassed { limit: "sends_per_step", max: 2, .. }), "{error}");
}

#[test]
fn a_failed_main_shows_the_message_and_the_causes() {
    #[node]
    fn load() -> anyhow::Result<()> {
        Err(anyhow::anyhow!("no such file").context("cannot load"))
    }
    graph! { Loader { channels {} nodes { load } edges { START -> load; } } }

    let error = Loader::new().invoke(LoaderInput {}).unwrap_err();
    assert_eq!(error.name(), "NodeFailed");
    assert_eq!(
        format!("{:?}", BoxError::from(error)),
        "NodeFailed: graph `Loader`, step 1: node `load` failed: cannot load\n  caused by: no such file"
    );
}
