//! What the store refuses, and where it goes beyond LangGraph's.

use std::collections::BTreeMap;
use std::time::Duration;

use pregel_runtime::store::{Filter, Item, MAX_KEY_BYTES, Put, Search, Store, StoreError};
use serde::Serialize;
use serde_json::{Value, json};

#[track_caller]
fn assert_unstorable(value: &impl Serialize, reason: &str) {
    let store = Store::memory();
    store.put(["a"], "k", "before").unwrap();
    let error = store.put(["a"], "k", value).unwrap_err();
    assert!(matches!(error, StoreError::Unstorable(_)) && error.to_string().contains(reason), "{error}");
    assert_eq!(store.get(["a"], "k").unwrap(), Some(json!("before")));
}

fn nested(depth: usize) -> Value {
    (0..depth).fold(json!(1), |inner, _| json!([inner]))
}

#[test]
fn a_value_that_json_would_change_is_refused() {
    #[derive(Serialize)]
    enum Reading {
        Sample { values: Vec<f32> },
    }
    assert_unstorable(&f64::NAN, "JSON cannot hold the number NaN");
    assert_unstorable(&BTreeMap::from([("a", Reading::Sample { values: vec![1.0, f32::INFINITY] })]), "inf");
    assert_unstorable(&(1, Some(None::<u8>)), "would come back as `None`");
    assert_unstorable(&Some(Value::Null), "would come back as `None`");
    assert_unstorable(&u128::MAX, "out of range");
    assert_unstorable(&BTreeMap::from([((1, 2), 3)]), "key must be a string");
    assert_unstorable(&nested(101), "deeper than the limit of 100 levels");

    // In JSON each of these is a map inside a map.
    #[derive(Serialize)]
    enum Chain {
        Link { next: Option<Box<Chain>> },
    }
    let chain = (0..51).fold(None, |next, _| Some(Box::new(Chain::Link { next })));
    assert_unstorable(&chain, "deeper than the limit of 100 levels");
}

#[test]
fn typed_values_come_back_as_they_were() {
    let store = Store::memory();
    let value = (Some(vec![None, Some(0.1_f32)]), BTreeMap::from([(7_u8, 'x')]), nested(99));
    store.put(["a"], "k", &value).unwrap();
    assert_eq!(store.get(["a"], "k").unwrap(), Some(value));
}

