//! The table as one graph of forks, choices and joins, so that no analysis has to tell edges, gotos, Sends and
//! subscriptions apart.
//!
//! Control moves through the net as tokens. Between two supersteps they rest on [`Role::Task`], [`Role::Wait`] and
//! [`Role::Slot`] vertices; they pass every other vertex within a step. Vertex `n` is the task of node `n`.

use super::NONE;
use super::survey::Survey;
use crate::wiring::{Body, ChannelId, Kind, Names, Node, NodeId, Picks, Presence, START, Wiring, Write};

#[derive(Clone, Copy)]
pub(super) enum Role {
    /// A node runs.
    Task,
    /// A deferred node is triggered, and waits for its release.
    Wait,
    /// A source has arrived at a join, and waits for the others.
    Slot,
    /// Passed once every slot before it is filled.
    Join,
    /// A channel with subscribers has been given a value.
    Written,
    /// A barrier that is not known to wait for every writer. Any write may complete it.
    Barrier,
    /// Passed on the way from a task to what follows it.
    Route,
}

#[derive(Clone, Copy)]
pub(super) struct Vertex<'w> {
    pub role: Role,
    /// The channel of a `Written`, or the node that the vertex belongs to: for a slot its source, and for a join its
    /// target. A barrier's vertex has [`NONE`].
    pub subject: usize,
    /// Whether a token takes one link. Otherwise it forks, and takes them all.
    pub chooses: bool,
    /// Whether a token that chooses may take no link.
    pub may_stop: bool,
    /// Whether a parent command may end the graph here.
    pub may_exit: bool,
    /// What is written by a token that passes.
    pub writes: &'w [Write],
    /// One bit for each of those that is sure here, though its function may skip it.
    pub together: u64,
    pub outs: usize,
    pub ins: usize,
    pub first_out: usize,
    last_out: usize,
    pub first_in: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Link {
    pub from: usize,
    pub to: usize,
    /// Whether a fork may leave it out.
    pub optional: bool,
    pub next_out: usize,
    pub next_in: usize,
}

impl Vertex<'_> {
    pub const BLANK: Self = Vertex {
        role: Role::Task,
        subject: NONE,
        chooses: false,
        may_stop: false,
        may_exit: false,
        writes: &[],
        together: 0,
        outs: 0,
        ins: 0,
        first_out: NONE,
        last_out: NONE,
        first_in: NONE,
    };
}

impl Link {
    pub const BLANK: Self = Link { from: NONE, to: NONE, optional: false, next_out: NONE, next_in: NONE };
}

pub(crate) struct Net<'a> {
    pub wiring: &'a Wiring<'a>,
    pub survey: &'a Survey<'a>,
    pub vertices: &'a [Vertex<'a>],
    pub links: &'a [Link],
    /// Whether two tokens can ever exist at once.
    pub forks: bool,
}

/// At least as many as the net has vertices, and as it has links.
pub(super) const fn size(wiring: &Wiring<'_>) -> usize {
    let (mut size, mut maps) = (3 * wiring.channels.len(), 0);
    each!(join, wiring.joins, {
        size += 1 + 3 * join.sources.len();
    });
    each!(node, wiring.nodes, {
        size += 4 + 2 * node.edges.len() + node.body.subscribe.len() + 4 * node.each.len();
        maps += node.each.len();
        bodies!(body, node, {
            size += 2 + 2 * body.writes.len() + body.goto.len() + body.send.len();
        });
    });
    each!(node, wiring.nodes, {
        each!(worker, node.each, {
            size += if wiring.nodes[*worker].each.is_empty() { 0 } else { maps };
        });
    });
    size
}

pub(super) struct Builder<'a, 'w> {
    pub wiring: &'w Wiring<'w>,
    pub survey: &'w Survey<'w>,
    pub vertices: &'a mut [Vertex<'w>],
    pub links: &'a mut [Link],
    /// By node, the vertex that its triggers lead to.
    pub entries: &'a mut [usize],
    /// By node, the vertex that its edges leave from: the task, or the task's success if it has a handler.
    pub exits: &'a mut [usize],
    /// By node, the vertex that fires its edges when `each` sends it nothing. Starts as [`NONE`].
    pub skips: &'a mut [usize],
    /// By channel, the vertex that a write leads to. Starts as [`NONE`], and stays so without subscribers.
    pub sinks: &'a mut [usize],
    pub vertex_count: usize,
    pub link_count: usize,
    pub forks: bool,
}

