//! Random wiring tables that `graph!` could have made.

use fastrand::Rng;

use super::draft::{leak, push};
use crate::wiring::*;

/// The channels before the barrier, which is the last if there is one.
pub const PLAIN_CHANNELS: usize = 4;
pub const BARRIER_NAMES: [&str; 2] = ["left", "right"];
const NODE_NAMES: [&str; 9] = ["__start__", "a", "b", "c", "d", "e", "f", "g", "h"];
const CHANNEL_NAMES: [&str; PLAIN_CHANNELS] = ["w", "x", "y", "z"];

/// Soundness does not rest on these, so allowing them lets far more tables through.
const HARMLESS: &[Hazard] = &[Hazard::EndlessCycle, Hazard::RunsTwice, Hazard::GotoAndEdges];

pub fn table(rng: &mut Rng) -> Wiring<'static> {
    let count = rng.usize(3..=NODE_NAMES.len());
    let allow = if rng.u8(..4) > 0 { HARMLESS } else { &[] };
    let node = |name| Node { allow, ..Node::new(name, Body { name, ..Body::EMPTY }) };
    let mut maker = Maker {
        has_edges: rng.u8(..5) > 0,
        channels: CHANNEL_NAMES.map(|name| channel(rng, name)).into(),
        nodes: NODE_NAMES[..count].iter().copied().map(node).collect(),
        joins: Vec::new(),
        rng,
    };
    maker.fill();
    let Maker { channels, nodes, joins, has_edges, .. } = maker;
    Wiring { name: "Random", channels: leak(channels), nodes: leak(nodes), joins: leak(joins), has_edges }
}

fn channel(rng: &mut Rng, name: &'static str) -> Channel<'static> {
    let kind = match rng.u8(..12) {
        0 => Kind::AnyValue,
        1 => Kind::Ephemeral,
        2 => Kind::Untracked,
        3 => Kind::Topic { accumulate: rng.bool() },
        4..7 => Kind::Reducer,
        _ => Kind::LastValue,
    };
    let input = [Presence::Required, Presence::Optional, Presence::Optional, Presence::No][rng.usize(..4)];
    Channel { input, output: Presence::Optional, has_default: rng.u8(..10) == 0, ..Channel::new(name, kind) }
}

struct Maker<'r> {
    rng: &'r mut Rng,
    channels: Vec<Channel<'static>>,
    nodes: Vec<Node<'static>>,
    joins: Vec<Join<'static>>,
    has_edges: bool,
}

