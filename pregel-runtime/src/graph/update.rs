//! `update_state` and `bulk_update_state`.

use std::pin::pin;

use super::Graph;
use crate::driver::{self, Edit};
use crate::engine::view::{Blocks, Shape};
use crate::engine::{CheckpointId, Effects};
use crate::error::Error;
use crate::task::{Executor, Host};

/// One edit of a thread's state. It makes a checkpoint and runs no node.
///
/// ```
/// # use pregel_runtime::prelude::*;
/// # #[node(subscribe = "a", write = "b")]
/// # fn double(a: &str) -> String { a.repeat(2) }
/// # graph! { Doubler { channels { #[input] a: String, #[output] b: String } nodes { double } } }
/// let doubler = Doubler::new().saver(MemorySaver::new()).thread("t");
/// let update = DoublerUpdate { b: Some("by hand".into()), ..Default::default() };
/// doubler.update_state(StateUpdate::as_node(DoublerNode::Double, update))?;
/// assert_eq!(doubler.get_state()?.values.b.as_deref(), Some("by hand"));
/// # Ok::<(), pregel_runtime::Error>(())
/// ```
#[must_use]
pub struct StateUpdate<G: Shape>(Kind<G>);

enum Kind<G: Shape> {
    Nodes(Vec<(Option<G::Node>, G::Update)>),
    Input(G::Input),
    End,
    Copy,
}

impl<G: Shape> StateUpdate<G> {
    /// As if the node that ran last had returned these writes. It is an error if several did, or if some tasks of
    /// the pending step have finished.
    pub fn values(update: G::Update) -> Self {
        Self(Kind::Nodes(vec![(None, update)]))
    }

    /// As if this node had returned these writes. Reducers, edges and routers apply, and other pending nodes that an
    /// edge or Send started are dropped. Tasks that had finished are kept.
    pub fn as_node(node: G::Node, update: G::Update) -> Self {
        Self::as_nodes([(node, update)])
    }

    /// The same for several nodes in one superstep. Their writes fold in this order.
    pub fn as_nodes(updates: impl IntoIterator<Item = (G::Node, G::Update)>) -> Self {
        Self(Kind::Nodes(updates.into_iter().map(|(node, update)| (Some(node), update)).collect()))
    }

    /// Stores an input for a later `Command::proceed` to run.
    pub fn input(input: G::Input) -> Self {
        Self(Kind::Input(input))
    }

    /// Ends the pending step: its finished tasks count, and the others are dropped.
    pub fn end() -> Self {
        Self(Kind::End)
    }

    /// Makes a sibling of the checkpoint, with the same values and pending nodes.
    pub fn copy() -> Self {
        Self(Kind::Copy)
    }
}

impl<G: Shape> Graph<G> {
    /// Edits the thread at its latest checkpoint, or forks it [`at`](Self::at) an earlier one.
    pub fn update_state(&self, update: StateUpdate<G>) -> Result<CheckpointId, Error>
    where
        G::Driver: Blocks<G>,
    {
        self.bulk_update_state([update])
    }

    /// Makes one checkpoint for each update, and stores all of them or none. Gives the last.
    pub fn bulk_update_state(&self, updates: impl IntoIterator<Item = StateUpdate<G>>) -> Result<CheckpointId, Error>
    where
        G::Driver: Blocks<G>,
    {
        if self.wiring().nodes.iter().flat_map(|node| node.routers).any(|router| router.is_async) {
            return Err(self.invalid("it has async routers, so it needs `update_state_async`"));
        }
        let host = Host::new(self.options.clone(), Executor::Threads, None);
        host.block_on(pin!(driver::update(&host, self.program, self.edits(updates)?)))
    }

    pub(super) fn edits(&self, updates: impl IntoIterator<Item = StateUpdate<G>>) -> Result<Vec<Edit>, Error> {
        let write = |(node, update): (Option<G::Node>, G::Update)| {
            let mut out = Effects::default();
            self.own(G::lower_update(update, &mut out))?;
            Ok((node.map(|node| self.node_id(node)).transpose()?, out.list))
        };
        let edit = |update: StateUpdate<G>| match update.0 {
            Kind::Nodes(updates) => updates.into_iter().map(write).collect::<Result<_, Error>>().map(Edit::Nodes),
            Kind::Input(input) => {
                let mut out = Effects::default();
                self.own(G::lower_input(input, &mut out)).map(|()| Edit::Input(out.list))
            }
            Kind::End => Ok(Edit::End),
            Kind::Copy => Ok(Edit::Copy),
        };
        let edits = updates.into_iter().map(edit).collect::<Result<Vec<_>, _>>()?;
        if edits.is_empty() { Err(self.invalid("no update was given")) } else { Ok(edits) }
    }
}
