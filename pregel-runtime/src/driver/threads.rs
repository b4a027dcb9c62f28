//! The blocking driver for a stream: steps run inside `next`, and workers are threads that the stream joins.
//! A blocking call that returns once is [`Host::block_on`].

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::Boxed;
use super::sprint::Sprint;
use crate::engine::view::{AnyNode, AnyUpdate, Shown};
use crate::engine::{Namespace, Position};
use crate::event::{Event, Part, Queue, StreamMode};
use crate::sched::Parked;
use crate::task::{Baton, Host};

pub(crate) struct Pulled<T> {
    host: Arc<Host>,
    events: Arc<Queue>,
    buffer: VecDeque<Event>,
    run: Option<Boxed<T>>,
    /// How the run ended, until it is asked for.
    pub(crate) outcome: Option<T>,
    parked: Parked,
    baton: Option<Box<Baton>>,
}

impl<T> Pulled<T> {
    pub(crate) fn new(host: Arc<Host>, run: Boxed<T>) -> Self {
        let events = host.events.clone().unwrap_or_default();
        Pulled {
            host,
            events,
            buffer: VecDeque::new(),
            run: Some(run),
            outcome: None,
            parked: Parked::new(),
            baton: None,
        }
    }

    /// The next event, or nothing once the run has ended and all are read.
    #[inline]
    pub(crate) fn next(&mut self) -> Option<Event> {
        loop {
            if let Some((step, node, update)) = self.stride() {
                let position = Position::of_task(step, 0, u32::MAX);
                return Some(Event { namespace: Namespace::ROOT, position, part: Part::update(node, update) });
            } else if let Some(event) = self.buffer.pop_front() {
                return Some(event);
            }
            self.fill();
            if self.buffer.is_empty() && self.baton.is_none() {
                return None;
            }
        }
    }

    /// Runs steps of the engine that is on loan, until one has an update to show or the engine must go back. The update
    /// is then the next part, and comes with its step.
    #[inline(never)]
    pub(crate) fn stride(&mut self) -> Option<(i64, AnyNode, AnyUpdate)> {
        let baton = self.baton.as_mut().filter(|_| self.buffer.is_empty())?;
        let (Baton { program, engine, last, result }, host) = (&mut **baton, &*self.host);
        let mut sprint = Sprint::new(program, &host.options.context, Some(host), *last);
        let shown = host.modes.contains(StreamMode::UPDATES).then_some(Shown::All);
        while result.is_ok() {
            let (step, layout) = (engine.step, engine.layout);
            let Some(strode) = sprint.stride(engine, shown) else { break };
            *result = strode.result;
            if let Some(writes) = strode.writes {
                return Some((step, AnyNode { layout, id: strode.node }, AnyUpdate { layout, writes }));
            }
        }
        host.relay.put_back(self.baton.take()?);
        None
    }

    fn fill(&mut self) {
        self.events.take(&mut self.buffer, None);
        while self.buffer.is_empty() && self.run.is_some() {
            self.poll();
            self.events.take(&mut self.buffer, self.host.has_workers().then_some(&self.parked.waker));
            self.baton = self.host.relay.take();
            if self.baton.is_some() {
                return;
            }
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
        if let Some(baton) = self.baton.take() {
            self.host.relay.put_back(baton);
        }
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
