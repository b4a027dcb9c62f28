//! What the engine knows of one graph: its table, its types, and look-ups derived from them.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::Effect;
use super::lone::Tables;
use crate::channel::{Channels, Codec, Migration, Ops};
use crate::wiring::{Channel, ChannelId, Kind, Memory, Names, NodeId, Presence, START, Wiring};

/// One graph's data, without its nodes' code.
pub struct Layout {
    pub(crate) wiring: &'static Wiring<'static>,
    pub(crate) channels: &'static [Ops],
    /// One for each node.
    pub(crate) payloads: &'static [Payload],
    /// Names whose stored values and work may be dropped.
    pub(crate) retired: &'static [&'static str],
    pub(crate) blank: fn() -> Arc<dyn Channels>,
    /// The graph's doc comment, then each channel's.
    #[cfg(feature = "schema")]
    pub(crate) docs: &'static [&'static str],
    index: OnceLock<Index>,
}

/// What a Send to one node carries.
#[derive(Clone, Copy)]
pub struct Payload {
    pub codec: Option<&'static Codec>,
    pub migrations: &'static [Migration],
}

/// The table turned around, so that a step costs by what changed.
pub(crate) struct Index {
    pub(crate) channels: Vec<ChannelLinks>,
    pub(crate) nodes: Vec<NodeLinks>,
    /// The subscribers of `#[start_triggers]` reducers.
    pub(crate) eager: Vec<NodeId>,
    /// Whether a task can have something to consume: the graph has a join, a barrier or such a subscriber.
    pub(crate) has_waits: bool,
    pub(crate) has_deferred: bool,
    pub(crate) in_place: Tables,
    /// The channels that start with a value.
    pub(crate) starting: Vec<ChannelId>,
    /// The channels that are not outputs.
    pub(crate) private: Vec<ChannelId>,
    pub(crate) resetting: Vec<ChannelId>,
    /// The subgraphs whose memory is per thread.
    pub(crate) remembering: Vec<NodeId>,
    pub(crate) channel_by_key: HashMap<&'static str, ChannelId>,
    pub(crate) node_by_key: HashMap<&'static str, NodeId>,
}

#[derive(Clone, Default)]
pub(crate) struct ChannelLinks {
    pub(crate) is_single_writer: bool,
    pub(crate) lasts_one_step: bool,
    pub(crate) is_barrier: bool,
    /// Whether a change to it has any effect on the plan or on later values.
    pub(crate) is_followed: bool,
    pub(crate) subscribers: Vec<NodeId>,
    /// The barriers that this channel is, or holds the names of.
    pub(crate) barriers: Vec<ChannelId>,
}

#[derive(Clone, Default)]
pub(crate) struct NodeLinks {
    pub(crate) edges: &'static [NodeId],
    /// Each join that it is a source of, and its place among the sources.
    pub(crate) arrives: Vec<(usize, usize)>,
    /// The joins into it.
    pub(crate) joins: Vec<usize>,
    /// The barriers that it subscribes to.
    pub(crate) barriers: Vec<ChannelId>,
}

