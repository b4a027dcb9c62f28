//! The tokio driver. A run is polled by the task that awaits it. To run blocking nodes it moves to the blocking pool
//! as a whole, so a stretch of them costs one hand-off and not one each.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use tokio::task::JoinHandle;

use super::call::is_plain;
use super::sprint::Sprint;
use super::{Boxed, Request};
use crate::task::{Flow, Host, Options, Program};

/// Runs as much of a call as needs no host, and says whether that was all of it.
#[inline]
pub(crate) async fn begin_async(options: &Options, program: &'static Program, request: &mut Request) -> Flow<bool> {
    request.is_begun = is_plain(options, program, request);
    if !request.is_begun {
        return Ok(false);
    }
    let engine = &mut *request.engine;
    let mut sprint = Sprint::head_start(program, options, &options.context, None, engine)?.never_blocking();
    sprint.run(engine, true)?;
    sprint.run_async(engine).await?;
    Ok(sprint.has_finished(engine))
}

pub(crate) struct Driven<T> {
    host: Arc<Host>,
    place: Place<T>,
    /// Wakes the run when its control cancels it.
    cancelled: Option<Boxed<()>>,
}

enum Place<T> {
    Here(Boxed<T>),
    Away(JoinHandle<Result<T, Boxed<T>>>),
    Ended,
}

impl<T> Driven<T> {
    pub(crate) fn new(host: Arc<Host>, run: Boxed<T>) -> Self {
        let cancelled =
            host.options.control.clone().map(|control| Box::pin(async move { control.cancelled().await }) as _);
        Driven { host, place: Place::Here(run), cancelled }
    }
}

impl<T: Send + 'static> Future for Driven<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        self.cancelled.take_if(|cancelled| cancelled.as_mut().poll(cx).is_ready());
        loop {
            match &mut self.place {
                Place::Here(run) => {
                    if let Poll::Ready(output) = run.as_mut().poll(cx) {
                        self.place = Place::Ended;
                        return Poll::Ready(output);
                    }
                    if !self.host.wants_to_block.swap(false, Relaxed) {
                        return Poll::Pending;
                    }
                    let Place::Here(mut run) = std::mem::replace(&mut self.place, Place::Ended) else { continue };
                    let (host, waker) = (self.host.clone(), cx.waker().clone());
                    self.place = Place::Away(tokio::task::spawn_blocking(move || {
                        host.may_block.store(true, Relaxed);
                        let polled = run.as_mut().poll(&mut Context::from_waker(&waker));
                        host.may_block.store(false, Relaxed);
                        if let Poll::Ready(output) = polled { Ok(output) } else { Err(run) }
                    }));
                }
                Place::Away(thread) => {
                    match ready!(Pin::new(thread).poll(cx)).map_err(|error| error.try_into_panic()) {
                        Ok(Ok(output)) => {
                            self.place = Place::Ended;
                            return Poll::Ready(output);
                        }
                        Ok(Err(run)) => self.place = Place::Here(run),
                        Err(Ok(panic)) => std::panic::resume_unwind(panic),
                        // The runtime is shutting down, and is about to drop this future.
                        Err(Err(_)) => self.place = Place::Ended,
                    }
                }
                Place::Ended => return Poll::Pending,
            }
        }
    }
}

impl<T> Drop for Driven<T> {
    fn drop(&mut self) {
        if matches!(self.place, Place::Ended) {
            return;
        }
        self.host.cancel();
        if let Some(events) = self.host.events.as_ref().filter(|_| self.host.owns_events) {
            events.close();
        }
    }
}
