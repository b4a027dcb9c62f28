//! The SQLite saver.

use std::path::Path;

use pregel_runtime::cache::{Cache, SqliteCache};
use pregel_runtime::checkpoint::{Commit, Query, Record, RecordKind, Saver, SaverError, SqliteSaver, suite};
use pregel_runtime::store::Store;
use rusqlite::Connection;
use tempfile::TempDir;

use crate::databases::{self, Peer, seqs, serve_if_peer, step};

/// The path of a file that does not exist yet, in a folder that lasts as long as the guard.
fn fresh() -> (TempDir, String) {
    serve_if_peer();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("threads.db").to_str().unwrap().to_owned();
    (folder, path)
}

fn write_steps(path: &str, steps: u64) {
    let saver = SqliteSaver::open(path).unwrap();
    let token = saver.claim("t", true).unwrap().token;
    for head in (0..steps).map(|step| step * 2) {
        let mut commit = Commit { head: head + 2, ..step(token, head, 1100) };
        let body = vec![1; 100].into();
        commit.records.push(Record { seq: head + 2, namespace: String::new(), kind: RecordKind::Checkpoint, body });
        saver.commit("t", commit).unwrap();
    }
}

fn files(path: &str) -> Vec<(String, Vec<u8>)> {
    let entries = Path::new(path).parent().unwrap().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries.map(|file| (file.display().to_string(), std::fs::read(file).unwrap())).collect();
    files.sort();
    files
}

#[track_caller]
fn assert_refused_untouched(path: &str, reason: &str) {
    let before = files(path);
    let error = SqliteSaver::open(path).unwrap_err().to_string();
    assert!(error.contains(reason), "{error}");
    assert!(files(path) == before, "the files changed");
}

#[test]
fn passes_the_suite() {
    let (_folder, path) = fresh();
    let saver = SqliteSaver::open(path).unwrap();
    suite::run(&saver);
    suite::run_sharing(&saver);
}

#[test]
fn a_claim_lasts_while_its_process_lives_and_lapses_when_killed() {
    databases::a_claim_lasts_while_its_process_lives_and_lapses_when_killed(&fresh().1);
}

#[test]
fn a_frozen_owner_goes_on_unless_its_thread_was_taken() {
    databases::a_frozen_owner_goes_on_unless_its_thread_was_taken(&fresh().1);
}

#[test]
fn one_of_several_processes_wins_each_thread() {
    databases::one_of_several_processes_wins_each_thread(&fresh().1, 100);
}

#[test]
fn many_processes_can_open_a_fresh_file_at_once() {
    for _ in 0..20 {
        databases::one_of_several_processes_wins_each_thread(&fresh().1, 1);
    }
}

#[test]
fn abandoning_or_dropping_frees_a_thread_at_once() {
    databases::abandoning_or_dropping_frees_a_thread_at_once(&fresh().1);
}

#[test]
fn metadata_too_deep_to_read_back_is_refused() {
    databases::metadata_too_deep_to_read_back_is_refused(&fresh().1);
}

#[test]
fn lists_among_100_000_threads() {
    let (_folder, path) = fresh();
    let saver = SqliteSaver::open(&path).unwrap();
    let seed = "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 100000)
                INSERT INTO pregel_threads SELECT n, CAST(printf('%06d', n) AS BLOB),
                    iif(n % 1000 = 0, 'paused', 'done'), NULL, 0, 0, 0, 0, '{}' FROM numbers";
    Connection::open(&path).unwrap().execute_batch(seed).unwrap();
    databases::lists_among_100_000_threads(&saver);
}

#[test]
fn five_hundred_chat_steps_leave_one_small_file() {
    let (_folder, path) = fresh();
    write_steps(&path, 500);
    let sizes: Vec<_> = files(&path).iter().map(|(_, bytes)| bytes.len()).collect();
    assert!(matches!(sizes[..], [..800_000]), "{sizes:?}");
    assert_eq!(seqs(&SqliteSaver::open(&path).unwrap(), "t"), Vec::from_iter(1..=1000));
}

#[test]
fn two_hundred_threads_write_at_once() {
    let (_folder, path) = fresh();
    let saver = SqliteSaver::open(path).unwrap();
    std::thread::scope(|scope| {
        for id in (0..200).map(|n| n.to_string()) {
            let saver = saver.clone();
            scope.spawn(move || {
                let token = saver.claim(&id, true).unwrap().token;
                (0..10).for_each(|head| saver.commit(&id, step(token, head, 100)).unwrap());
                assert_eq!(seqs(&saver, &id), Vec::from_iter(1..=10));
            });
        }
    });
}

