//! Where nodes can come from, what they can be called, and the types that `graph!` generates.

use pregel_runtime::prelude::*;
use pregel_runtime::wiring::Kind;
use pregel_tests::elsewhere;
use serde_json::json;

mod steps {
    use pregel_runtime::prelude::*;

    pub type Parsed = Result<Option<(u32, bool)>, std::num::ParseIntError>;

    #[node(subscribe = "text", write = "number, is_even")]
    pub fn parse(text: &str) -> Parsed {
        let Some(digits) = text.strip_prefix('#') else { return Ok(None) };
        digits.parse().map(|number: u32| Some((number, number.is_multiple_of(2))))
    }
}

graph! {
    Borrowed {
        channels {
            #[input] text: String,
            #[output] loud: String,
            #[output(optional)] number: u32,
            #[output(optional)] is_even: bool,
        }
        nodes { steps::parse, elsewhere::shout }
    }
}

#[test]
fn nodes_come_from_other_modules_and_crates() {
    let expected = BorrowedOutput { loud: "#42".into(), number: Some(42), is_even: Some(true) };
    assert_eq!(run!(Borrowed::new(), BorrowedInput { text: "#42".into() }).unwrap(), expected);
}

#[test]
fn a_type_alias_as_return_type_can_skip_and_fail() {
    let expected = BorrowedOutput { loud: "HI".into(), number: None, is_even: None };
    assert_eq!(run!(Borrowed::new(), BorrowedInput { text: "hi".into() }).unwrap(), expected);
    let error = run!(Borrowed::new(), BorrowedInput { text: "#x".into() }).unwrap_err();
    assert!(error.downcast_ref::<std::num::ParseIntError>().is_some());
}

#[test]
fn a_node_is_a_plain_function() {
    assert_eq!(steps::parse("#7"), Ok(Some((7, false))));
}

