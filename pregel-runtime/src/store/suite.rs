//! Checks that a [`StoreBackend`](super::StoreBackend) keeps the rules of its trait. Call [`run`] from a test of your
//! own.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::handle::now;
use super::{BoxError, Entry, Filter, Item, MAX_KEY_BYTES, Namespaces, Put, Search, Store, key};

const HOUR: Duration = Duration::from_secs(3600);

/// A check gets a plain store, and a label under which it may write.
type Rule = fn(&Store, &str) -> Result<(), BoxError>;

macro_rules! rules {
    ($($rule:ident),* $(,)?) => { [$((stringify!($rule), $rule as Rule)),*] };
}

/// Runs every check on the backend of `store`, and panics at the first rule that it breaks.
///
/// It writes under namespaces that nobody else has and deletes its items afterwards, so the database may be in use.
///
/// ```
/// use pregel_runtime::store::{Store, suite};
///
/// suite::run(&Store::memory());
/// ```
pub fn run(store: &Store) {
    let rules = rules![
        a_put_replaces_the_value_and_keeps_the_time_of_creation,
        values_come_back_exactly,
        any_text_is_a_label_or_a_key,
        searches_and_listings_page_through_many_items,
        vectors_are_kept_and_replaced_with_the_value,
        entries_expire_unless_refreshed,
        an_expired_item_is_gone_from_every_read,
        concurrent_writers_lose_nothing,
    ];
    let store = Store::with_defaults(store.backend.clone());
    for (name, rule) in rules {
        let root = format!("pregel-suite-{:016x}", RandomState::new().hash_one(SystemTime::now()));
        if let Err(error) = rule(&store, &root).and_then(|()| clean_up(&store, &root)) {
            panic!("{name}: the store failed: {error}");
        }
    }
}

fn clean_up(store: &Store, root: &str) -> Result<(), BoxError> {
    for item in store.search::<Value>(Search::under([root]).limit(usize::MAX))? {
        store.delete(item.namespace, &item.key)?;
    }
    assert!(store.list_namespaces(Namespaces::under([root]))?.is_empty(), "a namespace ends with its last item");
    Ok(())
}

fn keys(store: &Store, search: Search) -> Result<Vec<String>, BoxError> {
    Ok(store.search::<Value>(search)?.into_iter().map(|item| item.key).collect())
}

fn a_put_replaces_the_value_and_keeps_the_time_of_creation(store: &Store, root: &str) -> Result<(), BoxError> {
    assert_eq!(store.get::<u8>([root], "k")?, None);
    store.delete([root], "k")?;
    store.put([root], "k", &1)?;
    let first: Item<u8> = store.item([root], "k")?.expect("the item was put");
    std::thread::sleep(Duration::from_millis(2));
    store.put([root], "k", &2)?;
    let second: Item<u8> = store.item([root], "k")?.expect("the item was put");
    assert_eq!((first.value, second.value, second.created_at), (1, 2, first.created_at));
    assert!(second.updated_at > first.updated_at, "a put moves `updated_at`");
    store.delete([root], "k")?;
    assert_eq!(store.get::<u8>([root], "k")?, None, "a deleted item is gone");
    Ok(())
}

fn values_come_back_exactly(store: &Store, root: &str) -> Result<(), BoxError> {
    let numbers = json!([1e20, 1.0, 1, u64::MAX, i64::MIN, 5e-324, 1.0715660391465826e-75]);
    for value in [numbers, json!(null), json!({"a\0": ["\0", "\\u0000", "🦀"]}), json!("long ".repeat(400_000))] {
        store.put([root], "k", &value)?;
        assert!(store.get([root], "k")? == Some(value), "a value comes back as it was");
    }
    Ok(())
}

fn any_text_is_a_label_or_a_key(store: &Store, root: &str) -> Result<(), BoxError> {
    let texts = ["", "\0", "\0\u{1}", "\u{1}", "\u{2}", "%", "'; --", "A", "a", "a\0b", "a.b", "ab", "é", "🦀"];
    for text in texts {
        store.put([root, text], text, text)?;
        store.put([root, text], "~", "another")?;
    }
    for text in texts {
        assert_eq!(store.get::<String>([root, text], text)?.as_deref(), Some(text));
        assert_eq!(keys(store, Search::under([root, text]))?.len(), 2, "the prefix {text:?} matches whole labels");
    }
    assert_eq!(store.list_namespaces(Namespaces::under([root]))?, texts.map(|text| [root, text]), "bytewise order");
    // The longest key, of text that does not compress.
    let digits =
        (0_u64..).flat_map(|n| format!("{:x}", n.pow(3).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40).into_bytes());
    let longest = String::from_utf8(digits.take(MAX_KEY_BYTES - root.len() - 3).collect())?;
    store.put([root], &longest, &1)?;
    assert_eq!(store.get([root], &longest)?, Some(1));
    Ok(())
}

