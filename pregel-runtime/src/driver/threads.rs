//! The blocking driver for a stream: steps run inside `next`, and workers are threads that the stream joins.
//! A blocking call that returns once is [`Host::block_on`].

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::Boxed;
use crate::event::{Event, Queue};
use crate::sched::Parked;
use crate::task::Host;

pub(crate) struct Pulled<T> {
    host: Arc<Host>,
    events: Arc<Queue>,
    buffer: VecDeque<Event>,
    run: Option<Boxed<T>>,
    /// How the run ended, until it is asked for.
    pub(crate) outcome: Option<T>,
    parked: Parked,
}

impl<T> Pulled<T> {
    pub(crate) fn new(host: Arc<Host>, run: Boxed<T>) -> Self {
        let events = host.events.clone().unwrap_or_default();
        Pulled { host, events, buffer: VecDeque::new(), run: Some(run), outcome: None, parked: Parked::new() }
    }

    /// The next event, or nothing once the run has ended and all are read.
    #[inline]
    pub(crate) fn next(&mut self) -> Option<Event> {
        if self.buffer.is_empty() {
            self.fill();
        }
        self.buffer.pop_front()
    }

    fn fill(&mut self) {
        self.events.take(&mut self.buffer, None);
        while self.buffer.is_empty() && self.run.is_some() {
            self.poll();
            self.events.take(&mut self.buffer, self.host.has_workers().then_some(&self.parked.waker));
            if self.run.is_some() && self.host.has_workers() {
                // Tasks that were handed out start now, even if there is a part to return first.
                let until = self.serve();
                if self.buffer.is_empty() {
                    self.parked.park(until);
                }
            } else if self.buffer.is_empty() && self.run.is_some() {
                self.parked.park(None);
            }
        }
    }

    fn poll(&mut self) {
        let Some(run) = &mut self.run else { return };
        if let Poll::Ready(outcome) = run.as_mut().poll(&mut Context::from_waker(&self.parked.waker)) {
            (self.run, self.outcome) = (None, Some(outcome));
            self.join();
        }
    }

    fn serve(&mut self) -> Option<std::time::Instant> {
        self.host.workers().serve(None)
    }

    fn join(&mut self) {
        if self.host.has_workers() {
            self.host.workers().close();
        }
    }
}

impl<T> Drop for Pulled<T> {
    /// Cancels the run, and waits for the tasks in flight so that those which finish are saved.
    fn drop(&mut self) {
        self.host.cancel();
        self.events.close();
        if !self.events.was_asked() || std::thread::panicking() {
            self.run = None;
        }
        while self.run.is_some() {
            self.poll();
            if self.run.is_some() {
                let until = self.serve();
                self.parked.park(until);
            }
        }
        self.join();
    }
}
