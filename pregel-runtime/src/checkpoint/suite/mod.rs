//! Checks that a [`Saver`] keeps the rules of its trait. Call [`run`] from a test of your own.

mod claims;
mod records;
mod threads;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant, SystemTime};

use super::{Claim, Commit, Query, Record, RecordKind, Saver, SaverError, ThreadStatus};

type Rule = fn(&Subject<'_>) -> Result<(), SaverError>;

macro_rules! rules {
    ($($rule:path),* $(,)?) => { [$((stringify!($rule), $rule as Rule)),*] };
}

/// Runs every check, and panics at the first rule that `saver` breaks.
///
/// It uses thread ids that nobody else has and deletes them afterwards, so the database may be in use. It cannot check
/// that the claim of a dead process lapses, or that a commit survives one.
///
/// ```
/// use pregel_runtime::checkpoint::{MemorySaver, suite};
///
/// suite::run(&MemorySaver::new());
/// ```
pub fn run(saver: &dyn Saver) {
    let rules = rules![
        claims::an_unknown_thread_is_created_only_on_request,
        claims::a_claim_excludes_others_until_released,
        claims::one_of_many_claimants_wins,
        claims::a_commit_needs_the_token_and_the_head,
        claims::an_abandoned_thread_is_crashed_and_its_owner_is_fenced_off,
        claims::a_deleted_thread_leaves_nothing_behind,
        records::every_query_selects_what_it_says,
        records::removal_comes_before_insertion,
        records::bodies_and_extreme_numbers_come_back_exactly,
        records::concurrent_commits_are_whole_and_apart,
        threads::any_text_is_an_id_a_namespace_or_a_label,
        threads::metadata_merges_and_comes_back_exactly,
        threads::listing_filters_and_pages_in_bytewise_order,
        threads::times_follow_claims_and_commits,
    ];
    check(saver, &rules);
}

/// Checks [`Saver::share`] in the same way, for a saver that implements it.
pub fn run_sharing(saver: &dyn Saver) {
    check(saver, &rules![claims::a_claim_can_be_shared_by_its_token]);
}

fn check(saver: &dyn Saver, rules: &[(&str, Rule)]) {
    for (name, rule) in rules {
        let prefix = format!("pregel-suite-{:016x}/", RandomState::new().hash_one(SystemTime::now()));
        let subject = Subject { saver, prefix, tokens: RefCell::default() };
        if let Err(error) = rule(&subject).and_then(|()| subject.clean_up()) {
            panic!("{name}: the saver failed: {error}");
        }
    }
}

/// The saver under test, and the threads that one check has made on it.
struct Subject<'a> {
    saver: &'a dyn Saver,
    prefix: String,
    /// The latest claim on each thread.
    tokens: RefCell<BTreeMap<String, u64>>,
}

/// A claimed thread.
struct Owner<'a> {
    saver: &'a dyn Saver,
    id: String,
    claim: Claim,
}

impl<'a> Subject<'a> {
    fn id(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    fn own(&self, name: &str) -> Result<Owner<'a>, SaverError> {
        let id = self.id(name);
        let claim = self.saver.claim(&id, true)?;
        Ok(self.adopt(id, claim))
    }

    fn adopt(&self, id: String, claim: Claim) -> Owner<'a> {
        self.tokens.borrow_mut().insert(id.clone(), claim.token);
        Owner { saver: self.saver, id, claim }
    }

    fn clean_up(&self) -> Result<(), SaverError> {
        self.tokens.borrow().iter().try_for_each(|(id, held)| match self.saver.claim(id, false) {
            Ok(claim) => self.saver.delete(id, claim.token),
            Err(SaverError::Busy) => self.saver.delete(id, *held),
            Err(SaverError::UnknownThread) => Ok(()),
            Err(error) => Err(error),
        })
    }
}

impl Owner<'_> {
    /// A commit that adds `records` and would be accepted now.
    fn adding(&self, records: &[Record]) -> Commit {
        let Claim { token, head: expected_head, .. } = self.claim;
        let head = records.iter().map(|record| record.seq).fold(expected_head, u64::max);
        Commit { token, expected_head, head, records: records.to_vec(), ..Commit::default() }
    }

    fn commit(&mut self, commit: Commit) -> Result<(), SaverError> {
        let head = commit.head;
        self.saver.commit(&self.id, commit)?;
        self.claim.head = head;
        Ok(())
    }

    fn add(&mut self, records: &[Record]) -> Result<(), SaverError> {
        self.commit(self.adding(records))
    }

    fn release(&mut self, status: ThreadStatus) -> Result<(), SaverError> {
        self.commit(Commit { release: Some(status), ..self.adding(&[]) })
    }

    /// Abandons the claim, and waits for the thread to show as crashed, which need not be at once.
    fn crash(&self) -> Result<(), SaverError> {
        self.saver.abandon(&self.id, self.claim.token);
        let deadline = Instant::now() + Duration::from_secs(120);
        while self.status()? != Some(ThreadStatus::Crashed) {
            assert!(Instant::now() < deadline, "an abandoned thread must come to show as crashed");
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }

    fn status(&self) -> Result<Option<ThreadStatus>, SaverError> {
        Ok(self.saver.thread(&self.id)?.map(|info| info.status))
    }

    fn log(&self) -> Result<Vec<Record>, SaverError> {
        self.saver.read(&self.id, &Query::ALL)
    }
}

fn record(seq: u64, namespace: &str) -> Record {
    let kind = if seq.is_multiple_of(2) { RecordKind::Checkpoint } else { RecordKind::Note };
    Record { seq, namespace: namespace.to_owned(), kind, body: seq.to_le_bytes().to_vec().into() }
}

macro_rules! assert_refused {
    ($call:expr, $error:ident, $rule:literal) => {{
        let result = $call;
        assert!(
            matches!(result, Err(SaverError::$error)),
            "{}: expected {}, got {result:?}",
            $rule,
            stringify!($error)
        );
    }};
}
use assert_refused;
