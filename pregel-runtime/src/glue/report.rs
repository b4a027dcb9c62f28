//! Keeps the error inside an `anyhow` or `eyre` report in reach. Boxing a report hides that error's type.

use std::error::Error as StdError;
use std::marker::PhantomData;
use std::ops::Deref;

use crate::error::{BoxError, Report};

/// Looks at what a function returns. Method lookup goes on to [`NoReport`] unless `R` can hold a report.
pub struct Sieve<R>(pub PhantomData<fn(R)>);

pub struct NoReport;

impl<V, E> Sieve<Result<V, E>>
where
    // A plain box has only the first, and loses nothing.
    E: AsRef<dyn StdError + Send + Sync> + AsRef<dyn StdError> + Send + Sync + 'static,
{
    #[inline]
    pub fn sift(&self, returned: Result<V, E>) -> Result<Result<V, E>, BoxError> {
        returned.map(Ok).map_err(|report| Report(Box::new(report)).into())
    }
}

impl<R> Deref for Sieve<R> {
    type Target = NoReport;

    #[inline(always)]
    fn deref(&self) -> &NoReport {
        &NoReport
    }
}

impl NoReport {
    #[inline(always)]
    pub fn sift<R>(&self, returned: R) -> Result<R, BoxError> {
        Ok(returned)
    }
}
