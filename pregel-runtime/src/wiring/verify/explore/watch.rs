//! The mistakes that show in a front.

use super::{Explorer, Mode};
use crate::wiring::verify::NONE;
use crate::wiring::verify::finding::allows;
use crate::wiring::verify::held::Doubt;
use crate::wiring::verify::net::Role;
use crate::wiring::{Body, ChannelId, Hazard, Node, NodeId};

/// The first mistake of each kind that is not allowed.
#[derive(Clone, Copy)]
pub(crate) struct Seen<'a> {
    pub twice: Option<Twice>,
    pub half_met: Option<HalfMet>,
    pub conflict: Option<Conflict>,
    pub empty_read: Option<Doubt<'a>>,
    /// Whether every run was followed, so that what was not seen cannot happen.
    pub complete: bool,
}

/// `node` runs while `other` is on its way to start it again, by way of `last`.
#[derive(Clone, Copy)]
pub(crate) struct Twice {
    pub node: NodeId,
    pub other: NodeId,
    /// The vertex before the node, or before the channel that it subscribes to.
    pub last: usize,
}

/// A run ends while the join into `target` has `arrived` and lacks `missing`.
#[derive(Clone, Copy)]
pub(crate) struct HalfMet {
    pub target: NodeId,
    pub arrived: NodeId,
    pub missing: NodeId,
}

/// Two nodes that write `channel` share a step.
#[derive(Clone, Copy)]
pub(crate) struct Conflict {
    pub channel: ChannelId,
    pub first: NodeId,
    pub second: NodeId,
}

impl Seen<'_> {
    pub const NOTHING: Self = Seen { twice: None, half_met: None, conflict: None, empty_read: None, complete: false };

    pub const fn any(&self) -> bool {
        self.twice.is_some() || self.half_met.is_some() || self.conflict.is_some() || self.empty_read.is_some()
    }
}

impl HalfMet {
    pub const fn is_allowed(target: &Node<'_>) -> bool {
        target.waits_across_runs || allows(target.allow, Hazard::HalfMetJoin)
    }
}

/// The first writer of a channel in the front that was watched during `search`.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    search: usize,
    node: NodeId,
}

impl Claim {
    pub const BLANK: Self = Claim { search: 0, node: NONE };
}

impl Explorer<'_, '_> {
    /// Looks at the tasks that the front is about to run.
    pub(super) const fn watch_step(&mut self) {
        let net = self.net;
        let crowded = self.front.len > 1;
        self.search += 1;
        let step = self.search;
        range!(position, self.front.len, {
            let id = self.front.listed[position];
            if !matches!(net.vertices[id].role, Role::Task) || self.front.group_of(id) == NONE {
                continue;
            }
            let node = &net.wiring.nodes[id];
            if let Mode::Certain = self.mode {
                if node.handler.is_none() {
                    self.claim_writes(id, &node.body, step);
                }
                continue;
            }
            if self.known.doubted[id]
                && self.seen.empty_read.is_none()
                && let Some(doubt) = self.known.held.doubt(net, id, Some(self.holding))
            {
                self.seen.empty_read = Some(doubt);
                self.found();
            }
            if crowded {
                self.claim_writes(id, &node.body, step);
                if let Some(handler) = node.handler {
                    self.claim_writes(id, handler, step);
                }
                self.watch_for_second_run(id, node);
            }
        });
    }

    const fn claim_writes(&mut self, id: NodeId, body: &Body<'_>, search: usize) {
        let (wiring, certain) = (self.net.wiring, matches!(self.mode, Mode::Certain));
        each!(write, body.writes, {
            if self.net.survey.channels[write.channel].second_writer == NONE {
                continue;
            }
            let channel = &wiring.channels[write.channel];
            let counts = if certain {
                write.always
            } else {
                !allows(channel.allow, Hazard::WriteConflict) && !allows(wiring.nodes[id].allow, Hazard::WriteConflict)
            };
            if !counts || !channel.kind.is_single_writer() {
                continue;
            }
            let claim = self.claims[write.channel];
            if claim.search != search {
                self.claims[write.channel] = Claim { search, node: id };
            } else if self.front.group_of(claim.node) != self.front.group_of(id) && self.seen.conflict.is_none() {
                self.seen.conflict = Some(Conflict { channel: write.channel, first: claim.node, second: id });
                self.found();
            }
        });
    }

    /// If the run can end here, with every token in a slot, looks for a join that is left with some slots empty.
    pub(super) const fn watch_for_half_met_joins(&mut self) {
        if self.seen.half_met.is_some() || matches!(self.mode, Mode::Certain) {
            return;
        }
        let net = self.net;
        self.search += 1;
        range!(position, self.front.len, {
            let slot = self.front.listed[position];
            if !matches!(net.vertices[slot].role, Role::Slot) {
                continue;
            }
            let group = self.front.group_of(slot);
            if group != NONE {
                let group = &mut self.front.groups[group];
                group.slots = if group.mark == self.search { group.slots + 1 } else { 1 };
                group.mark = self.search;
            }
        });
        if !self.may_all_idle() {
            return;
        }
        range!(position, self.front.len, {
            let slot = self.front.listed[position];
            if matches!(net.vertices[slot].role, Role::Slot) && self.front.group_of(slot) != NONE {
                let join = net.links[net.vertices[slot].first_out].to;
                if self.visits[join] != self.search {
                    self.visits[join] = self.search;
                    self.watch_join(join);
                }
            }
        });
    }

    const fn watch_join(&mut self, join: usize) {
        let net = self.net;
        let target = net.vertices[join].subject;
        if target == NONE || self.seen.half_met.is_some() || HalfMet::is_allowed(&net.wiring.nodes[target]) {
            return;
        }
        let (mut arrived, mut missing) = (NONE, NONE);
        incoming!(link, net, join, {
            let (source, group) = (net.vertices[link.from].subject, self.front.group_of(link.from));
            if group == NONE {
                // Better evidence than a slot that only may be empty, which can then stand for an arrival.
                if missing != NONE && self.front.group_of(missing) != NONE {
                    arrived = net.vertices[missing].subject;
                }
                missing = link.from;
            } else if missing == NONE && (self.front.groups[group].optional || self.front.groups[group].slots > 1) {
                missing = link.from;
            } else {
                arrived = source;
            }
        });
        if arrived != NONE && missing != NONE {
            self.seen.half_met = Some(HalfMet { target, arrived, missing: net.vertices[missing].subject });
            self.found();
        }
    }
}
