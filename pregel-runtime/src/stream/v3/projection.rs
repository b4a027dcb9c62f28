//! A view of a run as its reader has it, and the trait that makes one.

use std::fmt;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use super::mux::Pump;
use super::outlet::Outlet;
use crate::engine::view::Shape;
use crate::error::Error;
use crate::event::{Part, StreamMode};
use crate::sched::wait;

/// Marks a run whose projections are iterators.
#[derive(Debug)]
pub enum Blocking {}

/// Marks a run whose projections are `futures::Stream`s.
#[derive(Debug)]
pub enum Async {}

/// Makes a projection of your own, for [`Scope::project`](super::Scope::project).
///
/// ```
/// # use pregel_runtime::prelude::*;
/// # #[node(subscribe = "a", write = "b")]
/// # fn double(a: &str) -> String { a.repeat(2) }
/// # graph! { Doubler { channels { #[input] a: String, #[output] b: String } nodes { double } } }
/// use pregel_runtime::v3::Transformer;
///
/// struct Visited;
///
/// impl Transformer<DoublerState> for Visited {
///     type Item = DoublerNode;
///
///     fn modes(&self) -> StreamMode {
///         StreamMode::UPDATES
///     }
///
///     fn process(&mut self, part: &Part<DoublerState>, out: &mut Vec<DoublerNode>) {
///         if let Part::Update { node, .. } = part {
///             out.push(*node);
///         }
///     }
/// }
///
/// let visited = Doubler::new().stream_events(DoublerInput { a: "foo".into() }).project(Visited);
/// assert_eq!(visited.collect::<Result<Vec<_>, _>>()?, [DoublerNode::Double]);
/// # Ok::<(), pregel_runtime::Error>(())
/// ```
pub trait Transformer<G: Shape>: Send + 'static {
    /// What its projection gives.
    type Item: Send + 'static;

    /// The modes that it needs. It also sees the parts of other projections' modes, and those of subgraphs.
    fn modes(&self) -> StreamMode;

    /// Adds to `out` the items that follow from one part. If it panics, its projection alone ends, with an error.
    fn process(&mut self, part: &Part<G>, out: &mut Vec<Self::Item>);

    /// Adds the last items when the run has ended. The projection gives the run's `error` after them.
    fn finish(&mut self, error: Option<&Error>, out: &mut Vec<Self::Item>) {
        let _ = (error, out);
    }

    /// Whether projections inside its earlier items are still being read.
    #[doc(hidden)]
    fn has_other_readers(&self) -> bool {
        false
    }
}

/// One view of a run: its items in order, then the run's error if it fails.
///
/// Reading it drives the run. It holds the items that come while another projection is read, up to the run's
/// [`capacity`](super::Run::capacity), and after those gives [`Error::Lagged`]. Once dropped it holds nothing.
#[must_use = "a projection runs nothing until it is read"]
pub struct Projection<T, M = Blocking> {
    outlet: Arc<Outlet<T>>,
    pump: Arc<dyn Pump>,
    mode: PhantomData<fn() -> M>,
}

impl<T, M> Projection<T, M> {
    pub(super) fn new(outlet: Arc<Outlet<T>>, pump: Arc<dyn Pump>) -> Self {
        Projection { outlet, pump, mode: PhantomData }
    }

    pub(super) fn poll_item(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<T, Error>>> {
        let mut next = None;
        ready!(self.pump.poll_until(cx, &mut || {
            next = self.outlet.take();
            next.is_some()
        }));
        Poll::Ready(next.or_else(|| self.outlet.take()).flatten())
    }

    pub(super) async fn item(&mut self) -> Option<Result<T, Error>> {
        poll_fn(|cx| self.poll_item(cx)).await
    }
}

impl<T> Iterator for Projection<T, Blocking> {
    type Item = Result<T, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        wait(self.item())
    }
}

impl<T> std::iter::FusedIterator for Projection<T, Blocking> {}

impl<T> Projection<T, Async> {
    /// The next item, without an import of `StreamExt`. Dropping the future loses nothing.
    #[allow(clippy::should_implement_trait, reason = "it is the async form")]
    pub async fn next(&mut self) -> Option<Result<T, Error>> {
        self.item().await
    }
}

#[cfg(feature = "tokio")]
impl<T> futures_core::Stream for Projection<T, Async> {
    type Item = Result<T, Error>;

    fn poll_next(self: std::pin::Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.get_mut().poll_item(cx)
    }
}

impl<T, M> Drop for Projection<T, M> {
    fn drop(&mut self) {
        self.outlet.abandon();
    }
}

impl<T, M> fmt::Debug for Projection<T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Projection").finish_non_exhaustive()
    }
}
