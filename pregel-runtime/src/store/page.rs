//! Which results of a listing are wanted.

use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub(super) struct Page {
    pub(super) offset: usize,
    pub(super) limit: usize,
}

impl Page {
    pub(super) fn positions(self) -> Range<usize> {
        self.offset..self.offset.saturating_add(self.limit)
    }

    pub(super) fn cut<T>(self, results: Vec<T>) -> Vec<T> {
        results.into_iter().skip(self.offset).take(self.limit).collect()
    }
}

/// Gives a query with a `page` field its first page, of this size, and the methods that choose another.
macro_rules! paged {
    ($query:ident, $limit:literal) => {
        impl $query {
            const FIRST_PAGE: Page = Page { offset: 0, limit: $limit };

            /// Skips the first `offset` results.
            #[must_use]
            pub fn offset(mut self, offset: usize) -> Self {
                self.page.offset = offset;
                self
            }

            #[doc = concat!("Returns at most `limit` results. The default is ", $limit, ".")]
            #[must_use]
            pub fn limit(mut self, limit: usize) -> Self {
                self.page.limit = limit;
                self
            }
        }
    };
}

pub(super) use paged;
