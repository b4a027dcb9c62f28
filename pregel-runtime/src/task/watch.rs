//! Deadlines. Each one also binds everything that runs inside its step or attempt.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub(crate) struct Watch {
    outer: Option<Arc<Watch>>,
    started: Instant,
    run: Option<Duration>,
    idle: Option<Duration>,
    /// Nanoseconds from `started` to the last sign of progress.
    beat: AtomicU64,
}

impl Watch {
    /// A watch inside `outer`, or `outer` itself if there is no timeout to add.
    pub(crate) fn inside(
        outer: Option<&Arc<Watch>>,
        run: Option<Duration>,
        idle: Option<Duration>,
    ) -> Option<Arc<Watch>> {
        let outer = outer.cloned();
        if run.is_none() && idle.is_none() {
            return outer;
        }
        Some(Arc::new(Watch { outer, started: Instant::now(), run, idle, beat: AtomicU64::new(0) }))
    }

    fn chain(&self) -> impl Iterator<Item = &Watch> {
        std::iter::successors(Some(self), |watch| watch.outer.as_deref())
    }

    /// The nearer of its own deadlines, with its timeout and whether that is the idle one.
    fn own(&self) -> Option<(Instant, Duration, bool)> {
        let run = self.run.and_then(|run| Some((self.started.checked_add(run)?, run, false)));
        let beat = self.started + Duration::from_nanos(self.beat.load(Relaxed));
        let idle = self.idle.and_then(|idle| Some((beat.checked_add(idle)?, idle, true)));
        run.into_iter().chain(idle).min()
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.chain().filter_map(|watch| Some(watch.own()?.0)).min()
    }

    pub(crate) fn has_passed(&self) -> bool {
        self.deadline().is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// The timeout of its own that has passed, and whether it is the idle one.
    pub(crate) fn passed(&self) -> Option<(Duration, bool)> {
        self.own().filter(|(deadline, ..)| Instant::now() >= *deadline).map(|(_, after, idle)| (after, idle))
    }

    /// Notes progress. It comes too late for a timeout that has passed.
    pub(crate) fn beat(&self) {
        for watch in self.chain().filter(|watch| watch.idle.is_some() && watch.passed().is_none()) {
            watch.beat.fetch_max(watch.started.elapsed().as_nanos() as u64, Relaxed);
        }
    }
}