impl<'a, 'w: 'a> Builder<'a, 'w> {
    pub const fn build(mut self) -> Net<'a> {
        let wiring = self.wiring;
        self.vertex_count = wiring.nodes.len();
        each!(id, node, wiring.nodes, {
            self.declare(id, node);
        });
        each!(id, channel, wiring.channels, {
            // A change of its names may complete a barrier.
            if let Kind::Barrier(Names::From(names)) = channel.kind
                && self.sinks[id] != NONE
            {
                let written = self.written(names);
                self.link(written, self.sinks[id], false);
            }
        });
        each!(id, node, wiring.nodes, {
            self.connect(id, node);
        });
        each!(join, wiring.joins, {
            let vertex = self.add(Role::Join, join.target);
            self.link(vertex, self.entries[join.target], false);
            each!(source, join.sources, {
                let slot = self.add(Role::Slot, *source);
                self.link(slot, vertex, false);
                self.edge(*source, slot);
            });
        });
        each!(id, channel, wiring.channels, {
            if self.sinks[id] == NONE {
                continue;
            }
            if !matches!(channel.input, Presence::No) || self.survey.is_filled_from_outside(wiring, id) {
                self.write(START, START, id, matches!(channel.input, Presence::Required));
            }
        });
        each!(id, channel, wiring.channels, {
            if let Kind::Barrier(Names::Fixed(names)) = channel.kind
                && self.sinks[id] != NONE
            {
                self.promote_barrier(self.sinks[id], names.len());
            }
        });
        let Builder { survey, vertices, links, vertex_count, forks, .. } = self;
        Net { wiring, survey, vertices: vertices.split_at(vertex_count).0, links, forks }
    }

    /// Makes the vertices that other nodes link to.
    const fn declare(&mut self, id: NodeId, node: &Node<'w>) {
        self.vertices[id].subject = id;
        self.entries[id] = id;
        self.exits[id] = id;
        if node.deferred {
            self.entries[id] = self.add(Role::Wait, id);
            self.link(self.entries[id], id, false);
        }
        if node.handler.is_some() {
            self.exits[id] = self.add(Role::Route, id);
        }
        each!(worker, node.each, {
            if self.skips[*worker] == NONE {
                self.skips[*worker] = self.add(Role::Route, *worker);
            }
        });
        each!(channel, node.body.subscribe, {
            let written = self.written(*channel);
            self.link(written, self.entries[id], false);
        });
    }

    const fn written(&mut self, channel: ChannelId) -> usize {
        let is_barrier = matches!(self.wiring.channels[channel].kind, Kind::Barrier(_));
        if self.sinks[channel] == NONE {
            self.sinks[channel] = self.add(Role::Written, channel);
            if is_barrier {
                let barrier = self.add(Role::Barrier, NONE);
                self.link(barrier, self.sinks[channel], true);
                self.sinks[channel] = barrier;
            }
        }
        let sink = self.sinks[channel];
        if is_barrier { self.links[self.vertices[sink].first_out].to } else { sink }
    }

    /// Links a task to what follows it.
    const fn connect(&mut self, id: NodeId, node: &'w Node<'w>) {
        let done = self.exits[id];
        let many = self.survey.nodes[id].many;
        each!(target, node.edges, {
            self.edge(id, self.entries[*target]);
        });
        self.body(done, id, &node.body, node.each);
        each!(router, node.routers, {
            self.routes(done, id, router, node.each);
        });
        each!(worker, node.each, {
            let sends = self.sends(id, *worker);
            // A Send from another node in the same step stands for this node's.
            let choice = self.choice(done, id, self.survey.nodes[*worker].sender != NONE && !sends);
            let empty = self.empty_map(*worker);
            self.link(choice, empty, false);
            if sends {
                self.link(choice, *worker, false);
            }
        });
        if let Some(handler) = node.handler {
            let handled = self.add(Role::Route, id);
            self.body(handled, id, handler, &[]);
            // Of several tasks, some may succeed while others fail.
            self.vertices[id].chooses = !many;
            self.link(id, done, many);
            self.link(id, handled, many);
        }
    }

    /// What fires when `worker` gets no Send: its edges, and those of the workers that it would map over in turn.
    const fn empty_map(&mut self, worker: NodeId) -> usize {
        if self.wiring.nodes[worker].each.is_empty() {
            return self.skips[worker];
        }
        let all = self.add(Role::Route, worker);
        self.link(all, self.skips[worker], false);
        // The links of `all` are the queue of the search.
        let mut next = self.vertices[all].first_out;
        while next != NONE {
            let Link { to, optional, .. } = self.links[next];
            each!(inner, self.wiring.nodes[self.vertices[to].subject].each, {
                let newest = self.vertices[self.skips[*inner]].first_in;
                if newest == NONE || self.links[newest].from != all {
                    let sent_by_others = self.survey.nodes[*inner].senders > self.sends(to, *inner) as usize;
                    self.link(all, self.skips[*inner], optional || sent_by_others);
                }
            });
            next = self.links[next].next_out;
        }
        all
    }

    /// Whether the node that `vertex` belongs to sends to `worker`.
    const fn sends(&self, vertex: usize, worker: NodeId) -> bool {
        bodies!(body, self.wiring.nodes[self.vertices[vertex].subject], {
            if contains(body.send, worker) {
                return true;
            }
        });
        false
    }

    /// An edge or a join arrival of `source`.
    const fn edge(&mut self, source: NodeId, to: usize) {
        self.link(self.exits[source], to, false);
        if self.skips[source] != NONE {
            self.link(self.skips[source], to, false);
        }
    }

    const fn body(&mut self, mut from: usize, id: NodeId, body: &Body<'w>, workers: &[NodeId]) {
        if body.together != 0 {
            let everything = self.add(Role::Route, id);
            self.link(from, everything, true);
            self.vertices[from].may_exit |= body.parent.is_some();
            self.vertices[everything].together = body.together;
            from = everything;
        }
        self.vertices[from].writes = body.writes;
        self.routes(from, id, body, workers);
        each!(position, write, body.writes, {
            if self.sinks[write.channel] != NONE {
                self.write(from, id, write.channel, write.always || is_set(body.together, position));
            }
        });
    }

    const fn write(&mut self, from: usize, id: NodeId, channel: ChannelId, always: bool) {
        match self.wiring.channels[channel].kind {
            Kind::Barrier(_) => {
                let arrival = self.add(Role::Route, id);
                self.link(from, arrival, !always);
                self.link(arrival, self.sinks[channel], false);
            }
            Kind::Topic { .. } => self.link(from, self.sinks[channel], true),
            _ => self.link(from, self.sinks[channel], !always),
        }
    }

    /// The gotos and Sends of one function, except those to `workers`, which `each` stands for.
    const fn routes(&mut self, from: usize, id: NodeId, body: &Body<'_>, workers: &[NodeId]) {
        if body.parent.is_some() {
            self.vertices[from].may_exit = true;
        } else if let ([], []) = (body.goto, body.send) {
            return;
        }
        let freely = matches!(body.picks, Picks::Any) || self.survey.nodes[id].many;
        let may_stop = body.may_end || matches!(body.picks, Picks::AtMostOne);
        let origin = if freely { from } else { self.choice(from, id, may_stop) };
        each!(target, body.goto, {
            self.link(origin, self.entries[*target], freely);
        });
        each!(target, body.send, {
            if !contains(workers, *target) {
                self.link(origin, *target, freely);
            } else if !freely {
                self.vertices[origin].may_stop = true;
            }
        });
    }

    const fn choice(&mut self, from: usize, id: NodeId, may_stop: bool) -> usize {
        let choice = self.add(Role::Route, id);
        self.vertices[choice].chooses = true;
        self.vertices[choice].may_stop = may_stop;
        self.link(from, choice, false);
        choice
    }

    /// A write brings one name. So a barrier with one writer per name, none of which can run twice, waits for all of
    /// them, as a join does.
    const fn promote_barrier(&mut self, barrier: usize, names: usize) {
        if self.vertices[barrier].ins != names {
            return;
        }
        incoming!(link, self, barrier, {
            if !self.is_passed_once(link.from) {
                return;
            }
        });
        self.vertices[barrier].role = Role::Join;
        incoming!(link, self, barrier, {
            self.vertices[link.from].role = Role::Slot;
        });
    }

    const fn is_passed_once(&self, mut at: usize) -> bool {
        range!(_hop, self.vertex_count, {
            let vertex = &self.vertices[at];
            let many = matches!(vertex.role, Role::Task) && self.survey.nodes[at].many;
            if vertex.ins == 0 || many || (vertex.ins > 1 && !matches!(vertex.role, Role::Join)) {
                return at == START;
            }
            at = self.links[vertex.first_in].from;
        });
        false
    }

    const fn add(&mut self, role: Role, subject: usize) -> usize {
        let vertex = &mut self.vertices[self.vertex_count];
        vertex.role = role;
        vertex.subject = subject;
        self.vertex_count += 1;
        self.vertex_count - 1
    }

    const fn link(&mut self, from: usize, to: usize, optional: bool) {
        let id = self.link_count;
        self.link_count += 1;
        let target = &mut self.vertices[to];
        self.links[id] = Link { from, to, optional, next_out: NONE, next_in: target.first_in };
        target.first_in = id;
        target.ins += 1;
        let source = &mut self.vertices[from];
        if source.outs == 0 {
            source.first_out = id;
        } else {
            self.links[source.last_out].next_out = id;
            self.forks |= !source.chooses;
        }
        source.last_out = id;
        source.outs += 1;
    }
}

pub(super) const fn is_set(bits: u64, position: usize) -> bool {
    position < u64::BITS as usize && bits >> position & 1 == 1
}

pub(super) const fn contains(ids: &[usize], id: usize) -> bool {
    each!(other, ids, {
        if *other == id {
            return true;
        }
    });
    false
}
