//! Calls, values and databases that are wrong. A full disk and a lost connection are in `processes`.

use std::collections::BTreeMap;
use std::sync::Arc;

use pregel_runtime::checkpoint::{Commit, Record, Saver, SaverError};
use pregel_runtime::prelude::*;
use pregel_runtime::{Error, Limits};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::graphs::*;
use crate::rig::*;

#[test]
fn calls_on_stored_state_need_a_saver_and_a_thread() {
    let graph = Asking::with_context(Probe::default());
    assert_fails!(graph.invoke(Command::resume("yes")), Error::NoSaver);
    assert_fails!(graph.thread("t").invoke(Command::proceed()), Error::NoSaver);
    assert_fails!(graph.thread("t").invoke(AskingInput::default()), Error::NoSaver);
    assert_fails!(graph.get_state(), Error::NoSaver);
    assert_fails!(graph.get_state_history(History::all()).next().unwrap(), Error::NoSaver);
    assert_fails!(graph.update_state(StateUpdate::end()), Error::NoSaver);
    assert_fails!(graph.threads(&ThreadFilter::new()), Error::NoSaver);
    assert_fails!(graph.prune(1), Error::NoSaver);
    assert_fails!(graph.saver(MemorySaver::new()).invoke(AskingInput::default()), Error::NoThread);
}

#[test]
fn an_unknown_thread_is_an_error_and_is_not_created() {
    everywhere(|rig| {
        let graph = open!(rig, Line);
        assert_fails!(call!(rig, graph, Command::proceed()), Error::UnknownThread { thread } if thread == "t");
        assert_fails!(graph.get_state(), Error::UnknownThread { .. });
        assert_fails!(graph.prune(1), Error::UnknownThread { .. });
        assert_fails!(graph.update_state(StateUpdate::copy()), Error::Invalid { .. });
        assert_eq!((history(&graph).len(), graph.threads(&ThreadFilter::new()).unwrap()), (0, vec![]));
    });
}

#[test]
fn an_unknown_checkpoint_is_an_error_that_changes_nothing() {
    everywhere(|rig| {
        let graph = open!(rig, Asking);
        run!(rig, graph);
        run!(rig, graph.thread("other"));
        let made_up = ["0", "f"].map(|digit| digit.repeat(32).parse().unwrap());
        for id in made_up.into_iter().chain([graph.thread("other").get_state().unwrap().id]) {
            rig.untouched(|| {
                for command in [Command::proceed(), Command::resume("yes"), Command::input(AskingInput::default())] {
                    assert_fails!(call!(rig, graph.at(id), command), Error::UnknownCheckpoint { .. });
                }
                assert_fails!(graph.at(id).get_state(), Error::UnknownCheckpoint { .. });
                assert_fails!(graph.at(id).update_state(StateUpdate::end()), Error::UnknownCheckpoint { .. });
                let page = graph.get_state_history(History::all().before(id)).next();
                assert_fails!(page.unwrap(), Error::UnknownCheckpoint { .. });
            });
        }
    });
}

#[test]
fn any_text_is_safe_as_a_thread_id_a_value_an_answer_and_a_filter_key() {
    each_saver(any_text_is_safe);
}

