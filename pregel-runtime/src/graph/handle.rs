//! A graph with its options.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use crate::cache::Cache;
use crate::checkpoint::{Durability, Saver};
use crate::engine::CheckpointId;
use crate::engine::view::Shape;
use crate::error::Error;
use crate::event::{StreamMode, Tap};
use crate::glue::{Context, Spec};
use crate::store::Store;
use crate::stream::Printer;
use crate::task::{CacheSlot, Limits, Options, Program, RunControl, TaskContext};
use crate::wiring::{Diagram, NodeId, Wiring};

/// A graph that is ready to run. `graph!` names one for each graph: `Doubler` is `Graph<DoublerState>`.
///
/// It is cheap to clone and can be shared between threads. Each option gives a new handle and leaves this one as it
/// is, so the same method sets it for an application or for one call.
///
/// ```
/// # use pregel_runtime::prelude::*;
/// # #[node(subscribe = "a", write = "b")]
/// # fn double(a: &str) -> String { a.repeat(2) }
/// # graph! { Doubler { channels { #[input] a: String, #[output] b: String } nodes { double } } }
/// let doubler = Doubler::new().saver(MemorySaver::new());
/// let output = doubler.thread("first").invoke(DoublerInput { a: "foo".into() })?.finished()?;
/// assert_eq!(output.b, "foofoo");
/// # Ok::<(), pregel_runtime::Error>(())
/// ```
#[must_use]
pub struct Graph<G> {
    pub(super) program: &'static Program,
    pub(super) options: Arc<Options>,
    pub(super) shape: PhantomData<fn() -> G>,
}

impl<G> Clone for Graph<G> {
    fn clone(&self) -> Self {
        self.cast()
    }
}

impl<G> fmt::Debug for Graph<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(self.wiring().name).field("thread", &self.options.thread).finish_non_exhaustive()
    }
}

impl<G: Spec + Context<()>> Default for Graph<G> {
    fn default() -> Self {
        Self::new()
    }
}

impl<G: Spec> Graph<G> {
    /// The wiring table.
    pub const WIRING: &'static Wiring<'static> = G::WIRING;

    /// The graph with default options.
    pub fn new() -> Self
    where
        G: Context<()>,
    {
        Self::with_context(())
    }

    /// A graph that declares a `context`, with default options. Nodes borrow the value and nothing stores it.
    pub fn with_context<C: Send + Sync + 'static>(context: C) -> Self
    where
        G: Context<C>,
    {
        Graph { program: G::program(), options: Arc::new(Options::new(Arc::new(context))), shape: PhantomData }
    }

    /// Runs with another context.
    pub fn context<C: Send + Sync + 'static>(&self, context: C) -> Self
    where
        G: Context<C>,
    {
        self.with(|options| options.context = Arc::new(context))
    }
}

impl<G> Graph<G> {
    pub(super) fn cast<H>(&self) -> Graph<H> {
        Graph { program: self.program, options: self.options.clone(), shape: PhantomData }
    }

    pub(super) fn with(&self, change: impl FnOnce(&mut Options)) -> Self {
        let mut options = Options::clone(&self.options);
        change(&mut options);
        Graph { program: self.program, options: Arc::new(options), shape: PhantomData }
    }

    pub(super) fn invalid(&self, reason: impl fmt::Display) -> Error {
        Error::Invalid { graph: self.wiring().name, reason: reason.to_string() }
    }

    /// The wiring table.
    pub fn wiring(&self) -> &'static Wiring<'static> {
        self.program.layout.wiring
    }

