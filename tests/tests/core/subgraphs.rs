//! Graphs as nodes, as Send targets, and inside a node's body.

use pregel_runtime::prelude::*;
use pregel_runtime::{Error, Limits};
use pregel_tests::elsewhere::Shouter;

use crate::support::strings;

#[node(write = "n, log, scratch")]
fn double(n: u32, log: &[String], ctx: &Ctx) -> Result<(u32, Vec<String>, bool), &'static str> {
    ctx.emit(n);
    Ok((n.checked_mul(2).ok_or("too big")?, vec![format!("doubled after {}", log.len())], true))
}

graph! {
    Inner {
        channels {
            #[input] #[output] n: u32,
            #[input(optional)] #[output] #[reduce(append)] log: Vec<String>,
            scratch: bool,
        }
        nodes { double }
        edges { START -> double; }
    }
}

graph! {
    Middle {
        channels { #[input] #[output] n: u32, #[input] #[output] #[reduce(append)] log: Vec<String> }
        nodes { first: Inner, second: Inner }
        edges { START -> first -> second; }
    }
}

graph! {
    Outer {
        channels {
            #[input] #[output] size: u32,
            #[output] n: u32 = 0,
            #[input] #[output] #[reduce(append)] log: Vec<String>,
            #[output] scratch: String = "mine".into(),
        }
        nodes { middle: Middle(n = size) }
        edges { START -> middle; }
    }
}

fn outer(size: u32) -> OuterInput {
    OuterInput { size, log: strings(&["given"]) }
}

#[test]
fn subgraphs_nest_and_share_by_mapping_before_name() {
    let output = run!(Outer::new(), outer(3)).unwrap();
    assert_eq!((output.size, output.n, &*output.scratch), (12, 0, "mine"));
}

#[test]
fn a_child_sees_the_parents_items_and_hands_back_only_its_own() {
    assert_eq!(run!(Outer::new(), outer(3)).unwrap().log, ["given", "doubled after 1", "doubled after 2"]);
}

#[node(write = "total, seen")]
fn tally() -> (u32, Vec<u32>) {
    (1, vec![1])
}

graph! {
    Tally {
        channels {
            #[input] #[output] #[reduce(add)] total: u32 = 1_000,
            #[input(optional)] #[output(optional)] #[topic(accumulate)] seen: Vec<u32>,
        }
        nodes { once = tally, twice = tally }
        edges { START -> once -> twice; }
    }
}

graph! {
    Tallies {
        channels {
            #[input] #[output] #[reduce(add)] total: u32,
            #[input(optional)] #[output(optional)] #[topic(accumulate)] seen: Vec<u32>,
        }
        nodes { left: Tally, right: Tally }
        edges { START -> [left, right]; }
    }
}

#[test]
fn parallel_children_add_to_a_shared_sum_and_topic_without_repeating_them() {
    let expected = TalliesOutput { total: 14, seen: Some(vec![9, 1, 1, 1, 1]) };
    assert_eq!(run!(Tallies::new(), TalliesInput { total: 10, seen: Some(vec![9]) }).unwrap(), expected);
}

#[test]
fn a_childs_parts_have_its_namespace_and_come_only_if_asked_for() {
    let modes = StreamMode::UPDATES | StreamMode::CUSTOM;
    insta::assert_snapshot!(transcript!(Outer::new(), outer(3), modes | StreamMode::SUBGRAPHS), @r#"
    custom|middle:#t1|first:#t2 3
    updates|middle:#t1|first:#t2 {"double":{"log":["doubled after 1"],"n":6}}
    updates|middle:#t1 {"first":{"log":["doubled after 1"],"n":6}}
    custom|middle:#t1|second:#t3 6
    updates|middle:#t1|second:#t3 {"double":{"log":["doubled after 2"],"n":12}}
    updates|middle:#t1 {"second":{"log":["doubled after 2"],"n":12}}
    updates {"middle":{"log":["doubled after 1","doubled after 2"],"size":12}}
    "#);
    assert_eq!(transcript!(Outer::new(), outer(3), modes).parts().len(), 1);
}

#[test]
fn a_childs_parts_can_be_read_with_its_types() {
    let (mut inner, mut middle) = (Vec::new(), Vec::new());
    for part in Outer::new().stream(outer(3), StreamMode::UPDATES | StreamMode::SUBGRAPHS) {
        let Part::Subgraph { namespace, part } = part.unwrap() else { continue };
        if let Some(Part::Update { node, update, .. }) = part.typed::<InnerState>() {
            inner.push((namespace.levels().count(), node, update.n));
        }
        if let Some(Part::Update { node, update, .. }) = part.typed::<MiddleState>() {
            middle.push((namespace.levels().count(), node, update.n));
        }
    }
    assert_eq!(inner, [(2, InnerNode::Double, Some(6)), (2, InnerNode::Double, Some(12))]);
    assert_eq!(middle, [(1, MiddleNode::First, Some(6)), (1, MiddleNode::Second, Some(12))]);
}

#[test]
fn a_childs_error_names_the_child() {
    let error = run!(Outer::new(), outer(u32::MAX)).unwrap_err();
    assert_eq!(error.to_string(), "graph `Inner`, step 1: node `double` failed: too big");
}

#[test]
fn each_subgraph_counts_its_own_steps() {
    assert!(run!(Outer::new().recursion_limit(3), outer(1)).is_ok());
    let error = run!(Outer::new().recursion_limit(2), outer(1)).unwrap_err();
    assert!(matches!(error, Error::RecursionLimit { at, .. } if at.graph == "Middle"), "{error}");
}

#[node(send = "inner: InnerInput")]
fn spread(items: &[u32]) -> Vec<Goto> {
    items.iter().map(|&n| Goto::inner(InnerInput { n, log: Some(strings(&["sent"])) })).collect()
}

graph! {
    Fanned {
        channels {
            #[input] items: Vec<u32>,
            #[output] #[reduce(add)] sum: u32,
            #[output] #[reduce(append)] log: Vec<String>,
        }
        nodes { spread, inner: Inner(n = sum) }
        edges { START -> spread -> each(inner); }
    }
}

#[test]
fn a_send_gives_a_subgraph_its_input() {
    let expected = FannedOutput { sum: 12, log: strings(&["doubled after 1"; 3]) };
    assert_eq!(run!(Fanned::new(), FannedInput { items: vec![1, 2, 3] }).unwrap(), expected);
}

graph! {
    Foreign {
        channels { #[input] name: String, #[output] loud: String }
        nodes { #[subscribe(name)] shouter: Shouter(text = name) }
    }
}

#[test]
fn a_graph_of_another_crate_can_be_a_node_that_subscribes() {
    assert_eq!(run!(Foreign::new(), ForeignInput { name: "ada".into() }).unwrap().loud, "ADA");
}

#[node(write = "log", parent(goto = "human", send = "page: u32", write = "log: Vec<String>"))]
fn triage(severity: u32) -> (Vec<String>, Vec<Goto>) {
    let escalate = vec![Goto::parent_log(strings(&["escalated"])), Goto::parent_human, Goto::parent_page(severity)];
    (strings(&["triaged"]), if severity > 1 { escalate } else { Vec::new() })
}

#[node(write = "log")]
fn note(ctx: &Ctx) -> Vec<String> {
    strings(&[ctx.node()])
}

#[node(write = "log")]
fn page(#[payload] severity: u32) -> Vec<String> {
    vec![format!("paged {severity}")]
}

graph! {
    Bot {
        channels { #[input] severity: u32, #[output] #[reduce(append)] log: Vec<String> }
        nodes { greet = note, #[allow(goto_and_edges)] triage, solve = note }
        edges { START -> greet -> triage -> solve; }
    }
}

graph! {
    Desk {
        channels { #[input] severity: u32, #[output] #[reduce(append)] log: Vec<String> }
        nodes { #[allow(goto_and_edges)] bot: Bot, audit = note, human = note, page }
        edges { START -> bot -> audit; }
    }
}

#[test]
fn a_parent_command_ends_the_child_drops_its_output_and_steers_the_parent() {
    assert_eq!(run!(Desk::new(), DeskInput { severity: 1 }).unwrap().log, ["greet", "triaged", "solve", "audit"]);
    assert_eq!(run!(Desk::new(), DeskInput { severity: 2 }).unwrap().log, ["escalated", "audit", "human", "paged 2"]);
}

#[test]
fn a_parent_command_without_a_parent_is_an_error() {
    let error = run!(Bot::new(), BotInput { severity: 2 }).unwrap_err();
    assert!(matches!(error, Error::NoParent { node: "triage", .. }), "{error}");
}

#[node(subscribe = "n", write = "result")]
fn twice(n: u32, ctx: &Ctx) -> Result<u32, Error> {
    let double = |n| Ok::<_, Error>(Inner::new().within(ctx).invoke(InnerInput { n, log: None })?.finished()?.n);
    double(double(n)?)
}

graph! { Caller { channels { #[input] n: u32, #[output] result: u32 } nodes { twice } } }

#[test]
fn a_graph_invoked_within_a_node_streams_as_a_subgraph_does() {
    let modes = StreamMode::UPDATES | StreamMode::CUSTOM;
    insta::assert_snapshot!(transcript!(Caller::new(), CallerInput { n: 1 }, modes | StreamMode::SUBGRAPHS), @r#"
    custom|twice:#t1 1
    updates|twice:#t1 {"double":{"log":["doubled after 0"],"n":2}}
    custom|twice:#t2 2
    updates|twice:#t2 {"double":{"log":["doubled after 0"],"n":4}}
    updates {"twice":{"result":4}}
    "#);
    assert_eq!(transcript!(Caller::new(), CallerInput { n: 1 }, modes).parts().len(), 1);
}

#[node(subscribe = "depth", write = "reached")]
fn descend(depth: usize, ctx: &Ctx) -> Result<usize, Error> {
    match depth.checked_sub(1) {
        None => Ok(ctx.namespace().levels().count()),
        Some(depth) => Ok(Recursive::new().within(ctx).invoke(RecursiveInput { depth })?.finished()?.reached),
    }
}

graph! { Recursive { channels { #[input] depth: usize, #[output] reached: usize } nodes { descend } } }

#[test]
fn a_graph_can_call_itself_down_to_the_depth_limit() {
    let max = Limits::default().depth;
    assert_eq!(run!(Recursive::new(), RecursiveInput { depth: max }).unwrap().reached, max);
    let error = run!(Recursive::new(), RecursiveInput { depth: usize::MAX }).unwrap_err();
    assert!(error.to_string().ends_with("the limit `depth` of 32 was passed; `Limits` can raise it"), "{error}");
}

#[test]
fn each_gives_an_item_to_the_only_required_input_of_a_subgraph() {
    #[node(subscribe = "word", write = "said")]
    fn shout(word: &str, ending: Option<&str>) -> String {
        word.to_uppercase() + ending.unwrap_or(".")
    }
    graph! {
        Shout {
            channels { #[input(optional)] ending: String, #[input] word: String, #[output] said: String }
            nodes { shout }
        }
    }
    graph! {
        Both {
            channels { #[input] words: Vec<String>, #[input] whole: Vec<ShoutInput>, #[output] #[reduce(append)] said: String }
            nodes { bare: Shout, full: Shout }
            edges { START -> each(bare in words); START -> each(full in whole); }
        }
    }

    let whole = vec![ShoutInput { word: "c".into(), ending: Some("!".into()) }];
    let output = Both::new().invoke(BothInput { words: vec!["a".into(), "b".into()], whole });
    assert_eq!(output.unwrap().finished().unwrap().said, "A.B.C!");
}
