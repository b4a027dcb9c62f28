//! The caches.

use std::time::Duration;

use pregel_runtime::cache::{Cache, MemoryCache};

/// Room for three of the entries that `put` writes, and not for four.
const ROOM: usize = 35_000;

fn put(cache: &dyn Cache, keys: &str) {
    keys.bytes().for_each(|key| cache.put("scope", &[key], vec![key; 10_000], None).unwrap());
}

fn present(cache: &dyn Cache) -> String {
    ('a'..='z').filter(|&key| cache.get("scope", &[key as u8]).unwrap().is_some()).collect()
}

fn on_each(max_bytes: usize, check: fn(&dyn Cache)) {
    check(&MemoryCache::new().max_bytes(max_bytes));
    #[cfg(feature = "sqlite")]
    {
        let folder = tempfile::tempdir().unwrap();
        check(&pregel_runtime::cache::SqliteCache::open(folder.path().join("cache.db")).unwrap().max_bytes(max_bytes));
    }
}

#[test]
fn scopes_and_keys_share_no_entry() {
    on_each(usize::MAX, |cache| {
        let large = |last| [vec![0; 1 << 20], vec![last]].concat();
        let names =
            [("", vec![]), ("a", b"b".into()), ("ab", vec![]), ("a\0", b"b".into()), ("a", large(1)), ("a", large(2))];
        for (n, (scope, key)) in names.iter().enumerate() {
            assert_eq!(cache.get(scope, key).unwrap(), None);
            cache.put(scope, key, b"replaced".into(), None).unwrap();
            cache.put(scope, key, vec![1; n], None).unwrap();
        }
        let lengths = || names.each_ref().map(|(scope, key)| cache.get(scope, key).unwrap().map(|value| value.len()));
        assert_eq!(lengths(), [0, 1, 2, 3, 4, 5].map(Some));
        cache.clear("a").unwrap();
        assert_eq!(lengths(), [Some(0), None, Some(2), Some(3), None, None]);
    });
}

#[test]
fn an_entry_expires_after_its_ttl() {
    on_each(ROOM, |cache| {
        for (key, ttl) in [(b"a", Duration::from_secs(3600)), (b"b", Duration::MAX), (b"c", Duration::from_millis(20))]
        {
            cache.put("scope", key, vec![], Some(ttl)).unwrap();
        }
        std::thread::sleep(Duration::from_millis(30));
        assert_eq!(present(cache), "ab");
    });
}

#[test]
fn the_oldest_entries_make_room() {
    on_each(ROOM, |cache| {
        put(cache, "abcde");
        assert_eq!(present(cache), "cde");
    });
}

#[test]
fn replacing_and_clearing_give_room_back() {
    on_each(ROOM, |cache| {
        put(cache, "xyz");
        cache.clear("scope").unwrap();
        put(cache, "abbbbc");
        assert_eq!(present(cache), "abc");
    });
}

#[test]
fn an_entry_over_the_bound_displaces_only_its_old_value() {
    on_each(ROOM, |cache| {
        put(cache, "abc");
        cache.put("scope", b"b", vec![0; ROOM], None).unwrap();
        assert_eq!(present(cache), "ac");
    });
}

#[test]
fn a_hit_in_memory_counts_as_use_and_clones_share() {
    let cache = MemoryCache::new().max_bytes(ROOM);
    put(&cache, "abc");
    assert_eq!(cache.clone().get("scope", b"a").unwrap(), Some(vec![b'a'; 10_000]));
    put(&cache, "d");
    assert_eq!(present(&cache), "acd");
}