    /// A picture of the graph, as Mermaid or JSON.
    pub fn diagram(&self) -> Diagram<'static> {
        Diagram::new(self.wiring())
    }

    /// The most supersteps of a call, `__start__` included. Each subgraph counts its own. The default is 10,007.
    pub fn recursion_limit(&self, steps: usize) -> Self {
        self.with(|options| options.recursion_limit = steps)
    }

    /// The most nodes that run at once, subgraphs included; 0 counts as 1. By default async nodes have no limit,
    /// and blocking ones get up to 512 threads.
    pub fn max_concurrency(&self, tasks: usize) -> Self {
        self.with(|options| options.max_concurrency = Some(tasks.max(1)))
    }

    /// Fails a superstep that takes longer than this.
    pub fn step_timeout(&self, timeout: Duration) -> Self {
        self.with(|options| options.step_timeout = Some(timeout))
    }

    /// Replaces the default limits.
    pub fn limits(&self, limits: Limits) -> Self {
        self.with(|options| options.limits = limits)
    }

    /// Lets `control` cancel or drain the runs of this handle.
    pub fn control(&self, control: &RunControl) -> Self {
        self.with(|options| options.control = Some(control.clone()))
    }

    /// Prints the parts of these modes to standard output while a run goes, one line for each. It works for `invoke`
    /// too, and a stream gets the same parts with it as without.
    pub fn print(&self, modes: StreamMode) -> Self {
        self.print_to(modes, std::io::stdout())
    }

    /// The same, to `out`. Each line is written by the thread that made its part.
    pub fn print_to(&self, modes: StreamMode, out: impl std::io::Write + Send + 'static) -> Self {
        let tap = Tap { modes, sink: Arc::new(Printer::new(out)) };
        self.with(|options| options.print = (modes != StreamMode::NONE).then_some(tap))
    }

    /// Stores threads with this saver. Every call then names one with [`thread`](Self::thread).
    pub fn saver(&self, saver: impl Saver) -> Self {
        self.shared_saver(Arc::new(saver))
    }

    /// The same, for a saver that is chosen at run time.
    pub fn shared_saver(&self, saver: Arc<dyn Saver>) -> Self {
        self.with(|options| options.saver = Some(saver))
    }

    /// Works on this thread, at its latest checkpoint. Any text will do.
    pub fn thread(&self, id: impl AsRef<str>) -> Self {
        self.with(|options| (options.thread, options.checkpoint) = (Some(id.as_ref().into()), None))
    }

    /// Works at this checkpoint of the thread: reads it, or forks from it. A run can start at one inside a subgraph.
    pub fn at(&self, checkpoint: CheckpointId) -> Self {
        self.with(|options| options.checkpoint = Some(checkpoint))
    }

    /// When checkpoints reach the saver. The default is [`Durability::Sync`].
    pub fn durability(&self, durability: Durability) -> Self {
        self.with(|options| options.durability = durability)
    }

    /// Labels the checkpoints that a call makes. Nodes can read the labels, and history can be filtered by them.
    pub fn metadata(&self, key: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
        self.with(|options| drop(options.metadata.insert(key.into(), value.into())))
    }

    /// Labels the thread that a call works on, for [`threads`](Self::threads) to find.
    pub fn thread_metadata(&self, key: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
        self.with(|options| drop(options.thread_metadata.insert(key.into(), value.into())))
    }

    /// Gives nodes this store, through `ctx.store()`.
    pub fn store(&self, store: Store) -> Self {
        self.with(|options| options.store = Some(store))
    }

    /// Keeps the results of `#[cache]` nodes here. By default each `new()` has a cache of its own in memory.
    pub fn cache(&self, cache: impl Cache) -> Self {
        self.with(|options| options.cache = Arc::new(cache))
    }

    /// Runs inside the node that has this context, as a subgraph does: on the node's thread, in its stream and under
    /// its limits. A question pauses the node too, and after the answer this run goes on where it was.
    pub fn within(&self, ctx: impl Into<Arc<TaskContext>>) -> Self {
        let task = ctx.into();
        let outer = task.origin.host.options.clone();
        self.with(|options| {
            (options.saver, options.checkpoint, options.thread) = (None, None, outer.thread.clone());
            (options.limits, options.cache) = (outer.limits, outer.cache.clone());
            options.control = outer.control.clone();
            options.store = options.store.take().or_else(|| outer.store.clone());
            options.metadata.extend(outer.metadata.clone());
            options.within = Some(task);
        })
    }

    /// Forgets the cached results of every node and durable task, those of subgraphs too.
    pub fn clear_cache(&self) -> Result<(), Error> {
        self.clear_all(self.program)
    }

    fn clear_all(&self, program: &Program) -> Result<(), Error> {
        (0..program.layout.wiring.nodes.len()).try_for_each(|node| self.clear(program, node))?;
        self.clear_scope(&CacheSlot::scope_of_tasks((program.path)()))
    }

    fn clear_scope(&self, scope: &str) -> Result<(), Error> {
        self.options.cache.clear(scope).map_err(|error| Error::Cache(error.into()))
    }

    fn clear(&self, program: &Program, node: NodeId) -> Result<(), Error> {
        if let Some(child) = program.child(node) {
            self.clear_all(child)?;
        }
        if program.prepared().nodes[node].policy.cache.is_none() {
            return Ok(());
        }
        self.clear_scope(&CacheSlot::scope((program.path)(), program.layout.wiring.nodes[node].key))
    }
}

impl<G: Shape> Graph<G> {
    fn ids(&self, nodes: impl IntoIterator<Item = G::Node>) -> Vec<NodeId> {
        nodes.into_iter().filter_map(|node| self.program.layout.node_named(G::lower_node(node).name())).collect()
    }

    /// Pauses before a step that has one of these nodes. They replace the graph's own `#[interrupt_before]`.
    pub fn interrupt_before(&self, nodes: impl IntoIterator<Item = G::Node>) -> Self {
        self.with(|options| options.interrupt_before = Some(self.ids(nodes)))
    }

    /// Pauses after a step that had one of these nodes. They replace the graph's own `#[interrupt_after]`.
    pub fn interrupt_after(&self, nodes: impl IntoIterator<Item = G::Node>) -> Self {
        self.with(|options| options.interrupt_after = Some(self.ids(nodes)))
    }

    /// Forgets the cached results of one node.
    pub fn clear_node_cache(&self, node: G::Node) -> Result<(), Error> {
        self.ids([node]).into_iter().try_for_each(|node| self.clear(self.program, node))
    }
}
