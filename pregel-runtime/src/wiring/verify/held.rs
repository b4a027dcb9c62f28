//! The channels that hold a value whenever a token is at a vertex, whichever way it came.
//!
//! This follows one token at a time, so it does not see what the token's siblings write. Most reads are settled here,
//! and the rest by running the net.

use super::NONE;
use super::net::{Net, Role, is_set};
use super::order::Order;
use crate::wiring::{Body, ChannelId, Kind, NodeId, Presence, START, Wiring};

const BITS: usize = usize::BITS as usize;

/// The words that a set of all the channels takes.
pub(super) const fn max_width(wiring: &Wiring<'_>) -> usize {
    wiring.channels.len().div_ceil(BITS)
}

/// A channel's place in a set. Only one that is required and can be empty has a bit.
#[derive(Clone, Copy)]
pub(super) struct Bit {
    pub word: usize,
    pub mask: usize,
}

impl Bit {
    pub const UNTRACKED: Self = Bit { word: 0, mask: 0 };
}

/// How sets of channels are laid out.
pub(super) struct Layout<'a> {
    /// By channel.
    pub bits: &'a [Bit],
    /// The words in a set.
    pub width: usize,
    /// The set of the channels that outlive a step.
    pub lasting: &'a [usize],
    /// Whether any channel with a bit does not.
    any_brief: bool,
}

impl<'a> Layout<'a> {
    pub const fn new(net: &Net<'_>, bits: &'a mut [Bit], lasting: &'a mut [usize]) -> Self {
        let (mut count, mut any_brief) = (0, false);
        each!(id, channel, net.wiring.channels, {
            if !net.survey.channels[id].required {
                continue;
            }
            let lasts = !channel.kind.lasts_one_step();
            let given = match channel.kind {
                Kind::Reducer => true,
                Kind::Topic { accumulate } => accumulate && channel.has_default,
                _ => lasts && (channel.has_default || matches!(channel.input, Presence::Required)),
            };
            if given || net.survey.is_filled_from_outside(net.wiring, id) {
                continue;
            }
            let bit = Bit { word: count / BITS, mask: 1 << (count % BITS) };
            bits[id] = bit;
            count += 1;
            any_brief |= !lasts;
            if lasts {
                lasting[bit.word] |= bit.mask;
            }
        });
        Layout { bits, width: count.div_ceil(BITS), lasting, any_brief }
    }

    /// Adds to the set at `sets[at..]` what a token is sure to write as it passes `vertex`.
    pub const fn gain(&self, net: &Net<'_>, vertex: usize, sets: &mut [usize], at: usize) {
        let passed = &net.vertices[vertex];
        if let Role::Written = passed.role {
            let bit = self.bits[passed.subject];
            sets[at + bit.word] |= bit.mask;
        }
        each!(position, write, passed.writes, {
            let bit = self.bits[write.channel];
            let sure = write.always || is_set(passed.together, position);
            if sure && !matches!(net.wiring.channels[write.channel].kind, Kind::Topic { .. }) {
                sets[at + bit.word] |= bit.mask;
            }
        });
        if vertex == START {
            each!(id, channel, net.wiring.channels, {
                if matches!(channel.input, Presence::Required) && !matches!(channel.kind, Kind::Topic { .. }) {
                    sets[at + self.bits[id].word] |= self.bits[id].mask;
                }
            });
        }
    }
}

pub(super) struct Held<'a> {
    pub layout: &'a Layout<'a>,
    /// By vertex, whether a token can get there.
    pub reached: &'a [bool],
    /// By vertex, the set for a token that leaves it.
    sets: &'a [usize],
}

/// A required read that may find its channel empty.
#[derive(Clone, Copy)]
pub(super) struct Doubt<'w> {
    pub node: NodeId,
    pub body: &'w Body<'w>,
    /// Whether `body` is the node's own function, and not a router or handler.
    pub is_own: bool,
    pub channel: ChannelId,
}

