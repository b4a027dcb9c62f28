//! The store answers as LangGraph 1.3.6's `InMemoryStore` does. `record.py` prints `langgraph.json`.

use pregel_runtime::store::{Filter, Item, Namespaces, Search, Store};
use serde::Deserialize;
use serde_json::Value;

type Scored = (String, Option<f32>);

#[derive(Deserialize)]
struct Recording {
    fields: Vec<String>,
    items: Vec<(Vec<String>, String, Value)>,
    searches: Vec<(Case, Vec<Scored>)>,
    listings: Vec<(Case, Vec<Vec<String>>)>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    prefix: Vec<String>,
    suffix: Vec<String>,
    filter: Filter,
    query: String,
    max_depth: Option<usize>,
    offset: usize,
    limit: Option<usize>,
}

fn replay() -> (Store, Recording) {
    let recording: Recording = serde_json::from_str(include_str!("langgraph.json")).unwrap();
    let count = |text: &String| ['x', 'y', 'z'].map(|letter| text.matches(letter).count() as f32).to_vec();
    let store = Store::memory().embedding(&recording.fields, move |texts| Ok(texts.iter().map(count).collect()));
    for (namespace, key, value) in &recording.items {
        store.put(namespace, key, value).unwrap();
    }
    (store, recording)
}

#[test]
fn searches_find_the_same_items_with_the_same_scores() {
    let (store, recording) = replay();
    let rounded = |(key, score): Scored| (key, score.map(|score| (score * 1e4).round()));
    for (case, expected) in recording.searches {
        let search = Search::under(&case.prefix).filter(case.filter.clone()).query(&case.query);
        let found: Vec<Item> = store.search(search.offset(case.offset).limit(case.limit.unwrap_or(10))).unwrap();
        let found: Vec<_> = found.into_iter().map(|item| rounded((item.key, item.score))).collect();
        assert_eq!(found, expected.into_iter().map(rounded).collect::<Vec<_>>(), "{case:?}");
    }
}

#[test]
fn listings_find_the_same_namespaces() {
    let (store, recording) = replay();
    for (case, expected) in recording.listings {
        let query =
            Namespaces::under(&case.prefix).suffix(&case.suffix).max_depth(case.max_depth.unwrap_or(usize::MAX));
        let found = store.list_namespaces(query.offset(case.offset).limit(case.limit.unwrap_or(100))).unwrap();
        assert_eq!(found, expected, "{case:?}");
    }
}