macro_rules! arithmetic {
    ($graph:ident: $($name:ident($channel:ident) $write:literal => $body:expr;)*) => {
        $(#[node(write = $write)] fn $name($channel: u32) -> u32 { $body })*

        graph! {
            $graph {
                channels { #[input] #[output] n: u32 }
                nodes { $($name),*, again = double }
                edges { START $(-> $name)* -> again -> END; }
            }
        }
    };
}

arithmetic! { Sums:
    double(n) "n" => n * 2;
    increment(n) "n" => n + 1;
}

#[test]
fn macros_can_make_nodes_and_graphs_and_one_function_can_be_two_nodes() {
    insta::assert_snapshot!(transcript!(Sums::new(), SumsInput { n: 3 }, StreamMode::UPDATES), @r#"
    updates {"double":{"n":6}}
    updates {"increment":{"n":7}}
    updates {"again":{"n":14}}
    "#);
}

#[node(subscribe = "type", write = "ref", goto = "loop")]
fn r#match(r#type: &str) -> (String, Goto) {
    (r#type.to_owned(), Goto::r#loop)
}

#[node(write = "format")]
fn r#loop(r#ref: &str, _type: &str) -> String {
    format!("{}!", r#ref)
}

graph! {
    Keywords {
        channels { #[input] r#type: String, r#ref: String, #[output] format: String }
        nodes { r#match, r#loop }
    }
}

#[test]
fn raw_identifiers_go_by_their_plain_names() {
    let input: KeywordsInput = serde_json::from_value(json!({"type": "x"})).unwrap();
    assert_eq!(input.r#type, "x");
    insta::assert_snapshot!(transcript!(Keywords::new(), input, StreamMode::UPDATES), @r#"
    updates {"match":{"ref":"x"}}
    updates {"loop":{"format":"x!"}}
    "#);
    assert_eq!(KeywordsNode::Match.name(), "match");
}

#[deny(warnings)]
pub mod private {
    use pregel_runtime::prelude::*;

    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    struct Job(u32);

    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    struct Secret(u32);

    #[node(subscribe = "n", write = "secret", send = "work: Job")]
    fn plan(n: u32) -> (Secret, Goto) {
        (Secret(10), Goto::work(Job(n)))
    }

    #[node(write = "sum")]
    fn work(#[payload] job: Job, secret: &Secret) -> u32 {
        job.0 + secret.0
    }

    graph! {
        pub Public {
            channels { #[input] n: u32, secret: Secret, #[output] #[reduce(add)] sum: u32 }
            nodes { plan, work }
        }
    }
}

#[test]
fn a_public_graph_can_have_private_nodes_payloads_and_channel_types() {
    assert_eq!(run!(private::Public::new(), private::PublicInput { n: 1 }).unwrap().sum, 11);
}

#[test]
fn generated_structs_round_trip_through_serde() {
    let output = BorrowedOutput { loud: "A".into(), number: Some(1), is_even: None };
    let json = serde_json::to_value(&output).unwrap();
    assert_eq!(json, json!({"loud": "A", "number": 1}));
    assert_eq!(serde_json::from_value::<BorrowedOutput>(json).unwrap(), output);

    let state = BorrowedState { text: Some("a".into()), ..Default::default() };
    assert_eq!(serde_json::from_str::<BorrowedState>(&serde_json::to_string(&state).unwrap()).unwrap(), state);

    for sum in [Change::Add(2), Change::Overwrite(2)] {
        let update = private::PublicUpdate { sum: Some(sum.clone()), ..Default::default() };
        let back: private::PublicUpdate = serde_json::from_str(&serde_json::to_string(&update).unwrap()).unwrap();
        assert_eq!(back.sum, Some(sum));
    }

    assert_eq!(serde_json::to_value(SumsNode::Again).unwrap(), "again");
    assert_eq!(serde_json::from_value::<SumsNode>(json!("again")).unwrap(), SumsNode::Again);
}

#[test]
fn an_input_from_json_names_a_missing_unknown_or_mistyped_field() {
    let error = |json| serde_json::from_value::<SumsInput>(json).unwrap_err().to_string();
    insta::assert_snapshot!([error(json!({})), error(json!({"n": 1, "m": 2})), error(json!({"n": "1"}))].join("\n"), @r#"
    missing field `n`
    unknown field `m`; the fields are: `n`
    field `n`: invalid type: string "1", expected u32
    "#);
}

#[test]
fn generated_structs_compare_clone_and_print_their_fields() {
    let output = BorrowedOutput { loud: "A".into(), number: Some(1), is_even: None };
    assert_eq!(output.clone(), output);
    assert_ne!(BorrowedOutput { number: Some(2), ..output.clone() }, output);
    assert_ne!(BorrowedOutput { is_even: Some(false), ..output.clone() }, output);
    insta::assert_snapshot!(format!("{output:?}"), @r#"BorrowedOutput { loud: "A", number: 1 }"#);
}

#[test]
fn invoke_gives_only_the_output_channels() {
    let output = Borrowed::new().invoke(BorrowedInput { text: "hi".into() }).unwrap();
    assert_eq!(output.value, BorrowedState { loud: Some("HI".into()), ..Default::default() });
    assert!(output.interrupts.is_empty());
}

#[test]
fn the_wiring_table_is_a_constant() {
    const NODES: usize = Borrowed::WIRING.nodes.len();
    let wiring = Borrowed::WIRING;
    let names: [_; NODES] = std::array::from_fn(|id| wiring.nodes[id].name);
    assert_eq!(names, ["__start__", "parse", "shout"]);
    let writes = |id: usize| wiring.nodes[id].body.writes.iter().map(|w| (wiring.channels[w.channel].name, w.always));
    assert_eq!(writes(1).chain(writes(2)).collect::<Vec<_>>(), [("number", false), ("is_even", false), ("loud", true)]);
    assert!(matches!(wiring.channels[0].kind, Kind::LastValue));
}

#[test]
fn one_handle_serves_many_threads_at_once() {
    let sums = &Sums::new();
    std::thread::scope(|scope| {
        for n in 0..8 {
            let clone = sums.clone();
            scope.spawn(move || {
                for graph in [sums, &clone].repeat(50) {
                    assert_eq!(graph.invoke(SumsInput { n }).unwrap().value.n, Some(4 * n + 2));
                }
            });
        }
    });
}
