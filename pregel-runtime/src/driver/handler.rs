//! A node's error handler. Once it has begun, a later call goes on with the handler and not with the node.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::perform::{Job, call, permit};
use super::site::{Site, Who};
use crate::checkpoint::record::Blob;
use crate::engine::{Effect, TaskId};
use crate::error::{At, Error};
use crate::event::TaskEnd;
use crate::task::{Attempts, Flow, Halt, Program};
use crate::wiring::Body;

/// The failure that a handler is at work on. It is kept as the result of a durable task is.
#[derive(Serialize, Deserialize)]
struct Failure {
    graph: String,
    step: i64,
    node: String,
    kind: Kind,
}

#[derive(Serialize, Deserialize)]
enum Kind {
    Failed(String),
    Panicked(String),
    TimedOut(Duration, bool),
}

impl Failure {
    fn of(error: &Error) -> Option<Self> {
        let (at, node, kind) = match error {
            Error::NodeFailed { at, node, source } => (at, node, Kind::Failed(source.to_string())),
            Error::NodePanicked { at, node, message } => (at, node, Kind::Panicked(message.clone())),
            Error::NodeTimedOut { at, node, after, idle } => (at, node, Kind::TimedOut(*after, *idle)),
            _ => return None,
        };
        Some(Failure { graph: at.graph.to_owned(), step: at.step, node: (*node).to_owned(), kind })
    }

    /// Its graph and function, as `program` or one of its subgraphs names them.
    fn names(&self, program: &Program) -> Option<(&'static str, &'static str)> {
        let wiring = program.layout.wiring;
        let mut functions = wiring
            .nodes
            .iter()
            .flat_map(|node| node.routers.iter().chain(node.handler).map(|body| body.name).chain([node.name]));
        let own = functions.find(|name| wiring.name == self.graph && *name == self.node);
        let mut children = (0..wiring.nodes.len()).filter_map(|node| program.child(node));
        own.map(|node| (wiring.name, node)).or_else(|| children.find_map(|child| self.names(child)))
    }

    fn into_error(self, program: &Program) -> Option<Error> {
        let (graph, node) = self.names(program)?;
        let at = At { graph, step: self.step };
        Some(match self.kind {
            Kind::Failed(message) => Error::NodeFailed { at, node, source: crate::BoxError::from(message).into() },
            Kind::Panicked(message) => Error::NodePanicked { at, node, message },
            Kind::TimedOut(after, idle) => Error::NodeTimedOut { at, node, after, idle },
        })
    }
}

fn slot(site: &Site<'_>, who: Who) -> TaskId {
    site.id(who).derive(b"#failure", 0)
}

/// The failure that an earlier call's handler did not finish with.
pub(super) fn unfinished(site: &Site<'_>, who: Who) -> Option<Error> {
    let stored = crate::lock(&site.memory.as_ref().filter(|_| site.resumed)?.calls).get(&slot(site, who))?.clone();
    rmp_serde::from_slice::<Option<Failure>>(&stored.bytes).ok()??.into_error(site.program)
}

async fn remember(site: &Site<'_>, job: &Job, failure: Option<Failure>) -> Flow {
    let Some((memory, session)) = site.memory.as_ref().zip(site.host.session.get()) else { return Ok(()) };
    let bytes = rmp_serde::to_vec(&failure).expect("a failure is plain data");
    memory.store(session, slot(site, job.who), Blob { version: 0, bytes });
    Ok(site.host.save(&session.journal, site.alone && job.lone).await?)
}

/// Whether a handler may stand in for a node that failed like this. It must not hide what is wrong with the thread.
pub(super) fn applies(error: &Error) -> bool {
    !error.is_refusal() && !matches!(error, Error::Corrupt { .. } | Error::Saver(_))
}

/// Runs the handler under the graph's default retries and timeouts. `is_new` unless the error is [`unfinished`].
pub(super) async fn handle(
    site: &Site<'_>,
    job: &mut Job,
    handler: &'static Body<'static>,
    error: Error,
    is_new: bool,
) -> Flow {
    if is_new {
        remember(site, job, Failure::of(&error)).await?;
    }
    if site.watches_tasks() {
        site.emit_finish(job.who, TaskEnd::Failed(error.clone()), false);
    }
    job.load().error = Some(Box::new(error));
    let mut attempts = Attempts::new(&site.program.prepared().handler_policy, site.watch.as_ref());
    let halt = loop {
        job.load().out.list = vec![Effect::Handled];
        let (permit, code) = (permit(site).await, site.nodes[job.who.node].code.handler);
        attempts.begin();
        let result = call(site, job, handler.name, handler, code, attempts.number, attempts.watch.as_ref()).await;
        drop(permit);
        let Err(halt) = attempts.timed(result, site.at(), handler.name) else { return Ok(()) };
        if let Err(halt) = attempts.retry(site.host, halt).await {
            break halt;
        }
    };
    // A handler that gives up would do so for ever, so the next call tries the node again.
    if matches!(&*halt, Halt::Failed(error) if applies(error)) {
        remember(site, job, None).await?;
    }
    Err(halt)
}
