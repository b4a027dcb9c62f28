//! Tells a second run of a node in one fan-out from the next round of a loop.

use super::{Explorer, Twice};
use crate::wiring::verify::NONE;
use crate::wiring::verify::finding::allows;
use crate::wiring::verify::net::{Role, contains};
use crate::wiring::{Hazard, Node, NodeId, Picks, START};

impl Explorer<'_, '_> {
    /// Looks for another token between the fan-out and `id`, where two ways merge.
    pub(super) const fn watch_for_second_run(&mut self, id: NodeId, node: &Node<'_>) {
        let net = self.net;
        let only_source = if net.vertices[id].ins == 1 { net.links[net.vertices[id].first_in].from } else { id };
        let merge = if matches!(net.vertices[only_source].role, Role::Written) { only_source } else { id };
        if net.vertices[merge].ins < 2
            || self.seen.twice.is_some()
            || node.deferred
            || net.survey.nodes[id].sender != NONE
            || allows(node.allow, Hazard::RunsTwice)
        {
            return;
        }
        if self.dominators[START] == NONE {
            self.known.order.find_dominators(net, self.dominators);
        }
        let mut twice = self.second_run(id, merge);
        if twice.is_some() {
            self.mark_downstream(merge);
            twice = self.second_run(id, merge);
        }
        if twice.is_some() {
            self.seen.twice = twice;
            self.found();
        }
    }

    const fn second_run(&mut self, id: NodeId, merge: usize) -> Option<Twice> {
        let net = self.net;
        incoming!(link, net, merge, {
            self.search += 1;
            // A way back through the fan-out, or through the node itself, is the next round of a loop.
            self.visits[id] = self.search;
            self.visits[merge] = self.search;
            self.visits[self.dominators[merge]] = self.search;
            // So is a write by another subscriber of the same channel.
            let channel = if merge == id { link.from } else { merge };
            if let Role::Written = net.vertices[channel].role {
                outgoing!(subscription, net, channel, {
                    self.spent += 1;
                    self.visits[subscription.to] = self.search;
                });
            }
            let other = self.token_before(link.from, id, merge);
            if other != NONE {
                return Some(Twice { node: id, other, last: link.from });
            }
        });
        None
    }

    /// Marks what `merge` leads to in the same round.
    const fn mark_downstream(&mut self, merge: usize) {
        self.search += 1;
        self.visits[merge] = self.search;
        self.visits[self.dominators[merge]] = self.search;
        self.stack[0] = merge;
        let mut depth = 1;
        while depth > 0 {
            depth -= 1;
            self.spent += 1;
            let at = self.stack[depth];
            self.downstream[at] = merge;
            outgoing!(link, self.net, at, {
                if self.visits[link.to] != self.search {
                    self.visits[link.to] = self.search;
                    self.stack[depth] = link.to;
                    depth += 1;
                }
            });
        }
    }

    /// Whether a token from elsewhere meets that of `merge` at `at`, so that they go round again as one.
    const fn is_meeting_point(&self, at: usize, merge: usize) -> bool {
        if self.downstream[at] != merge || self.net.vertices[at].ins < 2 {
            return false;
        }
        let (mut above, heights) = (at, self.known.order.heights);
        while heights[above] < heights[merge] {
            above = self.dominators[above];
        }
        above != merge
    }

    /// The node of a token, beside that of `id`, that can get to `last` by vertices that are not yet visited.
    const fn token_before(&mut self, last: usize, id: NodeId, merge: usize) -> NodeId {
        if self.visits[last] == self.search {
            return NONE;
        }
        let (net, own) = (self.net, self.front.group_of(id));
        self.visits[last] = self.search;
        self.stack[0] = last;
        let mut depth = 1;
        while depth > 0 {
            depth -= 1;
            self.spent += 1;
            let at = self.stack[depth];
            let (vertex, group) = (&net.vertices[at], self.front.group_of(at));
            if matches!(vertex.role, Role::Task | Role::Wait) && group != NONE && group != own {
                if self.is_sent_instead(vertex.subject, id) {
                    continue;
                }
                return vertex.subject;
            }
            // Waiting for ways of different length is what a barrier is for.
            if vertex.subject == NONE || self.is_meeting_point(at, merge) {
                continue;
            }
            incoming!(link, net, at, {
                if self.visits[link.from] != self.search {
                    self.visits[link.from] = self.search;
                    self.stack[depth] = link.from;
                    depth += 1;
                }
            });
        }
        NONE
    }

    /// Whether one function returns a list of Sends to `worker` or a goto to `id`. That is how a map-reduce skips an
    /// empty list, and no type says that it never returns both.
    const fn is_sent_instead(&self, worker: NodeId, id: NodeId) -> bool {
        let sender = self.net.survey.nodes[worker].sender;
        if sender != NONE {
            bodies!(body, self.net.wiring.nodes[sender], {
                if matches!(body.picks, Picks::Any) && contains(body.send, worker) && contains(body.goto, id) {
                    return true;
                }
            });
        }
        false
    }
}
