//! One run owns a thread at a time.

use std::sync::Barrier;

use super::{Subject, assert_refused, record};
use crate::checkpoint::{Commit, Query, SaverError, ThreadStatus};

pub(super) fn an_unknown_thread_is_created_only_on_request(subject: &Subject<'_>) -> Result<(), SaverError> {
    let (saver, id) = (subject.saver, subject.id("a"));
    assert_refused!(saver.claim(&id, false), UnknownThread, "a claim without `create`");
    assert_refused!(saver.commit(&id, Commit::default()), ClaimLost, "a commit to an unknown thread");
    assert_refused!(saver.delete(&id, 0), ClaimLost, "deleting an unknown thread");
    assert_eq!(saver.read(&id, &Query::ALL)?, [], "an unknown thread has no records");
    assert_eq!(saver.thread(&id)?, None, "refused calls create nothing");
    let owner = subject.own("a")?;
    assert_eq!((owner.claim.head, owner.claim.previous), (0, None), "the claim that creates a thread");
    assert_eq!(saver.thread(&subject.prefix)?, None, "the beginning of an id is another id");
    Ok(())
}

pub(super) fn a_claim_excludes_others_until_released(subject: &Subject<'_>) -> Result<(), SaverError> {
    let mut owner = subject.own("a")?;
    for (seq, status) in
        (1..).zip([ThreadStatus::Paused, ThreadStatus::Failed, ThreadStatus::Crashed, ThreadStatus::Done])
    {
        assert_eq!(owner.status()?, Some(ThreadStatus::Running), "a claimed thread is running");
        assert_refused!(subject.saver.claim(&owner.id, true), Busy, "a second claim");
        assert_refused!(subject.saver.claim(&owner.id, false), Busy, "a second claim");
        owner.commit(Commit { release: Some(status), ..owner.adding(&[record(seq, "")]) })?;
        assert_eq!(owner.status()?, Some(status), "a release sets the status");
        assert_refused!(owner.add(&[]), ClaimLost, "a commit after the release");
        let claim = subject.saver.claim(&owner.id, seq.is_multiple_of(2))?;
        assert_eq!((claim.head, claim.previous), (seq, Some(status)), "a claim reports what the last one left");
        assert_ne!(claim.token, owner.claim.token, "each claim has its own token");
        owner = subject.adopt(owner.id, claim);
    }
    Ok(())
}

pub(super) fn one_of_many_claimants_wins(subject: &Subject<'_>) -> Result<(), SaverError> {
    const CLAIMANTS: usize = 8;
    for round in 0..20 {
        // Each thread is raced for twice: when it is new, and when it exists.
        let (saver, id, start) = (subject.saver, subject.id(&(round / 2).to_string()), Barrier::new(CLAIMANTS));
        let claim = || {
            start.wait();
            saver.claim(&id, true)
        };
        let results = std::thread::scope(|scope| {
            [(); CLAIMANTS].map(|()| scope.spawn(claim)).map(|claimant| claimant.join().expect("a claim panicked"))
        });
        let winners = results.into_iter().filter(|result| !matches!(result, Err(SaverError::Busy)));
        let winners = winners.collect::<Result<Vec<_>, _>>()?;
        assert_eq!(winners.len(), 1, "exactly one of several claims at once succeeds");
        subject.adopt(id, winners[0]).release(ThreadStatus::Paused)?;
    }
    Ok(())
}