impl<'a> Held<'a> {
    /// `sets` has room for one more set than there are vertices.
    pub const fn new(
        net: &Net<'_>,
        order: &Order<'_>,
        layout: &'a Layout<'a>,
        sets: &'a mut [usize],
        reached: &'a mut [bool],
        stale: &mut [bool],
    ) -> Self {
        let width = layout.width;
        let (sets, fresh) = sets.split_at_mut(net.vertices.len() * width);
        stale[START] = true;
        let mut again = true;
        while again {
            again = false;
            each!(vertex, order.vertices, {
                let vertex = *vertex;
                if !stale[vertex] {
                    continue;
                }
                stale[vertex] = false;
                if !arrive(net, layout, vertex, sets, reached, fresh) {
                    continue;
                }
                if width > 0 {
                    layout.gain(net, vertex, fresh, 0);
                }
                if reached[vertex] && is_same(fresh, sets, vertex * width, width) {
                    continue;
                }
                reached[vertex] = true;
                set_mut(sets, vertex, width).copy_from_slice(fresh.split_at(width).0);
                outgoing!(link, net, vertex, {
                    stale[link.to] = true;
                    again |= order.heights[link.to] >= order.heights[vertex];
                });
            });
        }
        Held { layout, reached, sets }
    }

    /// The first required read of `id` that is not sure to succeed, given that the channels of `known` hold values.
    pub const fn doubt<'w>(&self, net: &Net<'w>, id: NodeId, known: Option<&[usize]>) -> Option<Doubt<'w>> {
        let node = &net.wiring.nodes[id];
        // The Send that starts a subgraph brings its whole input.
        let mut own_reads = node.subgraph.is_none() || net.survey.nodes[id].trigger.is_some();
        let (mut position, routers) = (0, node.routers.len());
        bodies!(body, node, {
            let is_router = position > 0 && position <= routers;
            each!(read, body.reads, {
                let bit = self.layout.bits[read.channel];
                let sure = !read.required
                    || !own_reads
                    || bit.mask == 0
                    || matches!(known, Some(known) if known[bit.word] & bit.mask != 0)
                    || self.holds_before(net, id, bit)
                    || (is_router && self.holds_after(net, id, bit));
                if !sure {
                    return Some(Doubt { node: id, body, is_own: position == 0, channel: read.channel });
                }
            });
            (position, own_reads) = (position + 1, true);
        });
        None
    }

    const fn holds_before(&self, net: &Net<'_>, id: NodeId, bit: Bit) -> bool {
        incoming!(link, net, id, {
            if self.reached[link.from] && self.sets[link.from * self.layout.width + bit.word] & bit.mask == 0 {
                return false;
            }
        });
        id != START
    }

    /// Whether the channel holds a value once the node's own function has succeeded.
    const fn holds_after(&self, net: &Net<'_>, id: NodeId, bit: Bit) -> bool {
        let handled = net.wiring.nodes[id].handler.is_some();
        let done = if handled { net.links[net.vertices[id].first_out].to } else { id };
        self.sets[done * self.layout.width + bit.word] & bit.mask != 0
    }
}

/// Puts into `fresh` what a token at `vertex` brings along. False if none is known to get there yet.
const fn arrive(
    net: &Net<'_>,
    layout: &Layout<'_>,
    vertex: usize,
    sets: &mut [usize],
    reached: &[bool],
    fresh: &mut [usize],
) -> bool {
    let (width, role) = (layout.width, net.vertices[vertex].role);
    let mut first = true;
    incoming!(link, net, vertex, {
        let at = link.from * width;
        match (reached[link.from], role) {
            (false, Role::Join) => return false,
            (false, _) => continue,
            _ if first => fresh.split_at_mut(width).0.copy_from_slice(set_mut(sets, link.from, width)),
            (true, Role::Join) => {
                range!(word, width, {
                    fresh[word] |= sets[at + word];
                });
            }
            (true, _) => {
                range!(word, width, {
                    fresh[word] &= sets[at + word];
                });
            }
        }
        first = false;
    });
    if layout.any_brief && matches!(role, Role::Task | Role::Wait | Role::Slot) {
        range!(word, width, {
            fresh[word] &= layout.lasting[word];
        });
    }
    !first || vertex == START
}

const fn set_mut(sets: &mut [usize], vertex: usize, width: usize) -> &mut [usize] {
    sets.split_at_mut(vertex * width).1.split_at_mut(width).0
}

const fn is_same(set: &[usize], sets: &[usize], at: usize, width: usize) -> bool {
    range!(word, width, {
        if set[word] != sets[at + word] {
            return false;
        }
    });
    true
}
