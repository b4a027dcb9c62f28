//! What the driver does only when someone watches: spans around runs and tasks, and subgraphs' lifecycle parts.

use std::pin::{Pin, pin};
use std::sync::Arc;

use super::Outcome;
use super::site::{Site, Who};
use crate::engine::{Namespace, TaskId};
use crate::error::Error;
use crate::event::{Event, Lifecycle, Part, Queue, StreamMode, SubgraphStatus};
use crate::observe::{self, Ending, Scope};
use crate::task::{Flow, Halt, Host, Program};

type Pinned<'a, T> = Pin<&'a mut (dyn Future<Output = T> + Send + 'a)>;

/// Polls one call of the root graph inside its span.
pub(crate) async fn traced(host: &Host, program: &Program, run: Pinned<'_, Outcome>) -> Outcome {
    let scope = Scope::run(program.layout.wiring.name, host.options.thread.as_deref());
    let outcome = scope.around(run).await;
    scope.end(match &outcome {
        Ok(finished) if finished.paused.is_some() => Ending::Paused,
        Ok(_) => Ending::Done,
        Err(error) if matches!(**error, Error::Paused { .. }) => Ending::Paused,
        Err(error) => Ending::of_error(error),
    });
    outcome
}

/// A task that runs in place, from here to its [`end`](Self::end).
pub(super) struct InPlace {
    entered: Option<observe::Entered>,
    scope: Scope,
}

impl InPlace {
    #[inline(never)]
    #[allow(clippy::boxed_local, reason = "the hook holds only a pointer")]
    pub(super) fn end(self: Box<Self>, result: &Flow) {
        drop(self.entered);
        self.scope.end(Halt::ending(result));
    }
}

impl Site<'_> {
    fn scope(&self, who: Who) -> Option<Scope> {
        Some(self.observed.as_ref()?.task(self.at(), self.layout().wiring.nodes[who.node].name, self.id(who)))
    }

    #[inline]
    pub(super) fn observe_in_place(&self, who: Who) -> Option<Box<InPlace>> {
        #[inline(never)]
        fn begin(site: &Site<'_>, who: Who) -> Option<Box<InPlace>> {
            site.scope(who).map(|scope| Box::new(InPlace { entered: scope.enter(), scope }))
        }
        self.observed.as_ref().and_then(|_| begin(self, who))
    }
}

/// A task's cache, attempts and error handler, inside its span.
pub(super) async fn task(site: &Site<'_>, job: &mut super::perform::Job) -> Flow {
    let Some(scope) = site.scope(job.who) else { return super::perform::under_policies(site, job).await };
    let result = scope.around(pin!(super::perform::under_policies(site, job))).await;
    scope.end(if job.cached { Ending::Cached } else { Halt::ending(&result) });
    result
}

/// One run of a subgraph that someone watches. If it is dropped before its end, it was cancelled.
pub(super) struct Child {
    scope: Option<Scope>,
    events: Option<Arc<Queue>>,
    namespace: Namespace,
    graph: &'static str,
    owner: TaskId,
    status: SubgraphStatus,
}

impl Child {
    /// `site` is the subgraph's own, and `modes` are those of the graph around it.
    #[inline]
    pub(super) fn begin(site: &Site<'_>, modes: StreamMode, owner: TaskId) -> Option<Box<Self>> {
        // A run `within` a node is a call, which has its span already.
        let (has_span, has_parts) =
            (site.is_mounted && observe::has_subscriber(), modes.contains(StreamMode::LIFECYCLE));
        (has_span || has_parts).then(|| {
            let graph = site.layout().wiring.name;
            let child = Box::new(Child {
                scope: has_span.then(|| Scope::run(graph, site.host.options.thread.as_deref())),
                events: site.host.events.clone().filter(|_| has_parts),
                namespace: site.namespace.clone(),
                graph,
                owner,
                status: SubgraphStatus::Failed(Error::Cancelled),
            });
            child.announce(SubgraphStatus::Started);
            child
        })
    }

    /// Polls the subgraph's run to its end.
    pub(super) async fn watch(child: Option<Box<Self>>, run: Pinned<'_, Flow>) -> Flow {
        let Some(mut child) = child else { return run.await };
        let result = match &child.scope {
            Some(scope) => scope.around(run).await,
            None => run.await,
        };
        let ending = Halt::ending(&result);
        child.status = match ending {
            Ending::Done | Ending::Cached => SubgraphStatus::Completed,
            Ending::Paused => SubgraphStatus::Interrupted,
            Ending::Drained => SubgraphStatus::Drained,
            Ending::Cancelled => SubgraphStatus::Failed(Error::Cancelled),
            Ending::Failed(error) => SubgraphStatus::Failed(error.clone()),
        };
        if let Some(scope) = child.scope.take() {
            scope.end(ending);
        }
        result
    }

    fn announce(&self, status: SubgraphStatus) {
        let Some((events, segment)) = self.events.as_ref().zip(self.namespace.last()) else { return };
        let is_start = matches!(status, SubgraphStatus::Started);
        let part = Lifecycle { status, namespace: self.namespace.clone(), graph: self.graph, task: self.owner };
        events.push(Event {
            namespace: segment.parent.clone(),
            position: if is_start { segment.position } else { segment.position.after_calls() },
            part: Part::Lifecycle(Box::new(part)),
        });
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let status = std::mem::replace(&mut self.status, SubgraphStatus::Completed);
        self.announce(status);
    }
}