fn searches_and_listings_page_through_many_items(store: &Store, root: &str) -> Result<(), BoxError> {
    let names: Vec<_> = (0..300).map(|n| format!("{n:03}")).collect();
    for (n, name) in names.iter().enumerate().rev() {
        store.put([root, &name[..1], &name[..2]], name, &json!({"n": n}))?;
    }
    assert_eq!(keys(store, Search::under([root]).limit(usize::MAX))?, names);
    assert_eq!(keys(store, Search::under([root]).offset(250).limit(20))?, names[250..270]);
    assert_eq!(keys(store, Search::under([root, "1"]).offset(95))?, names[195..200]);
    assert_eq!(keys(store, Search::under([root]).filter(Filter::new().gte("n", 255)).limit(3))?, names[255..258]);
    assert_eq!(store.list_namespaces(Namespaces::under([root]))?.len(), 30);
    assert_eq!(store.list_namespaces(Namespaces::under([root]).max_depth(2))?, ["0", "1", "2"].map(|n| [root, n]));
    assert_eq!(store.list_namespaces(Namespaces::under([root]).suffix(["27"]))?, [[root, "2", "27"]]);
    Ok(())
}

fn vectors_are_kept_and_replaced_with_the_value(store: &Store, root: &str) -> Result<(), BoxError> {
    let count = |text: &String| ['x', 'y'].map(|letter| text.matches(letter).count() as f32).to_vec();
    let store = store.clone().embedding(["$"], move |texts| Ok(texts.iter().map(count).collect()));
    for (key, text) in [("a", "y"), ("b", "xy"), ("c", "x")] {
        store.put([root], key, text)?;
    }
    assert_eq!(keys(&store, Search::under([root]).query("x"))?, ["c", "b", "a"]);
    store.put_with([root], "c", "x", Put::new().without_embedding())?;
    assert_eq!(keys(&store, Search::under([root]).query("x"))?, ["b", "a", "c"], "a put replaces the vectors");
    Ok(())
}

/// Reads are asked about the future, which needs no waiting. Writes are not: they would reclaim other people's entries.
fn entries_expire_unless_refreshed(store: &Store, root: &str) -> Result<(), BoxError> {
    let (backend, key, start) = (&store.backend, key::encode(&[root.to_owned()], "k")?, now() - HOUR);
    let end = key::after(&key);
    let read = |at| Ok::<_, BoxError>(backend.scan(&key[..]..&end[..], 1, at)?.pop().map(|(_, entry)| entry));
    let (ttl, expires_at) = (Some(2 * HOUR), Some(start + 2 * HOUR));
    let entry = Entry { value: "1".into(), vectors: vec![], created_at: start, updated_at: start, ttl, expires_at };
    backend.put(&key, entry.clone())?;
    assert_eq!(read(start + 2 * HOUR - Duration::from_micros(1))?.as_ref(), Some(&entry), "an entry before its expiry");
    assert_eq!(read(start + 2 * HOUR)?, None, "an entry at its expiry");
    backend.refresh(std::slice::from_ref(&key), start + HOUR)?;
    assert_eq!(
        read(start + 2 * HOUR)?,
        Some(Entry { expires_at: Some(start + 3 * HOUR), ..entry.clone() }),
        "a refresh"
    );

    backend.put(&key, Entry { ttl: Some(HOUR), expires_at: Some(start + HOUR), ..entry })?;
    backend.refresh(std::slice::from_ref(&key), start + HOUR)?;
    assert_eq!(read(start + HOUR)?, None, "a refresh revives nothing");
    store.put([root], "k", &2)?;
    backend.refresh(std::slice::from_ref(&key), now())?;
    let renewed = read(start + 1000 * HOUR)?.expect("an entry without a TTL stays");
    assert_eq!(renewed.created_at, renewed.updated_at, "an entry that replaces an expired one is new");
    Ok(())
}

fn an_expired_item_is_gone_from_every_read(store: &Store, root: &str) -> Result<(), BoxError> {
    store.put_with([root, "b"], "stays", &1, Put::new().ttl(HOUR))?;
    store.put_with([root, "a"], "goes", &1, Put::new().ttl(Duration::ZERO))?;
    assert_eq!(store.get::<u8>([root, "a"], "goes")?, None);
    assert_eq!(keys(store, Search::under([root]).limit(1))?, ["stays"]);
    assert_eq!(store.list_namespaces(Namespaces::under([root]))?, [[root, "b"]]);
    store.put([root, "b"], "sweeps", &1)?;
    assert_eq!(keys(store, Search::under([root]))?, ["stays", "sweeps"], "only what has expired is reclaimed");
    Ok(())
}

fn concurrent_writers_lose_nothing(store: &Store, root: &str) -> Result<(), BoxError> {
    let write = |writer: u8| {
        (0..10).try_for_each(|n| {
            store.put([root], "shared", &writer)?;
            store.put([root], &format!("{writer}-{n}"), &writer)
        })
    };
    std::thread::scope(|scope| {
        let writers: Vec<_> = (0..8).map(|writer| scope.spawn(move || write(writer))).collect();
        writers.into_iter().try_for_each(|writer| writer.join().expect("a put panicked"))
    })?;
    assert_eq!(keys(store, Search::under([root]).limit(100))?.len(), 81);
    Ok(())
}
