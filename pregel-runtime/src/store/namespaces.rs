//! Listing the namespaces that hold items.

use super::handle::now;
use super::page::{Page, paged};
use super::{Store, StoreError, key, strings};

/// How many keys are fetched from the backend at a time.
const BATCH: usize = 64;

/// Which namespaces to list. In a prefix or a suffix, the label `*` stands for any one label.
///
/// ```
/// use pregel_runtime::store::{Namespaces, Store};
///
/// let store = Store::memory();
/// store.put(["users", "ada", "notes"], "1", "likes tea")?;
/// assert_eq!(store.list_namespaces(Namespaces::under(["users"]).max_depth(2))?, [["users", "ada"]]);
/// # Ok::<(), pregel_runtime::store::StoreError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Namespaces {
    prefix: Vec<String>,
    suffix: Vec<String>,
    max_depth: usize,
    page: Page,
}

paged!(Namespaces, 100);

impl Namespaces {
    /// Every namespace.
    pub fn all() -> Self {
        Namespaces { prefix: Vec::new(), suffix: Vec::new(), max_depth: usize::MAX, page: Self::FIRST_PAGE }
    }

    /// The namespaces that start with these labels.
    pub fn under(prefix: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Namespaces { prefix: strings(prefix), ..Self::all() }
    }

    /// Keeps those that end with these labels.
    #[must_use]
    pub fn suffix(mut self, suffix: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.suffix = strings(suffix);
        self
    }

    /// Cuts each match to its first `depth` labels, and drops the repeats.
    #[must_use]
    pub fn max_depth(mut self, depth: usize) -> Self {
        self.max_depth = depth;
        self
    }

    fn matches(&self, namespace: &[String]) -> bool {
        let fits = |(pattern, label): (&String, &String)| pattern == "*" || pattern == label;
        namespace.len() >= self.prefix.len().max(self.suffix.len())
            && self.prefix.iter().zip(namespace).all(fits)
            && self.suffix.iter().rev().zip(namespace.iter().rev()).all(fits)
    }
}

impl Store {
    /// A page of the namespaces that match and hold an item, in order of their labels.
    pub fn list_namespaces(&self, query: Namespaces) -> Result<Vec<Vec<String>>, StoreError> {
        let literal = query.prefix.iter().take_while(|label| *label != "*").count();
        let (mut range, now) = (key::under(&query.prefix[..literal]), now());
        let end = query.page.positions().end;
        let mut found = Vec::new();
        while found.len() < end && range.start < range.end {
            let keys = self.backend.keys(&range.start[..]..&range.end[..], BATCH, now).map_err(StoreError::Backend)?;
            for key in &keys {
                if *key < range.start {
                    continue;
                }
                // Jump past every key that could only give this answer again.
                let (mut namespace, _) = key::decode(key)?;
                range.start = key::children(&namespace);
                if query.matches(&namespace) {
                    if namespace.len() >= query.max_depth {
                        namespace.truncate(query.max_depth);
                        range.start = key::under(&namespace).end;
                    }
                    found.push(namespace);
                }
            }
            if keys.len() < BATCH {
                break;
            }
        }
        Ok(query.page.cut(found))
    }
}
