//! What a long thread costs to store and to load.

use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Barrier};

use pregel_runtime::prelude::*;

use crate::durability::{Counter, CounterInput};
use crate::graphs::*;
use crate::rig::*;
use crate::spy::Spy;

#[node(write = "messages")]
fn speak(messages: &[String]) -> Vec<String> {
    vec![format!("{:1024}", messages.len())]
}

#[router(goto = "speak, END")]
fn more(messages: &[String], turns: usize) -> Goto {
    if messages.len() < turns { Goto::speak } else { Goto::END }
}

graph! {
    Chat {
        channels { #[input] turns: usize, #[output] #[reduce(append)] messages: Vec<String> }
        nodes { speak }
        edges { START -> speak -> route(more); }
    }
}

#[test]
fn a_chat_takes_about_twice_its_text_on_disk() {
    for (turns, most) in [(500, 1_050_000), (1000, 2_100_000)] {
        let folder = tempfile::tempdir().unwrap();
        let chat = Chat::new().saver(SqliteSaver::open(folder.path().join("chat.db")).unwrap()).thread("t");
        assert!(!chat.invoke(ChatInput { turns }).unwrap().is_paused());
        assert_eq!(chat.get_state().unwrap().values.messages.as_ref().unwrap().len(), turns);
        drop(chat);
        let bytes: u64 = folder.path().read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum();
        println!("{turns} turns take {bytes} bytes");
        assert!(bytes < most, "{turns} turns take {bytes} bytes");
    }
}

#[test]
fn loading_a_chat_reads_little_more_than_its_text() {
    let spy = Spy::on(Arc::new(MemorySaver::new()));
    let chat = Chat::new().shared_saver(spy.clone()).thread("t");
    assert!(!chat.invoke(ChatInput { turns: 1000 }).unwrap().is_paused());
    assert_eq!(spy.bytes_read.load(SeqCst), 0);
    chat.get_state().unwrap();
    assert!(spy.bytes_read.load(SeqCst) < 1000 * 1024 * 5 / 4, "{:?}", spy.bytes_read);
}

#[test]
fn loading_a_counter_reads_no_more_as_its_thread_grows() {
    let spy = Spy::on(Arc::new(MemorySaver::new()));
    let counter = Counter::with_context(Probe::default()).shared_saver(spy.clone()).thread("t");
    // Calls of one step each, so that every distance from the last whole state is met.
    let most_read = |from: u32| {
        assert_eq!(counter.invoke(CounterInput { limit: from }).unwrap().value.count, Some(from));
        let read = |_| {
            spy.records_read.store(0, SeqCst);
            assert!(!counter.invoke(CounterInput { limit: 0 }).unwrap().is_paused());
            spy.records_read.load(SeqCst)
        };
        (0..60).map(read).max().unwrap()
    };
    let (short, long) = (most_read(1000), most_read(10_000));
    println!("at most {short} and {long} records");
    assert!(long <= short + short / 4 && short < 200, "{short} and then {long} records");
}

/// The transactions in a SQLite write-ahead log, unless it has been started again since it had `salt`.
fn transactions(wal: &Path, salt: &mut Option<Vec<u8>>) -> Option<usize> {
    let bytes = std::fs::read(wal).unwrap();
    let (header, frames) = bytes.split_at(32);
    let page = u32::from_be_bytes(header[8..12].try_into().unwrap()) as usize;
    let commits = frames.chunks_exact(24 + page).filter(|frame| frame[4..8] != [0; 4]);
    (*salt.get_or_insert_with(|| header[16..24].to_vec()) == header[16..24]).then(|| commits.count())
}

#[test]
fn threads_that_run_at_once_share_transactions() {
    // Whether two commits meet is up to the scheduler, so it gets as many rounds as it needs.
    eventually(|| {
        let folder = tempfile::tempdir().unwrap();
        let spy = Spy::on(Arc::new(SqliteSaver::open(folder.path().join("threads.db")).unwrap()));
        let (rig, wal, mut salt) = (Rig::on(spy.clone()), folder.path().join("threads.db-wal"), None);
        let (graph, start) = (open!(rig, Line), Barrier::new(24));
        run!(rig, graph);
        let (before, alone) = (transactions(&wal, &mut salt).unwrap(), spy.writes.swap(0, SeqCst));
        assert!(before >= alone, "alone, each of {alone} writes is a transaction");
        std::thread::scope(|scope| {
            for thread in 0..24 {
                let (graph, start) = (graph.thread(thread.to_string()), &start);
                scope.spawn(move || {
                    start.wait();
                    assert_eq!(log(&graph.invoke(LineInput::default()).unwrap().value), "a b c");
                });
            }
        });
        let writes = spy.writes.load(SeqCst);
        transactions(&wal, &mut salt).is_some_and(|after| {
            println!("{writes} writes took {} transactions", after - before);
            after - before < writes
        })
    });
}