pub(super) fn a_commit_needs_the_token_and_the_head(subject: &Subject<'_>) -> Result<(), SaverError> {
    let mut owner = subject.own("a")?;
    owner.add(&[record(1, "")])?;
    let before = subject.saver.thread(&owner.id)?;
    let everything = Commit {
        remove: vec![1..=1],
        metadata: [("key".into(), 1.into())].into(),
        release: Some(ThreadStatus::Done),
        ..owner.adding(&[record(2, "")])
    };
    let token = owner.claim.token ^ 1;
    assert_refused!(owner.commit(Commit { token, ..everything.clone() }), ClaimLost, "a wrong token");
    assert_refused!(owner.commit(Commit { expected_head: 0, ..everything.clone() }), ClaimLost, "an old head");
    assert_refused!(owner.commit(Commit { expected_head: 2, ..everything.clone() }), ClaimLost, "a future head");
    assert_refused!(subject.saver.delete(&owner.id, token), ClaimLost, "a deletion with a wrong token");
    assert_eq!(owner.log()?, [record(1, "")], "a refused call changes no record");
    assert_eq!(subject.saver.thread(&owner.id)?, before, "a refused call does not change the thread");
    owner.commit(everything)?;
    assert_eq!(owner.log()?, [record(2, "")], "after refused calls, the right commit removes and adds its records");
    Ok(())
}

pub(super) fn an_abandoned_thread_is_crashed_and_its_owner_is_fenced_off(
    subject: &Subject<'_>,
) -> Result<(), SaverError> {
    let mut old = subject.own("a")?;
    old.add(&[record(1, "")])?;
    old.crash()?;
    let mut new = subject.own("a")?;
    assert_eq!((new.claim.head, new.claim.previous), (1, Some(ThreadStatus::Crashed)), "the claim after a crash");
    assert_refused!(old.add(&[record(2, "stale")]), ClaimLost, "a commit by the old owner");
    assert_refused!(subject.saver.delete(&old.id, old.claim.token), ClaimLost, "a deletion by the old owner");
    subject.saver.abandon(&old.id, old.claim.token);
    // If abandoning is done in the background, this waits behind it.
    subject.own("b")?.crash()?;
    assert_eq!(new.status()?, Some(ThreadStatus::Running), "the old owner cannot abandon the new claim");
    new.add(&[record(2, "")])?;
    assert_eq!(new.log()?, [record(1, ""), record(2, "")]);
    Ok(())
}

pub(super) fn a_deleted_thread_leaves_nothing_behind(subject: &Subject<'_>) -> Result<(), SaverError> {
    let mut bystander = subject.own("ab")?;
    bystander.add(&[record(1, "")])?;
    let mut old = subject.own("a")?;
    let first = old.adding(&[record(1, ""), record(2, "child")]);
    old.commit(Commit { metadata: [("key".into(), 1.into())].into(), ..first.clone() })?;
    subject.saver.delete(&old.id, old.claim.token)?;
    assert_eq!((old.status()?, old.log()?), (None, vec![]), "a deleted thread is unknown");
    let new = subject.own("a")?;
    assert_eq!((new.claim.head, new.claim.previous, new.log()?), (0, None, vec![]), "its id starts afresh");
    assert_eq!(subject.saver.thread(&new.id)?.map(|info| info.metadata.len()), Some(0), "its metadata is gone");
    assert_refused!(old.commit(first), ClaimLost, "a token from before the deletion");
    assert_eq!(bystander.log()?, [record(1, "")], "other threads keep their records");
    Ok(())
}

pub(super) fn a_claim_can_be_shared_by_its_token(subject: &Subject<'_>) -> Result<(), SaverError> {
    let (saver, mut owner, hour) = (subject.saver, subject.own("a")?, std::time::Duration::from_secs(3600));
    let token = owner.claim.token;
    owner.add(&[record(1, "")])?;
    assert_refused!(saver.share(&owner.id, !token, hour), ClaimLost, "sharing with another token");
    assert_eq!(saver.share(&owner.id, token, hour)?, 1, "sharing gives the head");
    assert_refused!(saver.claim(&owner.id, true), Busy, "a claim on a shared thread");
    saver.share(&owner.id, token, std::time::Duration::ZERO)?;
    owner.add(&[record(2, "")])?;
    assert_eq!(saver.share(&owner.id, token, hour)?, 2, "a lapsed claim that nobody took can be shared again");
    owner.commit(Commit { release: Some(ThreadStatus::Done), ..owner.adding(&[]) })?;
    assert_refused!(saver.share(&owner.id, token, hour), ClaimLost, "sharing after the release");
    Ok(())
}
