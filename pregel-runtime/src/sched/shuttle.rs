//! What `sync.rs` has, on shuttle's scheduler.

use std::io;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Instant;

pub(crate) use shuttle::sync::atomic::AtomicUsize;
pub(crate) use shuttle::sync::{Condvar, Mutex, MutexGuard};
pub(crate) use shuttle::thread;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap()
}

/// Few enough that a small step hires workers both below and beyond it.
pub(crate) fn cores() -> usize {
    2
}

pub(crate) fn give_way(_: impl Fn() -> bool) {
    thread::yield_now();
}

/// Its list is no part of the code under test, so locking it is no scheduling point.
#[derive(Clone, Default)]
pub(crate) struct Scope<'env>(Arc<std::sync::Mutex<Vec<thread::JoinHandle<()>>>>, PhantomData<&'env ()>);

pub(crate) fn scope<T>(body: impl FnOnce(&Scope<'_>) -> T) -> T {
    let scope = Scope::default();
    let output = body(&scope);
    std::iter::from_fn(|| crate::lock(&scope.0).pop()).for_each(|thread| thread.join().unwrap());
    output
}

pub(crate) fn spawn_in(
    scope: &Scope<'_>,
    name: &str,
    work: impl FnOnce(&Scope<'_>) + Send + 'static,
) -> io::Result<()> {
    let inner = Scope(scope.0.clone(), PhantomData);
    let thread = thread::Builder::new().name(name.into()).spawn(move || work(&inner))?;
    crate::lock(&scope.0).push(thread);
    Ok(())
}

pub(crate) struct Parker(Unparker);

#[derive(Clone, Default)]
pub(crate) struct Unparker(Arc<(Mutex<bool>, Condvar)>);

impl Parker {
    pub(crate) fn new() -> Self {
        Parker(Unparker::default())
    }

    pub(crate) fn unparker(&self) -> &Unparker {
        &self.0
    }

    pub(crate) fn park(&self) {
        let (token, given) = &*self.0.0;
        *given.wait_while(lock(token), |token| !*token).unwrap() = false;
    }

    /// There is no clock, so the deadline may pass at any point.
    pub(crate) fn park_deadline(&self, _: Instant) {
        *lock(&self.0.0.0) = false;
        thread::yield_now();
    }
}

impl Unparker {
    pub(crate) fn unpark(&self) {
        *lock(&self.0.0) = true;
        self.0.1.notify_one();
    }
}
