//! Built-in reducers, those of the user's, and overwrites.

use std::collections::BTreeMap;

use pregel_runtime::prelude::*;
use pregel_runtime::{Error, Reduce};
use serde::{Deserialize, Serialize};

use crate::support::strings;

fn in_place(value: &mut u32, digit: u32) {
    *value = *value * 10 + digit;
}

fn by_value(value: u32, digit: u32) -> u32 {
    value * 10 + digit
}

fn spell(text: &mut String, digit: u32) -> Result<(), BoxError> {
    text.push(char::from_digit(digit, 10).ok_or_else(|| format!("{digit} is no digit"))?);
    Ok(())
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Best(u32);

impl Reduce for Best {
    type Write = u32;

    fn reduce(&mut self, score: u32) -> Result<(), BoxError> {
        self.0 = self.0.max(score);
        Ok(())
    }
}

#[node(write = "list, text, sum, map")]
fn built_in(#[payload] n: u32) -> (Vec<u32>, String, u32, BTreeMap<bool, u32>) {
    (vec![n], n.to_string(), n, [(n > 1, n)].into())
}

graph! {
    BuiltIn {
        channels {
            #[input] numbers: Vec<u32>,
            #[output] #[reduce(append)] list: Vec<u32>,
            #[output] #[reduce(append)] text: String,
            #[output] #[reduce(add)] sum: u32 = 100,
            #[output] #[reduce(merge)] map: BTreeMap<bool, u32>,
        }
        nodes { built_in }
        edges { START -> each(built_in in numbers); }
    }
}

#[test]
fn built_in_reducers_fold_in_task_order_from_their_defaults() {
    let expected =
        BuiltInOutput { list: vec![3, 1, 2], text: "312".into(), sum: 106, map: [(false, 1), (true, 2)].into() };
    assert_eq!(run!(BuiltIn::new(), BuiltInInput { numbers: vec![3, 1, 2] }).unwrap(), expected);
}

#[test]
fn a_reducer_that_nothing_wrote_has_its_default() {
    let expected = BuiltInOutput { list: vec![], text: String::new(), sum: 100, map: BTreeMap::new() };
    assert_eq!(run!(BuiltIn::new(), BuiltInInput { numbers: vec![] }).unwrap(), expected);
}

#[test]
fn add_refuses_an_overflow() {
    let error = run!(BuiltIn::new(), BuiltInInput { numbers: vec![u32::MAX] }).unwrap_err();
    assert_eq!(error.to_string(), "graph `BuiltIn`, step 1: channel `sum` refused a write: 100 + 4294967295 overflows");
}

#[node(write = "changed, replaced, spelled, best")]
fn own(#[payload] n: u32) -> (u32, u32, u32, u32) {
    (n, n, n, n)
}

graph! {
    Own {
        channels {
            #[input] numbers: Vec<u32>,
            #[output] #[reduce(in_place)] changed: u32,
            #[output] #[reduce(by_value)] replaced: u32 = 9,
            #[output] #[reduce(spell, write = u32)] spelled: String,
            #[output] #[reduce] best: Best,
        }
        nodes { own }
        edges { START -> each(own in numbers); }
    }
}

#[test]
fn a_function_of_any_signature_or_a_reduce_impl_can_be_a_reducer() {
    let expected = OwnOutput { changed: 132, replaced: 9132, spelled: "132".into(), best: Best(3) };
    assert_eq!(run!(Own::new(), OwnInput { numbers: vec![1, 3, 2] }).unwrap(), expected);
}

#[test]
fn a_reducers_error_refuses_the_step() {
    let error = run!(Own::new(), OwnInput { numbers: vec![1, 12] }).unwrap_err();
    assert_eq!(error.to_string(), "graph `Own`, step 1: channel `spelled` refused a write: 12 is no digit");
}

fn explode(_: u32, _: u32) -> u32 {
    panic!("bad fold")
}

#[node(subscribe = "go", write = "total")]
fn feed() -> u32 {
    1
}

graph! {
    Explosive {
        channels { #[input] go: (), #[output] #[reduce(explode)] total: u32 }
        nodes { feed }
    }
}

#[test]
fn a_reducers_panic_is_an_error_that_names_its_channel() {
    let error = run!(Explosive::new(), ExplosiveInput { go: () }).unwrap_err();
    assert!(matches!(error, Error::WriteRefused { channel: "total", .. }), "{error}");
    assert!(error.to_string().contains("bad fold"), "{error}");
}

#[node(write = "log")]
fn edit(#[payload] word: &str) -> Change<Vec<String>> {
    match word.strip_prefix('=') {
        Some(word) => Change::Overwrite(strings(&[word])),
        None => Change::Add(strings(&[word])),
    }
}

#[node(write = "log")]
fn sign_off() -> Vec<String> {
    strings(&["bye"])
}

graph! {
    Log {
        channels { #[input] words: Vec<String>, #[input] #[output] #[reduce(append)] log: Vec<String> = strings(&["default"]) }
        nodes { edit, sign_off }
        edges { START -> each(edit in words) -> sign_off; }
    }
}

fn log(words: &[&str]) -> LogInput {
    LogInput { words: strings(words), log: strings(&["input"]) }
}

#[test]
fn an_input_is_folded_like_any_write() {
    assert_eq!(run!(Log::new(), log(&["a"])).unwrap().log, ["default", "input", "a", "bye"]);
}

#[test]
fn an_overwrite_beats_every_write_of_its_step_and_none_of_the_next() {
    assert_eq!(run!(Log::new(), log(&["before", "=new", "after"])).unwrap().log, ["new", "bye"]);
}

#[test]
fn two_overwrites_in_one_step_conflict() {
    let error = run!(Log::new(), log(&["=one", "=two"])).unwrap_err();
    assert!(matches!(error, Error::WriteConflict { channel: "log", nodes: ["edit", "edit"], .. }), "{error}");
}

#[test]
fn the_input_can_overwrite() {
    let overwrite = LogUpdate { log: Some(Change::Overwrite(strings(&["fresh"]))), ..Default::default() };
    let output = Log::new().invoke(Command::input(log(&["a"])).update(overwrite)).unwrap().finished().unwrap();
    assert_eq!(output.log, ["fresh", "a", "bye"]);
}

#[node(subscribe = "go", write = "spelled")]
fn replace() -> Overwrite<String> {
    Overwrite("whole".into())
}

graph! {
    Respelled {
        channels { #[input] go: (), #[input] #[output] #[reduce(spell, write = u32)] spelled: String }
        nodes { replace }
    }
}

#[test]
fn an_overwrite_has_the_values_type_and_an_input_the_write_type() {
    assert_eq!(run!(Respelled::new(), RespelledInput { go: (), spelled: 7 }).unwrap().spelled, "whole");
}
