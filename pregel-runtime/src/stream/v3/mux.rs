//! Hands each part of one graph's run to its transformers. Whichever reader has nothing to read pulls the next part.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use super::outlet::{ITEM, Outlet, Shared, Waiters};
use super::projection::{Projection, Transformer};
use crate::engine::view::{Shape, Untyped};
use crate::error::{Error, contain};
use crate::event::Part;
use crate::lock;

/// After this many parts a reader yields, so that other readers in the same async task get their turn.
const TURN: usize = 32;

/// Gives the next part, or how the run ended. A blocking source blocks where an async one is pending.
pub(super) type Source = Box<dyn FnMut(&mut Context<'_>) -> Poll<Option<Result<Part<Untyped>, Error>>> + Send>;

/// A mux of any graph.
pub(super) trait Pump: Send + Sync {
    /// Pulls parts until `is_ready` says so or the run has ended.
    fn poll_until(&self, cx: &mut Context<'_>, is_ready: &mut dyn FnMut() -> bool) -> Poll<()>;
}

pub(super) struct Mux<G: Shape> {
    pub(super) shared: Arc<Shared>,
    is_root: bool,
    waiters: Arc<Waiters>,
    /// Wakes `waiters`. The source keeps only one waker, and the reader that gave it may never come back.
    waker: Waker,
    /// Whether some reader has `inner`. The others wait to be woken, and not for the lock, which a slow node holds.
    is_busy: AtomicBool,
    pulls: AtomicUsize,
    /// The transformers, until the first pull.
    joining: Mutex<Option<Vec<Box<dyn Stage<G>>>>>,
    inner: Mutex<Inner<G>>,
}

struct Inner<G: Shape> {
    source: Option<Source>,
    stages: Option<Vec<Box<dyn Stage<G>>>>,
}

trait Stage<G: Shape>: Send {
    /// Takes a part, or the end of the run. Says whether it wants more.
    fn feed(&mut self, part: Result<&Part<G>, Option<&Error>>, shared: &Shared) -> bool;
}

struct Wired<T, I> {
    transformer: T,
    items: Vec<I>,
    outlet: Arc<Outlet<I>>,
}

impl<G: Shape, T: Transformer<G>> Stage<G> for Wired<T, T::Item> {
    fn feed(&mut self, part: Result<&Part<G>, Option<&Error>>, shared: &Shared) -> bool {
        let Wired { transformer, items, outlet } = self;
        if !outlet.is_open() && !transformer.has_other_readers() {
            return false;
        }
        let fed = contain(|| match part {
            Ok(part) => transformer.process(part, items),
            Err(error) => transformer.finish(error, items),
        });
        if !items.is_empty() {
            outlet.put(items.drain(..), ITEM);
        }
        match (fed, part) {
            (Ok(()), Ok(_)) => return true,
            (Ok(()), Err(error)) => outlet.close(error),
            (Err(panic), _) => outlet.close(Some(&shared.invalid(format!("a transformer panicked: {panic}")))),
        }
        false
    }
}

/// One reader's hold on the source. Letting go wakes the others, even in a panic.
struct Turn<'a> {
    is_busy: &'a AtomicBool,
    waiters: Option<&'a Arc<Waiters>>,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.is_busy.store(false, SeqCst);
        self.waiters.into_iter().for_each(Waiters::wake_by_ref);
    }
}

impl<G: Shape> Mux<G> {
    pub(super) fn new(shared: Arc<Shared>, is_root: bool, source: Source) -> Arc<Self> {
        let waiters = if is_root { shared.waiters.clone() } else { Arc::default() };
        Arc::new(Mux {
            shared,
            is_root,
            waker: waiters.clone().into(),
            waiters,
            is_busy: AtomicBool::new(false),
            pulls: AtomicUsize::new(0),
            joining: Mutex::new(Some(Vec::new())),
            inner: Mutex::new(Inner { source: Some(source), stages: None }),
        })
    }

    pub(super) fn project<T: Transformer<G>, M>(self: &Arc<Self>, transformer: T) -> Projection<T::Item, M> {
        let (outlet, needed) = (Outlet::new(&self.shared), transformer.modes());
        let mut joining = lock(&self.joining);
        let mut modes = lock(&self.shared.modes);
        match &mut *joining {
            Some(stages) if self.is_root || modes.contains(needed) => {
                *modes |= needed;
                stages.push(Box::new(Wired { transformer, items: Vec::new(), outlet: outlet.clone() }));
            }
            Some(_) => outlet.close(Some(&self.shared.invalid(format!(
                "a subgraph's projection needs the modes {needed:?}, and the run started with {modes:?}; \
                 a projection of the run must need them too"
            )))),
            None => outlet.close(Some(&self.shared.invalid(
                "a projection was made after reading had begun, and would miss parts; make all of them first",
            ))),
        }
        Projection::new(outlet, self.clone())
    }

    /// Hands out one part. Says whether the run goes on.
    fn pull(&self) -> Poll<bool> {
        let Inner { source, stages } = &mut *lock(&self.inner);
        let stages = stages.get_or_insert_with(|| lock(&self.joining).take().unwrap_or_default());
        let Some(next) = source else { return Poll::Ready(false) };
        if self.is_root && self.shared.is_held() {
            return Poll::Pending;
        }
        let next = std::task::ready!(next(&mut Context::from_waker(&self.waker)));
        let next = next.map(|next| next.map(Part::into_typed));
        let part = next.as_ref().map_or(Err(None), |next| next.as_ref().map_err(Some));
        stages.retain_mut(|stage| stage.feed(part, &self.shared));
        source.take_if(|_| part.is_err());
        Poll::Ready(part.is_ok())
    }
}

impl<G: Shape> Pump for Mux<G> {
    fn poll_until(&self, cx: &mut Context<'_>, is_ready: &mut dyn FnMut() -> bool) -> Poll<()> {
        while !is_ready() {
            self.waiters.add(cx.waker());
            if self.is_busy.swap(true, SeqCst) {
                return if is_ready() { Poll::Ready(()) } else { Poll::Pending };
            }
            let mut turn = Turn { is_busy: &self.is_busy, waiters: Some(&self.waiters) };
            // Another reader may have pulled this one's item since it last looked.
            if is_ready() {
                break;
            }
            let wakes = self.waiters.wakes();
            match self.pull() {
                Poll::Ready(false) => break,
                Poll::Ready(true) if self.pulls.fetch_add(1, SeqCst) % TURN == TURN - 1 => {
                    cx.waker().wake_by_ref();
                    return Poll::Pending;
                }
                Poll::Ready(true) => {}
                Poll::Pending => {
                    turn.waiters = None;
                    drop(turn);
                    // A reader that was woken meanwhile found the source taken, and waits again.
                    self.waiters.add(cx.waker());
                    if self.waiters.wakes() != wakes {
                        self.waiters.wake_by_ref();
                    }
                    return Poll::Pending;
                }
            }
        }
        Poll::Ready(())
    }
}
