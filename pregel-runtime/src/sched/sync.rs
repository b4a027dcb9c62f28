//! The primitives under every hand-off between threads. `shuttle.rs` stands in for this file when schedules are
//! explored, so the code above it is the same in both builds.

use std::io;
use std::num::NonZero;
use std::sync::LazyLock;
pub(crate) use std::sync::atomic::AtomicUsize;
pub(crate) use std::sync::{Condvar, Mutex};
pub(crate) use std::thread;
use std::time::{Duration, Instant};

pub(crate) use crossbeam_utils::sync::{Parker, Unparker};
pub(crate) use crossbeam_utils::thread::Scope;

pub(crate) use crate::lock;

pub(crate) fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    *CORES
}

/// Lets other threads have this core until none wants it, or there is no more `reason` to wait. On a machine that is
/// busy with other things that may be never, so it has an end.
pub(crate) fn give_way(reason: impl Fn() -> bool) {
    const LONGEST: Duration = Duration::from_millis(10);
    /// A thread that keeps the core for this long is computing.
    const SLICE: Duration = Duration::from_micros(250);
    // The scheduler may pass over one yield.
    let (started, mut quick) = (Instant::now(), 0);
    while quick < 2 && started.elapsed() < LONGEST && reason() {
        let before = Instant::now();
        thread::yield_now();
        quick = if before.elapsed() < SLICE { quick + 1 } else { 0 };
    }
}

/// Runs `body`, and then waits for every thread that was started in the scope.
pub(crate) fn scope<T>(body: impl FnOnce(&Scope<'_>) -> T) -> T {
    crossbeam_utils::thread::scope(body).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

pub(crate) fn spawn_in(
    scope: &Scope<'_>,
    name: &str,
    work: impl FnOnce(&Scope<'_>) + Send + 'static,
) -> io::Result<()> {
    scope.builder().name(name.into()).spawn(work).map(drop)
}