#[test]
fn opening_and_reading_do_not_wait_for_a_writer() {
    let (_folder, path) = fresh();
    write_steps(&path, 1);
    let writer = Connection::open(&path).unwrap();
    writer.execute_batch("BEGIN IMMEDIATE; DELETE FROM pregel_records").unwrap();
    assert_eq!(seqs(&SqliteSaver::open(&path).unwrap(), "t"), [1, 2]);
}

#[test]
fn a_saver_a_store_and_a_cache_share_a_file() {
    let (_folder, path) = fresh();
    let (store, cache) = (Store::sqlite(&path).unwrap(), SqliteCache::open(&path).unwrap());
    store.put(["a"], "k", &1).unwrap();
    write_steps(&path, 1);
    cache.put("scope", b"k", vec![2], None).unwrap();
    drop((store, cache));
    assert_eq!(Store::sqlite(&path).unwrap().get(["a"], "k").unwrap(), Some(1));
    assert_eq!(SqliteCache::open(&path).unwrap().get("scope", b"k").unwrap(), Some(vec![2]));
    assert_eq!(seqs(&SqliteSaver::open(&path).unwrap(), "t"), [1, 2]);
}

#[test]
fn a_file_that_is_not_a_database_is_refused() {
    for text in ["x".to_owned(), "notes".to_owned(), "a longer text\n".repeat(1000)] {
        let (_folder, path) = fresh();
        std::fs::write(&path, text).unwrap();
        assert_refused_untouched(&path, "threads.db: file is not a database");
    }
}

#[test]
fn another_applications_database_is_refused() {
    let tables = "CREATE TABLE orders (id)";
    for sql in [tables, "PRAGMA application_id = 7", &format!("PRAGMA journal_mode = WAL; {tables}")] {
        let (_folder, path) = fresh();
        Connection::open(&path).unwrap().execute_batch(sql).unwrap();
        assert_refused_untouched(&path, "belongs to another application");
    }
}

#[test]
fn a_newer_format_is_refused() {
    let (_folder, path) = fresh();
    write_steps(&path, 1);
    Connection::open(&path).unwrap().execute_batch("UPDATE pregel_format SET version = 99").unwrap();
    assert_refused_untouched(&path, "format version 99");
    assert!(matches!(SqliteSaver::open(&path), Err(SaverError::NewerFormat { found: 99 })));
}

#[test]
fn a_corrupt_file_is_an_error() {
    let (_folder, path) = fresh();
    write_steps(&path, 100);
    let mut bytes = std::fs::read(&path).unwrap();
    let half = bytes.len() / 2;
    std::fs::write(&path, &bytes[..half]).unwrap();
    assert_refused_untouched(&path, "corrupt");

    bytes[half..].fill(0xAB);
    std::fs::write(&path, &bytes).unwrap();
    let error = SqliteSaver::open(&path).unwrap().read("t", &Query::ALL).unwrap_err().to_string();
    assert!(error.contains("corrupt"), "{error}");
}

#[test]
fn a_path_that_cannot_be_a_file_is_refused() {
    let (folder, _) = fresh();
    let error = |path: &Path| SqliteSaver::open(path).unwrap_err().to_string();
    assert!(error(&folder.path().join("missing/threads.db")).contains("check that its folder exists"));
    assert!(error(folder.path()).contains("unable to open"));
    assert!(error(":memory:".as_ref()).contains("MemorySaver"));
    assert!(error("".as_ref()).contains("empty path"));
}

#[test]
fn a_write_that_finds_no_room_fails_and_loses_nothing() {
    let (_folder, path) = fresh();
    let mut peer = Peer::start_after("trap '' XFSZ; ulimit -f 500", &path);
    assert_eq!(peer.ask("claim t"), "Ok(())");
    let mut replies = (0..100).map(|committed| (committed, peer.ask("commit t")));
    let (committed, error) = replies.find(|(_, reply)| reply != "Ok(())").unwrap();
    assert!(committed > 0 && error.contains("full"), "{error}");
    assert_eq!(peer.ask("read t"), "Ok(())");
    drop(peer);
    assert_eq!(seqs(&SqliteSaver::open(&path).unwrap(), "t"), Vec::from_iter(1..=committed));
}
