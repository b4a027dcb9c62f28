//! How long blocking nodes take, which decides where they run.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::NodePlan;

/// In nanoseconds. A task under `TRIVIAL` costs less than handing it over, and a step under `BRIEF` less than a thread.
pub(crate) const TRIVIAL: u32 = 2_000;
pub(crate) const BRIEF: u32 = 20_000;
/// A task that was thought fast and takes this long has the rest of its step handed out.
const SURPRISE: Duration = Duration::from_micros(50);

/// About how many nanoseconds a node's blocking body takes.
pub(super) struct Pace(AtomicU32);

impl Pace {
    const UNKNOWN: u32 = u32::MAX;

    pub(super) fn new(blocks: bool) -> Self {
        Pace(AtomicU32::new(if blocks { Self::UNKNOWN } else { 0 }))
    }
}

impl NodePlan {
    #[inline]
    pub(crate) fn pace(&self) -> u32 {
        self.pace.0.load(Relaxed)
    }

    /// Believes a slow run at once and a fast one by degrees. Small changes are not stored, so that the runs on
    /// other cores keep their copy.
    #[inline]
    pub(crate) fn measured(&self, took: Duration) {
        const NOISE: u32 = 500;
        let (old, took) = (self.pace(), u32::try_from(took.as_nanos()).unwrap_or(u32::MAX).min(Pace::UNKNOWN - 1));
        if old == Pace::UNKNOWN || took > old.saturating_mul(2).saturating_add(NOISE) {
            self.pace.0.store(took, Relaxed);
        } else if old > NOISE && took < old / 2 {
            self.pace.0.store(took.max(old / 4), Relaxed);
        }
    }
}

/// Times tasks that run one after another. Each is checked for a surprise, and a series of one node's is measured as one.
pub(crate) struct Stopwatch<'a> {
    last: Instant,
    /// When the series began, when it is long enough to hold a surprise, and its node and length.
    began: Instant,
    due: Instant,
    series: Option<(&'a NodePlan, u32)>,
}

impl<'a> Stopwatch<'a> {
    #[inline]
    pub(crate) fn start() -> Self {
        let now = Instant::now();
        Stopwatch { last: now, began: now, due: now + SURPRISE, series: None }
    }

    /// Notes that a task ended `now`, with its node if its body ran. Says whether it was fast.
    #[inline(always)]
    pub(crate) fn lap(&mut self, node: Option<&'a NodePlan>, now: Instant) -> bool {
        let before = std::mem::replace(&mut self.last, now);
        match (&mut self.series, node) {
            (Some((series, length)), Some(node)) if std::ptr::eq(*series, node) && now < self.due => {
                *length += 1;
                true
            }
            _ => self.next_series(node, before),
        }
    }

    fn next_series(&mut self, node: Option<&'a NodePlan>, before: Instant) -> bool {
        self.end_series(before);
        (self.began, self.due, self.series) = (before, before + SURPRISE, node.map(|node| (node, 1)));
        self.last < self.due
    }

    fn end_series(&mut self, end: Instant) {
        if let Some((node, length)) = self.series.take() {
            let took = end - self.began;
            node.measured(if length == 1 { took } else { took / length });
        }
    }
}

impl Drop for Stopwatch<'_> {
    fn drop(&mut self) {
        self.end_series(self.last);
    }
}
