//! The `subgraphs` projection. Each child has a mux of its own, which reads the child's parts from its parent's.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use super::outlet::{ITEM, Outlet};
use super::run::Nest;
use super::{Async, Blocking, Scope, Transformer, speech};
use crate::engine::view::{Shape, Untyped};
use crate::engine::{Namespace, TaskId};
use crate::error::Error;
use crate::event::{Lifecycle, Part, StreamMode, SubgraphStatus};
use crate::sched::wait;

/// One run of a subgraph, which may still be under way. It derefs to its [`Scope`], whose projections start at the
/// subgraph's first part and end with its error if it fails.
#[derive(Debug)]
#[non_exhaustive]
pub struct Subgraph<M = Blocking> {
    /// The node that runs it.
    pub node: String,
    /// The name of its graph.
    pub graph: &'static str,
    /// Its namespace.
    pub namespace: Namespace,
    /// The task that runs it.
    pub task: TaskId,
    scope: Scope<Untyped, M>,
    status: Arc<OnceLock<SubgraphStatus>>,
    /// Pulls from the graph around it, even if this one's parts have lagged.
    end: super::Projection<(), M>,
}

impl<M> Deref for Subgraph<M> {
    type Target = Scope<Untyped, M>;

    fn deref(&self) -> &Self::Target {
        &self.scope
    }
}

impl<M: 'static> Subgraph<M> {
    async fn finish(mut self) -> SubgraphStatus {
        self.scope.drain().await;
        let error = self.end.item().await.and_then(Result::err);
        self.status.get().cloned().unwrap_or(SubgraphStatus::Failed(error.unwrap_or(Error::Cancelled)))
    }
}

impl Subgraph<Blocking> {
    /// Runs on to the subgraph's end, and says how it ended.
    pub fn status(self) -> SubgraphStatus {
        wait(self.finish())
    }
}

impl Subgraph<Async> {
    /// Runs on to the subgraph's end, and says how it ended.
    pub async fn status(self) -> SubgraphStatus {
        self.finish().await
    }
}

struct Child {
    /// It keeps the key's address from being used again.
    namespace: Namespace,
    parts: Arc<Outlet<Part<Untyped>>>,
    end: Arc<Outlet<()>>,
    status: Arc<OnceLock<SubgraphStatus>>,
}

impl Child {
    fn close(self, error: Option<&Error>) {
        self.parts.close(error);
        self.end.close(error);
    }
}

pub(super) struct Subgraphs<M> {
    nest: Nest<M>,
    /// The children that are under way, by the identity of their namespaces.
    children: HashMap<usize, Child>,
}

impl<M: 'static> Subgraphs<M> {
    pub(super) fn new(nest: Nest<M>) -> Self {
        Subgraphs { nest, children: HashMap::new() }
    }

    fn start(&mut self, started: &Lifecycle) -> Subgraph<M> {
        let Lifecycle { namespace, graph, task, .. } = started.clone();
        let ((parts, mut source), (ended, end), status) =
            (self.nest.open(), self.nest.open(), Arc::<OnceLock<_>>::default());
        let child = Child { namespace: namespace.clone(), parts, end: ended, status: status.clone() };
        self.children.insert(namespace.identity(), child);
        let scope = Scope::new(self.nest.shared.clone(), namespace.clone(), Box::new(move |cx| source.poll_item(cx)));
        Subgraph { node: started.node().to_owned(), graph, namespace, task, scope, status, end }
    }

    fn forward(&self, namespace: &Namespace, part: &Part<Untyped>) {
        let mut outward = std::iter::successors(Some(namespace), |namespace| namespace.parent());
        let child = outward.find_map(|namespace| self.children.get(&namespace.identity()));
        let Some(child) = child.filter(|child| child.parts.is_open()) else { return };
        let weight = if matches!(part, Part::Message(_)) { 1 } else { ITEM };
        let part = match child.namespace.identity() == namespace.identity() {
            true => part.clone(),
            false => Part::Subgraph { namespace: namespace.clone(), part: Box::new(part.clone()) },
        };
        child.parts.put(std::iter::once(part), weight);
    }
}

impl<G: Shape, M: 'static> Transformer<G> for Subgraphs<M> {
    type Item = Subgraph<M>;

    /// Those of every built-in projection, since a child's are made after the run has started.
    fn modes(&self) -> StreamMode {
        speech::modes()
            | StreamMode::VALUES
            | StreamMode::UPDATES
            | StreamMode::CUSTOM
            | StreamMode::TOOLS
            | StreamMode::LIFECYCLE
    }

    fn process(&mut self, part: &Part<G>, out: &mut Vec<Subgraph<M>>) {
        match part {
            Part::Lifecycle(child) if matches!(child.status, SubgraphStatus::Started) => out.push(self.start(child)),
            Part::Lifecycle(ended) => {
                let Some(child) = self.children.remove(&ended.namespace.identity()) else { return };
                child.status.get_or_init(|| ended.status.clone());
                child.close(if let SubgraphStatus::Failed(error) = &ended.status { Some(error) } else { None });
            }
            Part::Subgraph { namespace, part } => self.forward(namespace, part),
            _ => {}
        }
    }

    fn finish(&mut self, error: Option<&Error>, _: &mut Vec<Subgraph<M>>) {
        self.children.drain().for_each(|(_, child)| child.close(error));
    }

    fn has_other_readers(&self) -> bool {
        self.children.values().any(|child| child.parts.is_open() || child.end.is_open())
    }
}