impl Maker<'_> {
    fn one_in(&mut self, times: u8) -> bool {
        self.rng.u8(..times) == 0
    }

    fn fill(&mut self) {
        let count = self.nodes.len();
        if self.one_in(8) {
            self.channels.push(Channel::new("gate", Kind::Barrier(Names::Fixed(&BARRIER_NAMES))));
        }
        for id in 1..count {
            self.nodes[id].body.takes_payload = self.has_edges && self.one_in(6);
            self.nodes[id].deferred = !self.nodes[id].body.takes_payload && self.one_in(8);
            self.nodes[id].body.writes = self.writes();
            self.nodes[id].body.reads = self.reads(2);
            if self.one_in(12) {
                let mut handler = Body { name: "handler", writes: self.writes(), reads: self.reads(3), ..Body::EMPTY };
                let target = self.rng.usize(1..count);
                if self.has_edges && target < id {
                    self.aim(&mut handler, target);
                }
                self.nodes[id].handler = Some(&leak(vec![handler])[0]);
            }
        }
        // A way to each node from those before it, and then a few ways at random, which make merges and loops.
        for id in 1..count {
            self.connect(id, id);
        }
        for _ in 0..self.rng.usize(..4) {
            let target = self.rng.usize(1..count);
            self.connect(target, count);
        }
        if self.channels.len() > PLAIN_CHANNELS {
            for _ in 0..self.rng.usize(2..4) {
                let (writer, always) = (self.rng.usize(1..count), !self.one_in(4));
                self.write(writer, PLAIN_CHANNELS, always);
            }
            self.subscribe(count - 1, PLAIN_CHANNELS);
        }
        for id in 1..count {
            if self.one_in(10) {
                skip_together(&mut self.nodes[id].body);
            }
        }
        for channel in 0..PLAIN_CHANNELS {
            if !self.nodes.iter().any(|node| node.body.writes.iter().any(|write| write.channel == channel)) {
                self.channels[channel].has_default |= self.channels[channel].input == Presence::No;
            }
        }
    }

    fn writes(&mut self) -> &'static [Write] {
        let write = |channel| self.one_in(6).then(|| Write { channel, always: !self.one_in(4) });
        leak((0..PLAIN_CHANNELS).filter_map(write).collect())
    }

    fn reads(&mut self, rarity: u8) -> &'static [Read] {
        let read = Read { channel: self.rng.usize(..PLAIN_CHANNELS), required: self.rng.bool() };
        leak(self.one_in(rarity).then_some(read).into_iter().collect())
    }

    fn write(&mut self, id: NodeId, channel: ChannelId, always: bool) {
        let writes = &mut self.nodes[id].body.writes;
        if writes.iter().all(|write| write.channel != channel) {
            push(writes, Write { channel, always });
        }
    }

    fn subscribe(&mut self, id: NodeId, channel: ChannelId) {
        if !self.nodes[id].body.takes_payload {
            add(&mut self.nodes[id].body.subscribe, channel);
        }
    }

    /// Makes a way to `target` from the nodes before `limit`.
    fn connect(&mut self, target: NodeId, limit: usize) {
        let (source, other) = (self.rng.usize(..limit), self.rng.usize(..limit));
        let is_worker = self.nodes[target].body.takes_payload;
        match self.rng.u8(..12) {
            way if !self.has_edges || (way == 0 && !is_worker) => {
                let (channel, always) = (self.rng.usize(..PLAIN_CHANNELS), self.rng.bool());
                if source != START {
                    self.write(source, channel, always);
                } else if self.channels[channel].input == Presence::No {
                    self.channels[channel].input = Presence::Optional;
                }
                self.subscribe(target, channel);
            }
            1..5 if !is_worker => add(&mut self.nodes[source].edges, target),
            5..8 if !is_worker && source != other => {
                self.joins.push(Join { sources: leak(vec![source, other]), target })
            }
            way => {
                if is_worker && way < 6 {
                    add(&mut self.nodes[source].each, target);
                }
                self.route(source, target);
            }
        }
    }

    fn route(&mut self, source: NodeId, target: NodeId) {
        let mut node = self.nodes[source];
        if source != START && self.one_in(3) {
            self.aim(&mut node.body, target);
        } else {
            let mut routers = node.routers.to_vec();
            if routers.is_empty() || self.one_in(5) {
                routers.push(Body { name: "router", reads: self.reads(3), ..Body::EMPTY });
            }
            self.aim(routers.last_mut().unwrap(), target);
            node.routers = leak(routers);
        }
        self.nodes[source] = node;
    }

    fn aim(&mut self, body: &mut Body<'static>, target: NodeId) {
        add(if self.nodes[target].body.takes_payload { &mut body.send } else { &mut body.goto }, target);
        body.picks = [Picks::One, Picks::One, Picks::AtMostOne, Picks::Any][self.rng.usize(..4)];
        body.may_end = self.one_in(3);
        body.parent = self.one_in(20).then_some(Parent { goto: &[], send: &[], write: &[] });
    }
}

/// Puts an `Option` around all that the function returns.
fn skip_together(body: &mut Body<'static>) {
    body.together = body.writes.iter().enumerate().map(|(position, write)| u64::from(write.always) << position).sum();
    body.writes = leak(body.writes.iter().map(|&write| Write { always: false, ..write }).collect());
    if body.picks == Picks::One {
        body.picks = Picks::AtMostOne;
    }
}

fn add(list: &mut &'static [usize], item: usize) {
    if !list.contains(&item) {
        push(list, item);
    }
}
