//! The log gives back what was committed.

use std::ops::RangeInclusive;

use super::{Owner, Subject, record};
use crate::checkpoint::{Commit, MAX_SEQ, Query, Record, RecordKind, SaverError};

pub(super) fn every_query_selects_what_it_says(subject: &Subject<'_>) -> Result<(), SaverError> {
    let namespaces = ["", "a", "", "a|b", "A"];
    let log: Vec<_> =
        (1..=40).filter(|seq| seq % 7 != 0).map(|seq| record(seq, namespaces[seq as usize % 5])).collect();
    let mut owner = subject.own("a")?;
    // The second commit fills gaps below the head.
    let (late, early): (Vec<_>, Vec<_>) = log.iter().cloned().partition(|record| record.seq % 3 == 0);
    owner.add(&early)?;
    owner.add(&late)?;
    subject.own("b")?.add(&[record(7, ""), record(14, "a")])?;
    for namespace in [None, Some(""), Some("a"), Some("a|b"), Some("missing")] {
        for kind in [None, Some(RecordKind::Checkpoint), Some(RecordKind::Note)] {
            for seqs in [0..=MAX_SEQ, 10..=31, 6..=6, 7..=7, 41..=MAX_SEQ, RangeInclusive::new(9, 3)] {
                for limit in [None, Some(0), Some(1), Some(3), Some(usize::MAX)] {
                    check(&owner, &log, &Query { namespace, kind, seqs: seqs.clone(), newest_first: false, limit })?;
                    check(&owner, &log, &Query { namespace, kind, seqs: seqs.clone(), newest_first: true, limit })?;
                }
            }
        }
    }
    Ok(())
}

fn check(owner: &Owner<'_>, log: &[Record], query: &Query<'_>) -> Result<(), SaverError> {
    let mut expected: Vec<_> = log.iter().filter(|record| query.matches(record)).cloned().collect();
    if query.newest_first {
        expected.reverse();
    }
    expected.truncate(query.limit.unwrap_or(usize::MAX));
    assert_eq!(owner.saver.read(&owner.id, query)?, expected, "{query:?}");
    Ok(())
}

pub(super) fn removal_comes_before_insertion(subject: &Subject<'_>) -> Result<(), SaverError> {
    let log: Vec<_> = (1..=12).map(|seq| record(seq, if seq % 3 == 0 { "child" } else { "" })).collect();
    let (mut owner, mut bystander) = (subject.own("a")?, subject.own("b")?);
    owner.add(&log)?;
    bystander.add(&log)?;
    let remove = vec![11..=MAX_SEQ, 2..=7, 3..=4, RangeInclusive::new(10, 8)];
    owner.commit(Commit { remove, ..owner.adding(&[record(3, ""), record(4, "moved"), record(13, "")]) })?;
    let expected =
        [(1, ""), (3, ""), (4, "moved"), (8, ""), (9, "child"), (10, ""), (13, "")].map(|(seq, ns)| record(seq, ns));
    assert_eq!(owner.log()?, expected, "ranges are removed from every namespace, and their numbers are free again");
    assert_eq!(bystander.log()?, log, "other threads keep their records");
    Ok(())
}

pub(super) fn bodies_and_extreme_numbers_come_back_exactly(subject: &Subject<'_>) -> Result<(), SaverError> {
    let large = (0..3_000_000_u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    let mut log: Vec<_> = (1..=2000).chain([1 << 32, MAX_SEQ - 1, MAX_SEQ]).map(|seq| record(seq, "")).collect();
    for (record, body) in log.iter_mut().zip([vec![], vec![0], (0..=255).collect(), large]) {
        record.body = body.into();
    }
    let mut owner = subject.own("a")?;
    owner.add(&log)?;
    assert!(owner.log()? == log, "a large commit comes back as it was");
    owner.crash()?;
    assert_eq!(subject.own("a")?.claim.head, MAX_SEQ, "the greatest head");
    Ok(())
}

pub(super) fn concurrent_commits_are_whole_and_apart(subject: &Subject<'_>) -> Result<(), SaverError> {
    let owners = (0..8).map(|n| subject.own(&n.to_string())).collect::<Result<Vec<_>, _>>()?;
    let (saver, watched) = (subject.saver, owners[0].id.clone());
    let write = |mut owner: Owner<'_>| {
        let log: Vec<_> = (1..=60).map(|seq| record(seq, &owner.id)).collect();
        for step in log.chunks(3) {
            let stale = Commit { token: owner.claim.token ^ 1, ..owner.adding(step) };
            assert!(owner.commit(stale).is_err(), "a wrong token is refused among other commits too");
            owner.add(step)?;
            assert_eq!(saver.read(&watched, &Query::ALL)?.len() % 3, 0, "a reader sees all of a commit or none");
        }
        assert_eq!(owner.log()?, log, "each thread has its own records");
        Ok(())
    };
    std::thread::scope(|scope| {
        let writers: Vec<_> = owners.into_iter().map(|owner| scope.spawn(|| write(owner))).collect();
        writers
            .into_iter()
            .try_for_each(|writer| writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
