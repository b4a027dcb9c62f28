//! A run, and the projections that it and each of its subgraphs offer.

use std::fmt;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, Weak};
use std::task::{Context, Poll, ready};

use super::events::Events;
use super::messages::Messages;
use super::mux::{Mux, Pump, Source};
use super::outlet::{Outlet, Shared};
use super::subgraphs::Subgraphs;
use super::{Async, Blocking, Event, Message, Projection, Subgraph, Transformer};
use crate::driver::Outcome;
use crate::engine::Namespace;
use crate::engine::view::Shape;
use crate::error::Error;
use crate::event::{self, Emitted, Lifecycle, Part, StreamMode, ToolEvent};
use crate::lock;
use crate::sched::wait;
use crate::stream::GraphOutput;

/// A v2 stream of either driver.
pub(crate) trait Feed: Send + 'static {
    fn poll_event(&mut self, cx: &mut Context<'_>) -> Poll<Option<event::Event>>;
    /// How the run ended, once its events are read.
    fn outcome(&mut self) -> Option<Outcome>;
}

/// The projections of one graph's run. Make all that you want before you read any.
pub struct Scope<G: Shape, M = Blocking> {
    mux: Arc<Mux<G>>,
    namespace: Namespace,
    mode: PhantomData<fn() -> M>,
}

/// A run as a v3 stream. It derefs to its [`Scope`], which has the projections.
///
/// Nothing runs until a projection or the output is read. Dropping it and all its projections cancels the run.
#[must_use = "a run does nothing until a projection or its output is read"]
pub struct Run<G: Shape, M = Blocking> {
    scope: Scope<G, M>,
    outcome: Arc<Mutex<Option<Outcome>>>,
}

/// A transformer without state, which gives at most one item for a part.
struct Pick<G: Shape, T>(StreamMode, fn(&Part<G>) -> Option<T>);

impl<G: Shape, T: Send + 'static> Transformer<G> for Pick<G, T> {
    type Item = T;

    fn modes(&self) -> StreamMode {
        self.0
    }

    fn process(&mut self, part: &Part<G>, out: &mut Vec<T>) {
        out.extend(self.1(part));
    }
}

/// How a transformer makes projections inside its items.
pub(super) struct Nest<M> {
    pub(super) shared: Arc<Shared>,
    /// The mux owns the transformer.
    pump: Weak<dyn Pump>,
    mode: PhantomData<fn() -> M>,
}

impl<M> Nest<M> {
    pub(super) fn open<T>(&self) -> (Arc<Outlet<T>>, Projection<T, M>) {
        let (outlet, pump) = (Outlet::new(&self.shared), self.pump.upgrade().expect("a reader is pulling from it"));
        (outlet.clone(), Projection::new(outlet, pump))
    }
}

impl<G: Shape, M: 'static> Scope<G, M> {
    pub(super) fn new(shared: Arc<Shared>, namespace: Namespace, source: Source) -> Self {
        Scope { mux: Mux::new(shared, namespace.is_root(), source), namespace, mode: PhantomData }
    }

    fn nest(&self) -> Nest<M> {
        Nest { shared: self.mux.shared.clone(), pump: Arc::downgrade(&self.mux) as Weak<Mux<G>>, mode: PhantomData }
    }

    pub(super) async fn drain(&self) {
        poll_fn(|cx| self.mux.poll_until(cx, &mut || false)).await;
    }

    /// A projection of your own.
    pub fn project<T: Transformer<G>>(&self, transformer: T) -> Projection<T::Item, M> {
        self.mux.project(transformer)
    }

    /// This graph's state after each step that wrote something.
    pub fn values(&self) -> Projection<G::Values, M> {
        self.project(Pick(StreamMode::VALUES, |part: &Part<G>| match part {
            Part::Values { state, .. } => Some(state.clone()),
            _ => None,
        }))
    }

    /// Each answer of a model in this graph's nodes, as soon as its first chunk comes.
    pub fn messages(&self) -> Projection<Message<M>, M> {
        self.project(Messages::new(self.nest()))
    }

    /// The start and end of each subgraph's run, at any depth below this graph.
    pub fn lifecycle(&self) -> Projection<Lifecycle, M> {
        self.project(Pick(StreamMode::LIFECYCLE, |part| part.lifecycle().cloned()))
    }

    /// Each run of a subgraph directly below this graph, with projections of its own.
    pub fn subgraphs(&self) -> Projection<Subgraph<M>, M> {
        self.project(Subgraphs::new(self.nest()))
    }

    /// The node and the writes of each task of this graph.
    pub fn updates(&self) -> Projection<(G::Node, G::Update), M> {
        self.project(Pick(StreamMode::UPDATES, |part| match part {
            Part::Update { node, update, .. } => Some((*node, G::Update::clone(update))),
            _ => None,
        }))
    }

    /// What this graph's nodes `emit`.
    pub fn custom(&self) -> Projection<Emitted, M> {
        self.project(Pick(StreamMode::CUSTOM, |part| match part {
            Part::Custom(emitted) => Some(emitted.clone()),
            _ => None,
        }))
    }

    /// The progress of tool calls in this graph's nodes.
    pub fn tools(&self) -> Projection<Emitted<ToolEvent>, M> {
        self.project(Pick(StreamMode::TOOLS, |part| match part {
            Part::Tool(emitted) => Some(Emitted::clone(emitted)),
            _ => None,
        }))
    }

    /// The raw events of this graph and all below it, in one order and in LangGraph's shape.
    pub fn events(&self) -> Projection<Event, M> {
        self.project(Events::new(self.mux.shared.graph, self.namespace.clone()))
    }
}

