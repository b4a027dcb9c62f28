//! A handle that has loaded a long thread before reads less of it, and sees the same as a new handle.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use pregel_runtime::prelude::*;

use crate::rig::*;
use crate::spy::Spy;

#[node(subscribe = "say", write = "log, calls")]
fn hear(say: &str, scratch: &Arc<Mutex<u32>>) -> (Vec<String>, u32) {
    let mut calls = scratch.lock().unwrap();
    *calls += 1;
    (vec![format!("{say:2000}")], *calls)
}

graph! {
    Talk {
        channels {
            #[input] say: String,
            #[untracked] scratch: Arc<Mutex<u32>> = Arc::default(),
            #[output] calls: u32,
            #[output] #[reduce(append)] log: Vec<String>,
        }
        nodes { hear }
    }
}

fn say(talk: &Talk, word: impl ToString) -> TalkOutput {
    talk.invoke(TalkInput { say: word.to_string() }).unwrap().finished().unwrap()
}

#[test]
fn a_turn_reads_no_more_as_its_thread_grows() {
    let spy = Spy::on(Arc::new(MemorySaver::new()));
    let talk = Talk::new().shared_saver(spy.clone());
    for turn in 1..=200 {
        spy.bytes_read.store(0, SeqCst);
        assert_eq!(say(&talk.thread("t"), turn).log.len(), turn);
        assert!(spy.bytes_read.load(SeqCst) < 16_000, "turn {turn} read {:?} bytes", spy.bytes_read);
    }
}

#[test]
fn each_call_gets_a_new_default_of_an_untracked_channel() {
    let talk = Talk::new().saver(MemorySaver::new()).thread("t");
    assert!((0..20).all(|turn| say(&talk, turn).calls == 1));
}

#[test]
fn it_sees_all_that_other_handles_do_to_the_thread() {
    each_saver(|rig| {
        let new = || Talk::new().shared_saver(rig.saver.clone()).thread("t");
        let (kept, mut random) = (new(), fastrand::Rng::with_seed(7));
        let grow = |talk: &Talk, word: usize, turns| (0..turns).for_each(|turn| drop(say(talk, word * 10 + turn)));
        grow(&kept, 0, 6);
        for word in 1..=60 {
            let actor = if random.bool() { new() } else { kept.clone() };
            match random.u8(..6) {
                0 => drop(actor.prune(random.usize(1..4)).unwrap()),
                1 => grow(&actor.at(random.choice(history(&actor)).unwrap().id), word, 1),
                2 => {
                    let savepoint = actor.savepoint().unwrap();
                    grow(&kept, word, 2);
                    actor.roll_back(savepoint).unwrap();
                    grow(&actor, word + 100, 2);
                }
                3 => {
                    actor.delete_thread().unwrap();
                    grow(&actor, word, 8);
                }
                _ => grow(&actor, word, 2),
            }
            assert_eq!(log(&kept.get_state().unwrap().values), log(&new().get_state().unwrap().values));
            let old = random.choice(history(&kept)).filter(|_| random.bool());
            if let Some(old) = old {
                assert_eq!(log(&kept.at(old.id).get_state().unwrap().values), log(&old.values));
            }
        }
    });
}
