//! Who uses each channel and who starts each node, gathered in one pass over the table.

use super::NONE;
use super::finding::allows;
use crate::wiring::{Body, ChannelId, Hazard, Kind, Names, NodeId, Picks, Presence, Wiring};

/// The uses of every channel and node, by position.
pub(crate) struct Survey<'a> {
    pub channels: &'a [ChannelUse],
    pub nodes: &'a [NodeUse],
}

#[derive(Clone, Copy)]
pub(super) struct ChannelUse {
    /// A node that reads it, or [`NONE`].
    pub reader: NodeId,
    /// Whether some parameter needs it to hold a value.
    pub required: bool,
    /// A node that subscribes to it, or [`NONE`].
    pub subscriber: NodeId,
    /// A barrier that takes its names from it, or [`NONE`].
    pub barrier: ChannelId,
    /// The first two nodes that write it, or [`NONE`].
    pub writer: NodeId,
    pub second_writer: NodeId,
}

#[derive(Clone, Copy)]
pub(super) struct NodeUse {
    /// Something other than a Send that starts it.
    pub trigger: Option<Trigger>,
    /// A node that sends to it, or [`NONE`].
    pub sender: NodeId,
    /// How many functions send to it.
    pub senders: usize,
    /// Whether one step can hold several of its tasks.
    pub many: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Trigger {
    Edge(NodeId),
    Goto(NodeId),
    Subscription(ChannelId),
}

impl ChannelUse {
    pub const UNUSED: Self = ChannelUse {
        reader: NONE,
        required: false,
        subscriber: NONE,
        barrier: NONE,
        writer: NONE,
        second_writer: NONE,
    };
}

impl NodeUse {
    pub const UNUSED: Self = NodeUse { trigger: None, sender: NONE, senders: 0, many: false };
}

impl<'a> Survey<'a> {
    pub const fn new(wiring: &Wiring<'_>, channels: &'a mut [ChannelUse], nodes: &'a mut [NodeUse]) -> Self {
        each!(id, channel, wiring.channels, {
            if let Kind::Barrier(Names::From(names)) = channel.kind {
                channels[names].barrier = id;
            }
        });
        each!(join, wiring.joins, {
            if let [source, ..] = join.sources {
                nodes[join.target].trigger = Some(Trigger::Edge(*source));
            }
        });
        each!(id, node, wiring.nodes, {
            each!(target, node.edges, {
                nodes[*target].trigger = Some(Trigger::Edge(id));
            });
            each!(channel, node.body.subscribe, {
                channels[*channel].subscriber = id;
                nodes[id].trigger = Some(Trigger::Subscription(*channel));
            });
            bodies!(body, node, {
                note_body(id, body, channels, nodes);
            });
        });
        each!(id, _node, wiring.nodes, {
            let sender = nodes[id].sender;
            if sender != NONE && (nodes[id].trigger.is_some() || nodes[sender].sender != NONE) {
                nodes[id].many = true;
            }
        });
        Survey { channels, nodes }
    }

    /// Whether neither a node, nor the input, nor a start value ever fills the channel.
    pub const fn is_never_written(&self, wiring: &Wiring<'_>, id: ChannelId) -> bool {
        let channel = &wiring.channels[id];
        self.channels[id].writer == NONE
            && matches!(channel.input, Presence::No)
            && !channel.has_default
            && !matches!(channel.kind, Kind::Reducer)
    }

    /// Whether the user vouches that `update_state` fills the channel.
    pub const fn is_filled_from_outside(&self, wiring: &Wiring<'_>, id: ChannelId) -> bool {
        self.is_never_written(wiring, id) && allows(wiring.channels[id].allow, Hazard::NeverWritten)
    }
}

const fn note_body(id: NodeId, body: &Body<'_>, channels: &mut [ChannelUse], nodes: &mut [NodeUse]) {
    each!(read, body.reads, {
        let channel = &mut channels[read.channel];
        channel.reader = id;
        channel.required |= read.required;
    });
    each!(write, body.writes, {
        let channel = &mut channels[write.channel];
        if channel.writer == NONE {
            channel.writer = id;
        } else if channel.writer != id && channel.second_writer == NONE {
            channel.second_writer = id;
        }
    });
    each!(target, body.goto, {
        nodes[*target].trigger = Some(Trigger::Goto(id));
    });
    each!(target, body.send, {
        let target = &mut nodes[*target];
        target.many |= target.sender != NONE || matches!(body.picks, Picks::Any);
        target.sender = id;
        target.senders += 1;
    });
}