impl<G: Shape, M: 'static> Run<G, M> {
    /// `open` starts the v2 stream, once the modes are known. The run's graph is at `depth`.
    pub(crate) fn new<F: Feed>(
        graph: &'static str,
        depth: usize,
        open: impl FnOnce(StreamMode) -> F + Send + 'static,
    ) -> Self {
        let (shared, outcome) = (Shared::new(graph, StreamMode::SUBGRAPHS), Arc::<Mutex<Option<Outcome>>>::default());
        let (settings, ended, mut open, mut feed) = (shared.clone(), outcome.clone(), Some(open), None);
        let source = move |cx: &mut Context<'_>| {
            if let Some(open) = open.take() {
                feed = Some(open(*lock(&settings.modes)));
            }
            let Some(feed) = &mut feed else { return Poll::Ready(None) };
            Poll::Ready(match ready!(feed.poll_event(cx)) {
                Some(event) if event.namespace.depth() == depth => Some(Ok(event.part)),
                Some(event) => Some(Ok(event.into_part())),
                None => {
                    let mut ended = lock(&ended);
                    *ended = feed.outcome();
                    ended.as_ref().and_then(|outcome| outcome.as_ref().err()).map(|error| Err(Error::clone(error)))
                }
            })
        };
        Run { scope: Scope::new(shared, Namespace::ROOT, Box::new(source)), outcome }
    }

    /// How many unread items each projection may hold; 0 counts as 1. The default is 1,024. Thirty-two of a
    /// message's chunks count as one item.
    pub fn capacity(self, items: usize) -> Self {
        self.scope.mux.shared.capacity.store(items.max(1), SeqCst);
        self
    }

    /// Makes the run wait for a projection that is full, so that none lags. Every projection must then be read at
    /// the same time as the others, from a thread or task of its own, or be dropped.
    pub fn paced(self) -> Self {
        self.scope.mux.shared.is_paced.store(true, SeqCst);
        self
    }

    async fn finish(self) -> Result<GraphOutput<G>, Error> {
        self.scope.drain().await;
        GraphOutput::of(lock(&self.outcome).take())
    }
}

impl<G: Shape> Run<G, Blocking> {
    /// Runs on to the end, and gives what `invoke` would have: the output and the interrupts.
    pub fn output(self) -> Result<GraphOutput<G>, Error> {
        wait(self.finish())
    }
}

impl<G: Shape> Run<G, Async> {
    /// Runs on to the end, and gives what `invoke_async` would have: the output and the interrupts.
    pub async fn output(self) -> Result<GraphOutput<G>, Error> {
        self.finish().await
    }
}

impl<G: Shape, M> Deref for Run<G, M> {
    type Target = Scope<G, M>;

    fn deref(&self) -> &Scope<G, M> {
        &self.scope
    }
}

impl<G: Shape, M> fmt::Debug for Scope<G, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("namespace", &self.namespace).finish_non_exhaustive()
    }
}

impl<G: Shape, M> fmt::Debug for Run<G, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("graph", &self.scope.mux.shared.graph).finish_non_exhaustive()
    }
}