#[test]
fn a_value_of_another_type_is_an_error_that_names_the_item() {
    let store = Store::memory();
    store.put(["users", "ada"], "age", "old").unwrap();
    let error = store.get::<u8>(["users", "ada"], "age").unwrap_err().to_string();
    assert!(error.starts_with(r#"the item "age" in ["users", "ada"] is not of the type asked for"#), "{error}");
}

#[test]
fn an_empty_namespace_and_an_overlong_key_are_refused() {
    let store = Store::memory();
    assert!(matches!(store.put([""; 0], "k", &1), Err(StoreError::EmptyNamespace)));
    assert!(matches!(
        store.put(["a"], &"k".repeat(MAX_KEY_BYTES - 3), &1),
        Err(StoreError::KeyTooLong { bytes: 2049 })
    ));
}

#[test]
fn filters_order_like_with_like() {
    let value = json!({"day": "2024-03-01", "id": u64::MAX, "stars": "5", "place": {"floor": 2}});
    let passes = |filter: Filter| filter.matches(&value);
    assert!(passes(Filter::new().gt("day", "2024-02-29").lte("day", "2024-03-01").ne("missing", 1)));
    assert!(passes(Filter::new().gt("id", u64::MAX - 1).nested("place", Filter::new().lt("floor", 2.5))));
    assert!(!passes(Filter::new().eq("id", u64::MAX - 1)));
    assert!(!passes(Filter::new().gt("stars", 1)));
    assert!(!passes(Filter::new().lt("missing", 1)));
}

#[test]
fn a_malformed_filter_is_refused() {
    assert!(Filter::from_json(&json!({"a": {"$in": [1]}})).unwrap_err().to_string().contains(r#""$in" is not one of"#));
    assert!(matches!(Filter::from_json(&json!([])), Err(StoreError::InvalidFilter(_))));
}

#[test]
fn embedding_mistakes_are_errors_and_write_nothing() {
    let store = Store::memory();
    let giving = |vectors: Vec<Vec<f32>>| store.clone().embedding(["$"], move |_| Ok(vectors.clone()));
    let put = |store: Store| store.put(["a"], "k", "text").unwrap_err().to_string();
    assert!(put(giving(vec![])).contains("0 vectors for 1 texts"));
    assert!(put(giving(vec![vec![]])).contains("empty"));
    assert!(put(giving(vec![vec![f32::NAN]])).contains("NaN"));
    assert!(put(store.clone().embedding(["$"], |_| Err("over quota".into()))).contains("over quota"));
    for path in ["", "a..b", "a[", "a[x]", "{a,b}"] {
        assert!(put(store.clone().embedding([path], |_| unreachable!())).contains("not a field path"), "{path}");
    }
    assert_eq!(store.get::<Value>(["a"], "k").unwrap(), None);

    assert!(matches!(store.search::<Value>(Search::all().query("text")), Err(StoreError::NoEmbedding)));
    giving(vec![vec![1.0, 0.0]]).put(["a"], "k", "text").unwrap();
    let error = giving(vec![vec![1.0]]).search::<Value>(Search::all().query("text")).unwrap_err().to_string();
    assert!(error.contains("a stored vector has 2 dimensions and the query has 1"), "{error}");
}

#[test]
fn ranked_pages_cover_every_item_once() {
    let store =
        Store::memory().embedding(["$"], |texts| texts.iter().map(|text| Ok(vec![1.0, text.parse()?])).collect());
    for n in 0..600 {
        let put = if n % 3 == 2 { Put::new().without_embedding() } else { Put::new() };
        store.put_with(["a"], &format!("{n:03}"), &(n % 3), put).unwrap();
    }
    let page = |n: usize| store.search(Search::all().query("0").offset(n * 70).limit(70)).unwrap();
    let keys: Vec<_> = (0..9).flat_map(page).map(|item: Item| item.key).collect();
    let expected: Vec<_> = (0..3).flat_map(|rank| (rank..600).step_by(3)).map(|n| format!("{n:03}")).collect();
    assert_eq!(keys, expected);
}

#[test]
fn a_put_can_override_the_stores_ttl() {
    let store = Store::memory().ttl(Duration::ZERO);
    store.put(["a"], "default", &1).unwrap();
    store.put_with(["a"], "never", &2, Put::new().ttl(None)).unwrap();
    store.put_with(["a"], "vast", &3, Put::new().ttl(Duration::MAX)).unwrap();
    let values: Vec<u8> = store.search(Search::all()).unwrap().into_iter().map(|item| item.value).collect();
    assert_eq!(values, [2, 3]);
}

#[test]
fn reads_keep_an_item_alive_only_on_request() {
    let store = Store::memory().ttl(Duration::from_secs(2));
    store.put(["a"], "plain", &1).unwrap();
    store.put(["a"], "refreshed", &1).unwrap();
    let refreshing = store.clone().refresh_on_read(true);
    for _ in 0..45 {
        std::thread::sleep(Duration::from_millis(50));
        store.get::<u8>(["a"], "plain").unwrap();
        assert_eq!(refreshing.get(["a"], "refreshed").unwrap(), Some(1));
    }
    assert_eq!(store.get::<u8>(["a"], "plain").unwrap(), None);
}

#[cfg(feature = "tokio")]
#[tokio::test]
async fn the_async_view_blocks_off_the_executor() {
    let executor = std::thread::current().id();
    let store = Store::memory().embedding(["$"], move |texts| {
        assert_ne!(std::thread::current().id(), executor);
        Ok(vec![vec![1.0]; texts.len()])
    });
    let store = store.to_async();
    let task = tokio::spawn(async move {
        let user = String::from("ada");
        store.put(["users", &user], "k", "text").await.unwrap();
        let found = store.search::<String>(Search::all().query("text")).await.unwrap();
        store.delete(["users", &user], "k").await.unwrap();
        (found[0].score, store.get::<String>(["users", &user], "k").await.unwrap())
    });
    assert_eq!(task.await.unwrap(), (Some(1.0), None));
}