pub fn any_text_is_safe(rig: &Rig) {
    for text in ["", "\0", "a\0b", "a", "'; DROP TABLE pregel_threads; --", "\"$.[0]\\", "a|b:c", "%_", "żółć 🙂"]
    {
        let graph = open!(rig, Outer).thread(text).metadata(text, text).thread_metadata(text, text);
        run!(rig, graph, OuterInput { log: Some(vec![text.into()]) });
        run!(rig, graph, Command::resume(text));
        assert_eq!(run!(rig, graph, Command::resume("2")).done(), format!("{text} a i x={text} j y=2 z"));
        assert_eq!(graph.get_state_history(History::all().metadata(text, text)).map(Result::unwrap).count(), 5);
        let listed = graph.threads(&ThreadFilter::new().metadata(text, text)).unwrap();
        assert_eq!(listed.into_iter().map(|thread| thread.id).collect::<Vec<_>>(), [text]);
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Awkward {
    floats: Vec<f64>,
    integers: (u64, i64, u128),
    text: String,
    keys: BTreeMap<(u8, bool), char>,
}

graph! {
    Exact {
        context: Probe,
        channels {
            #[input(optional)] #[output(optional)] awkward: Awkward,
            #[input(optional)] #[output(optional)] nothing: Option<u8>,
            #[input(optional)] #[output(optional)] json: Value,
            #[input(optional)] #[output(optional)] one_way: OneWay,
            #[output] #[reduce(append)] log: Vec<String>,
        }
        nodes { a = work }
        edges { START -> a; }
    }
}

#[test]
fn values_come_back_exactly() {
    each_saver(values_are_exact);
}

pub fn values_are_exact(rig: &Rig) {
    let awkward = Awkward {
        floats: vec![f64::NAN, f64::NEG_INFINITY, -0.0, 1e20, 5e-324],
        integers: (u64::MAX, i64::MIN, u128::MAX),
        text: "a\0b".into(),
        keys: [((1, true), '\0')].into(),
    };
    let (graph, json) = (open!(rig, Exact), json!({"big": 1e20, "one": 1.0, "\0": null}));
    let input =
        ExactInput { awkward: Some(awkward.clone()), nothing: Some(None), json: Some(json.clone()), one_way: None };
    assert!(!graph.invoke(input).unwrap().is_paused());
    let state = Arc::unwrap_or_clone(graph.get_state().unwrap().values);
    assert_eq!(format!("{:?}", state.awkward.unwrap()), format!("{awkward:?}"));
    assert_eq!((state.nothing, state.json), (Some(None), Some(json)));
}

/// It is written without a field that reading needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OneWay {
    #[serde(skip_serializing)]
    _secret: u8,
}

fn nested(levels: usize) -> Value {
    (0..levels).fold(json!(1), |inner, _| json!([inner]))
}

#[test]
fn a_value_that_would_not_come_back_is_refused_when_written() {
    everywhere(|rig| {
        let mut limits = Limits::default();
        limits.value_bytes = 1000;
        let graph = open!(rig, Exact).limits(limits);
        let with = |json| ExactInput { json: Some(json), ..Default::default() };
        run!(rig, graph, with(nested(99)));
        let one_way = ExactInput { one_way: Some(OneWay { _secret: 1 }), ..Default::default() };
        for (input, channel, why) in [
            (with(nested(101)), "json", "limit of 100"),
            (with(json!("x".repeat(1000))), "json", "value_bytes"),
            (one_way, "one_way", "cannot be read back"),
        ] {
            rig.untouched(|| {
                let result = call!(rig, graph, input);
                assert_fails!(result, Error::Unstorable { name, reason, .. } if *name == channel && reason.contains(why));
            });
        }
        assert_eq!(graph.get_state().unwrap().values.json, Some(nested(99)));
    });
}

#[node(write = "json")]
fn nest(levels: usize) -> Value {
    nested(levels)
}

graph! {
    Nesting {
        context: Probe,
        channels { #[input] levels: usize, #[output] json: Value }
        nodes { nest }
        edges { START -> nest; }
    }
}

#[test]
fn a_node_whose_write_is_too_deep_fails_and_the_thread_stays_readable() {
    each_durability(|rig, durability| {
        let graph = open!(rig, Nesting).durability(durability);
        assert_fails!(call!(rig, graph, NestingInput { levels: 500 }), Error::Unstorable { name: "json", .. });
        assert_eq!((graph.get_state().unwrap().next, rig.status()), (vec![NestingNode::Nest], ThreadStatus::Failed));
        let fixed = Command::proceed().update(NestingUpdate { levels: Some(2), json: None });
        assert_eq!(call!(rig, graph, fixed).unwrap().value.json, Some(json!([[1]])));
    });
}

#[test]
fn labels_and_answers_that_are_too_deep_are_refused() {
    each_saver(|rig| {
        let graph = open!(rig, Asking);
        run!(rig, graph);
        rig.untouched(|| {
            assert_fails!(graph.invoke(Command::resume(nested(300))), Error::Invalid { .. });
            for graph in [graph.metadata("deep", nested(300)), graph.thread_metadata("deep", nested(300))] {
                assert_fails!(graph.invoke(Command::resume("yes")), Error::Unstorable { name: "metadata", .. });
                assert_fails!(graph.update_state(StateUpdate::end()), Error::Unstorable { .. });
                assert_fails!(graph.label_thread(), Error::Unstorable { .. });
            }
        });
    });
}

/// Replaces one record of thread `t`, or removes it.
fn tamper(saver: &dyn Saver, seq: u64, record: Option<Record>) {
    let claim = saver.claim("t", false).unwrap();
    let (token, head, release) = (claim.token, claim.head, claim.previous);
    let (remove, records) = (vec![seq..=seq], Vec::from_iter(record));
    saver
        .commit("t", Commit { token, expected_head: head, head, remove, records, release, ..Commit::default() })
        .unwrap();
}

#[test]
fn a_damaged_record_is_an_error_and_earlier_checkpoints_stay_readable() {
    each_saver(|rig| {
        let graph = open!(rig, Line);
        run!(rig, graph);
        let (early, records) = (before(&graph, LineNode::A).id, rig.stored().0);
        let victim = &records[records.len() - 3];
        let with = |change: fn(&mut Vec<u8>)| {
            let mut record = victim.clone();
            change(&mut record.body);
            Some(record)
        };
        for damaged in [with(|body| body[20] ^= 1), with(|body| body.truncate(4)), None] {
            tamper(&*rig.saver, victim.seq, damaged);
            rig.untouched(|| {
                assert_fails!(graph.get_state(), Error::Corrupt { seq, .. } if *seq == victim.seq);
                assert_fails!(graph.invoke(LineInput::default()), Error::Corrupt { .. });
            });
            assert_eq!(graph.at(early).get_state().unwrap().next, [LineNode::A]);
        }
        tamper(&*rig.saver, victim.seq, with(|body| body[0] = 2));
        assert_fails!(graph.get_state(), Error::Saver(SaverError::NewerFormat { found: 2 }));
        assert_eq!(run!(rig, graph.at(early), Command::proceed()).done(), "a b c");
        assert_eq!(log(&graph.get_state().unwrap().values), "a b c");
    });
}

#[test]
fn a_foreign_file_is_refused_and_a_damaged_one_never_gives_a_wrong_state() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("threads.db");
    let rig = Rig::on(Arc::new(SqliteSaver::open(&path).unwrap()));
    run!(rig, open!(rig, Line), LineInput { log: Some(words("a-word-to-find-in-the-file")) });
    drop(rig);
    let mut bytes = std::fs::read(&path).unwrap();
    let places: Vec<_> = (0..bytes.len()).filter(|&place| bytes[place..].starts_with(b"to-find")).collect();
    places.into_iter().for_each(|place| bytes[place] = b'T');
    std::fs::write(&path, bytes).unwrap();
    let rig = Rig::on(Arc::new(SqliteSaver::open(&path).unwrap()));
    assert_fails!(open!(rig, Line).get_state(), Error::Corrupt { .. });

    let (foreign, text) = (folder.path().join("notes.txt"), "not a database\n".repeat(100));
    std::fs::write(&foreign, &text).unwrap();
    assert!(SqliteSaver::open(&foreign).unwrap_err().to_string().contains("not a database"));
    assert_eq!(std::fs::read_to_string(&foreign).unwrap(), text);
}
