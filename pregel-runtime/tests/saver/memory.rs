//! The suite passes the memory saver, and fails one that is broken.

use pregel_runtime::checkpoint::{
    Claim, Commit, MemorySaver, Query, Record, Saver, SaverError, ThreadFilter, ThreadInfo, suite,
};

#[test]
fn passes_the_suite_and_is_left_empty() {
    let saver = MemorySaver::new();
    suite::run(&saver);
    suite::run_sharing(&saver);
    assert_eq!(saver.threads(&ThreadFilter::new()).unwrap(), []);
}

struct NeverRemoves(MemorySaver);

impl Saver for NeverRemoves {
    fn claim(&self, thread: &str, create: bool) -> Result<Claim, SaverError> {
        self.0.claim(thread, create)
    }

    fn commit(&self, thread: &str, commit: Commit) -> Result<(), SaverError> {
        self.0.commit(thread, Commit { remove: Vec::new(), ..commit })
    }

    fn abandon(&self, thread: &str, token: u64) {
        self.0.abandon(thread, token);
    }

    fn read(&self, thread: &str, query: &Query<'_>) -> Result<Vec<Record>, SaverError> {
        self.0.read(thread, query)
    }

    fn thread(&self, thread: &str) -> Result<Option<ThreadInfo>, SaverError> {
        self.0.thread(thread)
    }

    fn threads(&self, filter: &ThreadFilter) -> Result<Vec<ThreadInfo>, SaverError> {
        self.0.threads(filter)
    }

    fn delete(&self, thread: &str, token: u64) -> Result<(), SaverError> {
        self.0.delete(thread, token)
    }
}

#[test]
#[should_panic(expected = "removes and adds its records")]
fn the_suite_fails_a_saver_that_breaks_a_rule() {
    suite::run(&NeverRemoves(MemorySaver::new()));
}
