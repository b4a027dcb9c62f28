//! Finding items: by namespace, by their fields and by similarity, a page at a time.

use std::time::SystemTime;

use serde::de::DeserializeOwned;

use super::handle::{Found, now};
use super::page::{Page, paged};
use super::{Filter, Item, Store, StoreError, embedding, key, strings};

/// How many entries are fetched from the backend at a time.
const BATCH: usize = 256;

/// Which items to find.
///
/// ```
/// use pregel_runtime::store::{Filter, Item, Search, Store};
/// use serde_json::json;
///
/// let store = Store::memory();
/// store.put(["books", "novels"], "emma", &json!({"year": 1815}))?;
/// store.put(["books", "novels"], "ulysses", &json!({"year": 1922}))?;
/// let found: Vec<Item> = store.search(Search::under(["books"]).filter(Filter::new().gt("year", 1900)))?;
/// assert_eq!(found[0].key, "ulysses");
/// # Ok::<(), pregel_runtime::store::StoreError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Search {
    prefix: Vec<String>,
    filter: Filter,
    query: Option<String>,
    page: Page,
}

paged!(Search, 10);

impl Search {
    /// The items of every namespace.
    pub fn all() -> Self {
        Search { prefix: Vec::new(), filter: Filter::new(), query: None, page: Self::FIRST_PAGE }
    }

    /// The items of the namespaces that start with these labels.
    pub fn under(prefix: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Search { prefix: strings(prefix), ..Self::all() }
    }

    /// Keeps those that pass `filter`, as well as any earlier one.
    #[must_use]
    pub fn filter(mut self, filter: Filter) -> Self {
        self.filter.extend(filter);
        self
    }

    /// Puts the most similar to `text` first, and those with no embedding last. Empty text ranks nothing.
    #[must_use]
    pub fn query(mut self, text: impl Into<String>) -> Self {
        self.query = Some(text.into()).filter(|text| !text.is_empty());
        self
    }
}

impl Store {
    /// A page of the items that match, in order of similarity if there is a query, and then of namespace and key.
    ///
    /// # Errors
    /// [`StoreError::WrongType`] if an item on the page is not a `T`.
    pub fn search<T: DeserializeOwned>(&self, search: Search) -> Result<Vec<Item<T>>, StoreError> {
        let query = search.query.as_ref().map(|text| self.vectors(std::slice::from_ref(text))).transpose()?;
        let now = now();
        let page = match query {
            Some(vectors) => self.rank(&search, &vectors[0], now)?,
            None => self.list(&search, now)?,
        };
        self.deliver(page.into_iter(), now)
    }

    fn list(&self, search: &Search, now: SystemTime) -> Result<Vec<Found>, StoreError> {
        let wanted = search.page.positions();
        let batch = if search.filter.is_empty() { wanted.end.clamp(1, BATCH) } else { BATCH };
        let (mut page, mut seen) = (Vec::new(), 0);
        self.visit(search, batch, now, |found| {
            if wanted.contains(&seen) {
                page.push(found);
            }
            seen += 1;
            Ok(seen < wanted.end)
        })?;
        Ok(page)
    }

    fn rank(&self, search: &Search, query: &[f32], now: SystemTime) -> Result<Vec<Found>, StoreError> {
        let end = search.page.positions().end;
        // The sort is stable, so equal scores stay in the order of their keys and pages do not overlap.
        let keep_best = |best: &mut Vec<Found>| {
            let score = |found: &Found| found.score.unwrap_or(f32::NEG_INFINITY);
            best.sort_by(|a, b| score(b).total_cmp(&score(a)));
            best.truncate(end);
        };
        let mut best = Vec::new();
        self.visit(search, BATCH, now, |mut found| {
            found.score = embedding::score(&std::mem::take(&mut found.entry.vectors), query)?;
            best.push(found);
            if best.len() > end.saturating_mul(2) {
                keep_best(&mut best);
            }
            Ok(true)
        })?;
        keep_best(&mut best);
        Ok(search.page.cut(best))
    }

    /// Hands over each entry that passes the prefix and the filter, in order, for as long as `more` asks for them.
    fn visit(
        &self,
        search: &Search,
        batch: usize,
        now: SystemTime,
        mut more: impl FnMut(Found) -> Result<bool, StoreError>,
    ) -> Result<(), StoreError> {
        let corrupt = |error| StoreError::Backend(format!("a value in the store is corrupt: {error}").into());
        let mut range = key::under(&search.prefix);
        loop {
            let entries =
                self.backend.scan(&range.start[..]..&range.end[..], batch, now).map_err(StoreError::Backend)?;
            let next = entries.get(batch - 1).map(|(key, _)| key::after(key));
            for (key, entry) in entries {
                let passes = search.filter.is_empty()
                    || search.filter.matches(&serde_json::from_str(&entry.value).map_err(corrupt)?);
                if passes && !more(Found { key, entry, score: None })? {
                    return Ok(());
                }
            }
            let Some(next) = next else { return Ok(()) };
            range.start = next;
        }
    }
}