impl Layout {
    pub const fn new(
        wiring: &'static Wiring<'static>,
        channels: &'static [Ops],
        payloads: &'static [Payload],
        retired: &'static [&'static str],
        blank: fn() -> Arc<dyn Channels>,
        #[cfg_attr(not(feature = "schema"), expect(unused_variables))] docs: &'static [&'static str],
    ) -> Self {
        Layout {
            wiring,
            channels,
            payloads,
            retired,
            blank,
            #[cfg(feature = "schema")]
            docs,
            index: OnceLock::new(),
        }
    }

    #[inline]
    pub(crate) fn index(&self) -> &Index {
        self.index.get_or_init(|| Index::new(self))
    }

    /// The target of a node's edge, or [`START`] if it has none, as long as that is all that its end sets off.
    pub(crate) fn only_edge(&self, node: NodeId) -> Option<NodeId> {
        let links = &self.index().nodes[node];
        let waits = !(links.arrives.is_empty() && links.joins.is_empty() && links.barriers.is_empty());
        (links.edges.len() < 2 && !waits).then(|| links.edges.first().copied().unwrap_or(START))
    }

    /// A few names are quicker to compare than to hash.
    #[inline]
    pub(crate) fn channel_stored_as(&self, key: &str) -> Option<ChannelId> {
        match self.wiring.channels {
            few if few.len() <= 8 => few.iter().position(|channel| channel.key == key),
            _ => self.index().channel_by_key.get(key).copied(),
        }
    }

    pub(crate) fn channel_named(&self, name: &str) -> Option<ChannelId> {
        let by_key = self.index().channel_by_key.get(name).filter(|&&id| self.wiring.channels[id].name == name);
        by_key.copied().or_else(|| self.wiring.channels.iter().position(|channel| channel.name == name))
    }

    pub(crate) fn node_named(&self, name: &str) -> Option<NodeId> {
        self.wiring.nodes.iter().position(|node| node.name == name)
    }

    /// Makes `state` the only owner of its values, cloning them if a stream part or snapshot shares them.
    #[inline(always)]
    pub(crate) fn own<'a>(&self, state: &'a mut Arc<dyn Channels>) -> &'a mut dyn Channels {
        if Arc::strong_count(state) != 1 {
            *state = self.copy(&**state);
        }
        Arc::get_mut(state).expect("nothing else holds the state")
    }

    #[cold]
    pub(crate) fn copy(&self, state: &dyn Channels) -> Arc<dyn Channels> {
        let mut copy = (self.blank)();
        let fields = Arc::get_mut(&mut copy).expect("it is new");
        for (channel, ops) in self.channels.iter().enumerate() {
            if let Some(value) = state.cell(channel).peek() {
                ops.value.clone_into(value, fields.cell_mut(channel));
            }
        }
        copy
    }

    /// Clones the writes among `effects` whose channels pass `keep`.
    pub(crate) fn copy_writes(&self, effects: &[Effect], keep: impl Fn(ChannelId) -> bool) -> Vec<Effect> {
        let mut copies = Vec::with_capacity(effects.len().min(self.channels.len()));
        for effect in effects {
            if let &Effect::Write { channel, overwrite, ref value } = effect
                && keep(channel)
            {
                let value = self.channels[channel].codec(overwrite).duplicate(value.peek());
                copies.push(Effect::Write { channel, overwrite, value });
            }
        }
        copies
    }
}

impl Index {
    fn new(layout: &Layout) -> Self {
        let wiring = layout.wiring;
        let mut channels = vec![ChannelLinks::default(); wiring.channels.len()];
        let mut nodes = vec![NodeLinks::default(); wiring.nodes.len()];
        for (id, channel) in wiring.channels.iter().enumerate() {
            if let Kind::Barrier(names) = channel.kind {
                channels[id].barriers.push(id);
                if let Names::From(holder) = names {
                    channels[holder].barriers.push(id);
                }
            }
        }
        for (id, node) in wiring.nodes.iter().enumerate() {
            nodes[id].edges = node.edges;
            for &channel in node.body.subscribe {
                channels[channel].subscribers.push(id);
                if matches!(wiring.channels[channel].kind, Kind::Barrier(_)) {
                    nodes[id].barriers.push(channel);
                }
            }
        }
        for (id, join) in wiring.joins.iter().enumerate() {
            nodes[join.target].joins.push(id);
            for (place, &source) in join.sources.iter().enumerate() {
                nodes[source].arrives.push((id, place));
            }
        }
        for (links, Channel { kind, .. }) in channels.iter_mut().zip(wiring.channels) {
            (links.is_single_writer, links.lasts_one_step) = (kind.is_single_writer(), kind.lasts_one_step());
            links.is_barrier = matches!(kind, Kind::Barrier(_));
            links.is_followed = links.lasts_one_step || !links.subscribers.is_empty() || !links.barriers.is_empty();
        }
        let those = |test: &dyn Fn(ChannelId) -> bool| (0..wiring.channels.len()).filter(|&id| test(id)).collect();
        let is_eager =
            |&id: &NodeId| wiring.nodes[id].body.subscribe.iter().any(|&c| layout.channels[c].start_triggers);
        let eager: Vec<_> = (0..wiring.nodes.len()).filter(is_eager).collect();
        Index {
            in_place: Tables::new(layout, &channels),
            has_waits: !eager.is_empty()
                || !wiring.joins.is_empty()
                || channels.iter().any(|links| !links.barriers.is_empty()),
            channels,
            nodes,
            has_deferred: wiring.nodes.iter().any(|node| node.deferred),
            eager,
            starting: those(&|id| layout.channels[id].start.is_some()),
            private: those(&|id| wiring.channels[id].output == Presence::No),
            resetting: those(&|id| wiring.channels[id].resets),
            remembering: (0..wiring.nodes.len())
                .filter(|&id| wiring.nodes[id].subgraph.is_some_and(|child| child.memory == Memory::PerThread))
                .collect(),
            channel_by_key: wiring.channels.iter().enumerate().map(|(id, channel)| (channel.key, id)).collect(),
            node_by_key: wiring.nodes.iter().enumerate().map(|(id, node)| (node.key, id)).collect(),
        }
    }
}
