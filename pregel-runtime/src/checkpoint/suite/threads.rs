//! Threads are found by id, status and metadata.

use std::time::Duration;

use serde_json::json;

use super::{Subject, record};
use crate::checkpoint::{Commit, Metadata, Query, SaverError, ThreadFilter, ThreadInfo, ThreadStatus};

/// The names of the subject's threads that pass `filter`. `most` bounds the reading of a shared database.
fn names(subject: &Subject<'_>, filter: ThreadFilter, most: usize) -> Result<Vec<String>, SaverError> {
    let filter = if filter.after.is_some() { filter } else { filter.after(subject.prefix.trim_end_matches('/')) };
    let threads = subject.saver.threads(&filter.limit(most))?;
    assert!(threads.len() <= most, "a listing keeps to its limit");
    Ok(threads.iter().filter_map(|info| info.id.strip_prefix(&subject.prefix)).map(str::to_owned).collect())
}

fn info(subject: &Subject<'_>, name: &str) -> Result<ThreadInfo, SaverError> {
    Ok(subject.saver.thread(&subject.id(name))?.expect("a claimed thread exists"))
}

pub(super) fn any_text_is_an_id_a_namespace_or_a_label(subject: &Subject<'_>) -> Result<(), SaverError> {
    // Longer than an index entry, also when compressed.
    let long: String =
        (0..4000_u64).map(|n| format!("{:x}", n.pow(3).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 52)).collect();
    let short = [
        "", "\0", "\0\0", "a", "A", "a ", "a\0b", "a\0c", "'; --\"", "%", "_", "\\u0000", "a|b:c", "$.x", "é",
        "e\u{301}", "🦀",
    ];
    let mut texts: Vec<_> = short.map(str::to_owned).into_iter().chain([long.clone() + "b", long + "a"]).collect();
    let log: Vec<_> = (1..).zip(&texts).map(|(seq, text)| record(seq, text)).collect();
    for (text, own) in texts.iter().zip(&log) {
        let mut owner = subject.own(text)?;
        assert_eq!(owner.claim.previous, None, "{text:?} is an id of its own");
        owner.commit(Commit { metadata: [(text.clone(), json!(text))].into(), ..owner.adding(&log) })?;
        let found = subject.saver.read(&owner.id, &Query { namespace: Some(text), ..Query::ALL })?;
        assert_eq!(found, std::slice::from_ref(own), "{text:?} is a namespace of its own");
    }
    for text in &texts {
        assert_eq!(names(subject, ThreadFilter::new().metadata(text, text.as_str()), 1)?, [text.as_str()], "a label");
    }
    texts.sort();
    assert_eq!(names(subject, ThreadFilter::new(), texts.len())?, texts, "ids are listed in bytewise order");
    for pair in texts.windows(2) {
        assert_eq!(names(subject, ThreadFilter::new().after(subject.id(&pair[0])), 1)?, pair[1..], "the next page");
    }
    Ok(())
}

pub(super) fn metadata_merges_and_comes_back_exactly(subject: &Subject<'_>) -> Result<(), SaverError> {
    let numbers = json!([1e20, 1.0, 1, u64::MAX, i64::MIN, 5e-324, 1.0715660391465826e-75]);
    let first = [("kept", numbers), ("replaced", json!({"a": 1})), ("nulled", json!(true))];
    let second = [("replaced", json!({"b\0": ["\0"]})), ("nulled", json!(null)), ("added", json!(""))];
    let (mut owner, mut expected) = (subject.own("a")?, Metadata::new());
    for changes in [first, second] {
        let metadata: Metadata = changes.map(|(key, value)| (key.to_owned(), value)).into();
        expected.extend(metadata.clone());
        owner.commit(Commit { metadata, ..owner.adding(&[]) })?;
    }
    owner.release(ThreadStatus::Done)?;
    subject.own("a")?;
    assert_eq!(info(subject, "a")?.metadata, expected, "a commit replaces the keys that it names and keeps the rest");
    Ok(())
}

pub(super) fn listing_filters_and_pages_in_bytewise_order(subject: &Subject<'_>) -> Result<(), SaverError> {
    use ThreadStatus::{Crashed, Done, Failed, Paused, Running};
    let threads =
        [("e", Done, 1), ("b", Paused, 1), ("D", Running, 2), ("a", Done, 2), ("c", Crashed, 1), ("f", Paused, 2)];
    for (name, status, team) in threads {
        let mut owner = subject.own(name)?;
        let metadata = [("team".into(), json!(team)), ("name".into(), json!(name))].into();
        owner.commit(Commit { metadata, ..owner.adding(&[]) })?;
        match status {
            Running => {}
            Crashed => owner.crash()?,
            _ => owner.release(status)?,
        }
    }
    let all = ThreadFilter::new;
    let cases = [
        (all(), 6, "Dabcef"),
        (all(), 0, ""),
        (all().after(subject.id("a")), 2, "bc"),
        (all().after(subject.id("bb")), 2, "ce"),
        (all().status(Running), 6, "D"),
        (all().status(Crashed), 6, "c"),
        (all().status(Failed), 6, ""),
        (all().status(Paused).status(Done).status(Paused), 6, "abef"),
        (all().status(Paused).status(Done).status(Crashed), 3, "abc"),
        (all().metadata("team", 1), 2, "bc"),
        (all().metadata("team", 1).status(Done), 1, "e"),
        (all().metadata("team", 2).metadata("name", "f"), 1, "f"),
        (all().metadata("team", "1"), 6, ""),
        (all().metadata("missing", json!(null)), 6, ""),
    ];
    for (filter, most, expected) in cases {
        assert_eq!(names(subject, filter.clone(), most)?.concat(), expected, "{filter:?} with a limit of {most}");
    }
    Ok(())
}

pub(super) fn times_follow_claims_and_commits(subject: &Subject<'_>) -> Result<(), SaverError> {
    let tick = || std::thread::sleep(Duration::from_millis(20));
    let mut owner = subject.own("a")?;
    let created = info(subject, "a")?;
    tick();
    owner.release(ThreadStatus::Done)?;
    let committed = info(subject, "a")?;
    tick();
    subject.own("a")?;
    let claimed = info(subject, "a")?;
    assert_eq!([committed.created_at, claimed.created_at], [created.created_at; 2], "the time of creation stays");
    assert!(created.updated_at < committed.updated_at, "a commit moves `updated_at`");
    assert!(committed.updated_at < claimed.updated_at, "a claim moves `updated_at`");
    Ok(())
}
