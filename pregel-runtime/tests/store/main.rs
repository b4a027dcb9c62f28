//! The store: the public suite on each backend, and the rules that stand above them.

mod langgraph;
mod rules;

use pregel_runtime::store::{Store, suite};

#[test]
fn memory_passes_the_suite() {
    suite::run(&Store::memory());
}

#[cfg(feature = "sqlite")]
#[test]
fn sqlite_passes_the_suite() {
    let folder = tempfile::tempdir().unwrap();
    suite::run(&Store::sqlite(folder.path().join("store.db")).unwrap());
}

#[cfg(feature = "sqlite")]
#[test]
fn sqlite_reclaims_expired_items_as_it_is_written() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    let store = Store::sqlite(&path).unwrap();
    (0..5).for_each(|n| store.clone().ttl(std::time::Duration::ZERO).put(["a"], &n.to_string(), &n).unwrap());
    store.put(["a"], "kept", &1).unwrap();
    let connection = rusqlite::Connection::open(path).unwrap();
    assert_eq!(connection.query_row("SELECT count(*) FROM pregel_store", [], |row| row.get(0)), Ok(1));
}

#[cfg(feature = "postgres")]
#[test]
#[ignore = "needs a server: run .ci/postgres"]
fn postgres_passes_the_suite() {
    let url = std::env::var("PREGEL_POSTGRES_URL").expect("PREGEL_POSTGRES_URL is not set; run .ci/postgres");
    suite::run(&Store::postgres(url).unwrap());
}
