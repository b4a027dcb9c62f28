//! What the verifier reports.

use crate::wiring::{Channel, ChannelId, Hazard, Message, Node, NodeId};

/// One mistake in a wiring table.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// The rule that is broken.
    pub rule: Rule,
    /// Where to look.
    pub site: Site,
    /// What is wrong, and how to fix it.
    pub message: Message,
}

/// The declaration that a [`Finding`] points at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    /// The graph as a whole.
    Graph,
    /// An entry of `channels`.
    Channel(ChannelId),
    /// An entry of `nodes`.
    Node(NodeId),
}

/// A rule of the verifier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rule {
    /// Nothing runs first.
    NoEntry,
    /// Nothing uses a channel.
    UnusedChannel,
    /// A barrier is read, or is an output.
    BarrierRead,
    /// Something other than a Send starts a node that takes a payload.
    MissingPayload,
    /// Two tasks always write one single-writer channel in one step.
    SureConflict,
    /// A required parameter reads a channel that may be empty.
    ReadBeforeWrite,
    /// The parent has no channel for a required input of its subgraph.
    SubgraphInput,
    /// A subgraph's parent command does not fit its parent.
    ParentCommand,
    /// A subgraph hands back the items that it was given.
    RepeatedItems,
    /// A hazard that is not allowed.
    Hazard(Hazard),
}

impl Finding {
    pub(super) const fn new(rule: Rule, site: Site, message: Message) -> Option<Self> {
        Some(Finding { rule, site, message })
    }

    /// A hazard on a node. `message` is followed by the way to allow it.
    pub(super) const fn on_node(hazard: Hazard, id: NodeId, node: &Node<'_>, message: Message) -> Option<Self> {
        Self::new(Rule::Hazard(hazard), Site::Node(id), allowing(message, hazard).text("node ").name(node.name))
    }

    /// A hazard on a channel. `message` is followed by the way to allow it.
    pub(super) const fn on_channel(
        hazard: Hazard,
        id: ChannelId,
        channel: &Channel<'_>,
        message: Message,
    ) -> Option<Self> {
        let message = allowing(message, hazard).text("channel ").name(channel.name);
        Self::new(Rule::Hazard(hazard), Site::Channel(id), message)
    }
}

const fn allowing(message: Message, hazard: Hazard) -> Message {
    let (name, when) = match hazard {
        Hazard::Unreachable => ("unreachable", "only a caller's goto starts it"),
        Hazard::NeverWritten => ("never_written", "only `update_state` fills it"),
        Hazard::EndlessCycle => ("endless_cycle", "it is meant to go on, as a chat that pauses for a person does"),
        Hazard::SharesNothing => ("shares_nothing", "it runs for its side effects alone"),
        Hazard::RunsTwice => ("runs_twice", "it is meant to run each time"),
        Hazard::HalfMetJoin => ("half_met_join", "that cannot happen, or is meant to fail the run"),
        Hazard::WriteConflict => ("write_conflict", "they never write in the same step"),
        Hazard::GotoAndEdges => ("goto_and_edges", "both are meant to fire"),
    };
    message.text("\nallow: if ").text(when).text(", put `#[allow(").text(name).text(")]` on the ")
}

/// Starts the line that says what to do.
pub(super) const HELP: &str = "\nhelp: ";

pub(super) const fn allows(allowed: &[Hazard], hazard: Hazard) -> bool {
    each!(other, allowed, {
        if *other as usize == hazard as usize {
            return true;
        }
    });
    false
}
