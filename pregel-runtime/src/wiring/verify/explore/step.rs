//! One superstep over a front, by the engine's rules: tasks run, full joins fire, and deferred nodes are released if
//! nothing else is left.

use super::states::{State, Stored};
use super::{Explorer, Mode};
use crate::wiring::verify::NONE;
use crate::wiring::verify::net::Role;

/// In place of a group: the token is there in every run that the front stands for.
pub(super) const SURE: usize = NONE;

impl Explorer<'_, '_> {
    pub(super) const fn begin(&mut self) {
        self.front.clear();
        self.parked = false;
        self.exited = false;
    }

    /// Makes, and stores, the successor of `state` under the current choices.
    pub(super) const fn step(&mut self, state: &State) {
        self.begin();
        range!(word, self.width, {
            self.holding[word] = self.states.pool[state.held + word] & self.known.held.layout.lasting[word];
        });
        let mut at = state.groups;
        range!(_group, state.group_count, {
            let (size, optional) = (self.states.pool[at], self.states.pool[at + 1] == 1);
            at += 2;
            if state.group_count == 1 {
                // A token on its own costs nothing to follow exactly. If it is not there, the run is over.
                let member = if size == 1 { 0 } else { self.choices.pick(size) };
                self.advance(self.states.pool[at + member], SURE, true);
            } else if size == 1 && !optional {
                self.advance(self.states.pool[at], SURE, false);
            } else {
                let group = self.front.open(optional);
                range!(member, size, {
                    self.advance(self.states.pool[at + member], group, false);
                });
                self.front.groups[group].closed = true;
            }
            at += size;
        });
        if !self.exited {
            self.settle();
        }
    }

    /// A task runs, and any other token stays where it is.
    const fn advance(&mut self, vertex: usize, group: usize, alone: bool) {
        match self.net.vertices[vertex].role {
            Role::Task => self.pass(vertex, group, alone),
            _ => self.enter(vertex, group, alone),
        }
    }

    const fn enter(&mut self, vertex: usize, group: usize, alone: bool) {
        match self.net.vertices[vertex].role {
            Role::Task => {}
            Role::Wait | Role::Slot => self.parked = true,
            _ => return self.pass(vertex, group, alone),
        }
        self.spent += 1;
        if group == SURE { self.front.isolate(vertex, false) } else { self.front.add(vertex, group) }
    }

    /// Moves a token on from `vertex`. It is `alone` if it is the only one.
    pub(super) const fn pass(&mut self, vertex: usize, group: usize, alone: bool) {
        self.spent += 1;
        if group == SURE && self.width > 0 {
            self.known.held.layout.gain(self.net, vertex, self.holding, 0);
        }
        if self.net.vertices[vertex].chooses {
            self.choose(vertex, group, alone)
        } else {
            self.fork(vertex, group, alone)
        }
    }

    const fn choose(&mut self, vertex: usize, group: usize, alone: bool) {
        let net = self.net;
        let choice = &net.vertices[vertex];
        let options = choice.outs + choice.may_stop as usize;
        if let Mode::Certain = self.mode {
            let may_exit = choice.ins == 1 && net.vertices[net.links[choice.first_in].from].may_exit;
            if options > 1 || may_exit {
                return;
            }
        }
        if group == SURE && (options <= 1 || alone || matches!(self.mode, Mode::Exact)) {
            // The option that is never listed is the parent command, after which there is no step to look at.
            self.exited |= options == 0;
            let mut skip = if options > 1 { self.choices.pick(options) } else { 0 };
            outgoing!(link, net, vertex, {
                if skip == 0 {
                    return self.enter(link.to, SURE, alone);
                }
                skip -= 1;
            });
            return;
        }
        let shared = if group == SURE { self.front.open(false) } else { group };
        self.front.groups[shared].optional |= choice.may_stop;
        outgoing!(link, net, vertex, {
            self.enter(link.to, shared, false);
        });
        self.front.groups[shared].closed = group == SURE;
    }

    const fn fork(&mut self, vertex: usize, group: usize, alone: bool) {
        let net = self.net;
        let outs = net.vertices[vertex].outs;
        let alone = alone && outs == 1;
        if group != SURE {
            // A group has one token, so only the first link stays in it.
            let first = net.vertices[vertex].first_out;
            self.front.groups[group].optional |= outs == 0 || net.links[first].optional;
        }
        let mut first = true;
        outgoing!(link, net, vertex, {
            if group != SURE && first {
                self.enter(link.to, group, false);
            } else if group == SURE && !link.optional {
                self.enter(link.to, SURE, alone);
            } else if let Mode::Certain = self.mode {
            } else if group == SURE && (alone || matches!(self.mode, Mode::Exact)) {
                if self.choices.pick(2) == 0 {
                    self.enter(link.to, SURE, alone);
                }
            } else {
                let own = self.front.open(true);
                self.enter(link.to, own, false);
                self.front.groups[own].closed = true;
            }
            first = false;
        });
    }

    /// Ends the step, and looks at its front if that is news.
    pub(super) const fn settle(&mut self) {
        if self.parked {
            self.fire_joins(false);
            self.watch_for_half_met_joins();
            if !self.release() {
                return;
            }
        }
        if self.front.len == 0 {
            return;
        }
        self.spent += 1 + self.width / 4;
        match self.states.store(&mut self.front, self.holding) {
            Stored::News => self.watch_step(),
            Stored::Known => {}
            Stored::Full => self.limit = 0,
        }
    }

    /// Fires the joins that are full. One into a deferred node stays full until that node is released, so it is
    /// emptied only when `releasing`.
    const fn fire_joins(&mut self, releasing: bool) {
        let net = self.net;
        range!(position, self.front.len, {
            let slot = self.front.listed[position];
            if !matches!(net.vertices[slot].role, Role::Slot) {
                continue;
            }
            let join = net.links[net.vertices[slot].first_out].to;
            // One slot speaks for the join, so that it is tried once.
            if net.links[net.vertices[join].first_in].from != slot {
                continue;
            }
            let deferred = matches!(net.vertices[net.links[net.vertices[join].first_out].to].role, Role::Wait);
            if (deferred || !releasing) && self.fires(join) {
                incoming!(link, net, join, {
                    let group = self.front.group_of(link.from);
                    self.front.groups[group].dropped = true;
                    if deferred && !releasing {
                        self.front.isolate(link.from, false);
                    }
                });
                self.pass(join, SURE, false);
            }
        });
    }

    /// Whether every slot is filled. If that is so in only some of the runs, both answers are tried.
    const fn fires(&mut self, join: usize) -> bool {
        let net = self.net;
        let mut sure = true;
        self.search += 1;
        incoming!(link, net, join, {
            let group = self.front.group_of(link.from);
            if group == NONE || self.front.groups[group].mark == self.search {
                return false;
            }
            self.front.groups[group].mark = self.search;
            sure &= self.front.is_sure(group);
        });
        sure || self.choices.pick(2) == 0
    }

    /// Releases the deferred nodes, if the step triggered nothing else. False if nothing is left to run.
    const fn release(&mut self) -> bool {
        let net = self.net;
        let (mut tasks, mut waits) = (false, false);
        self.search += 1;
        range!(position, self.front.len, {
            let vertex = self.front.listed[position];
            let group = self.front.group_of(vertex);
            match net.vertices[vertex].role {
                _ if group == NONE => {}
                Role::Task => tasks = true,
                role => {
                    waits |= matches!(role, Role::Wait);
                    self.front.groups[group].mark = self.search;
                }
            }
        });
        if !waits || (tasks && !(self.may_all_idle() && self.choices.pick(2) == 0)) {
            return tasks;
        }
        self.fire_joins(true);
        let len = self.front.len;
        range!(position, len, {
            let vertex = self.front.listed[position];
            // Other tokens may put the release off, so arrivals from before it are not certain to be there.
            if matches!((net.vertices[vertex].role, self.mode), (Role::Task, _) | (Role::Slot, Mode::Certain)) {
                self.front.rule_out(vertex);
            }
        });
        range!(position, len, {
            let vertex = self.front.listed[position];
            if let Role::Wait = net.vertices[vertex].role {
                let group = self.front.rule_out(vertex);
                if group != NONE {
                    self.front.add(net.vertices[vertex].subject, group);
                }
            }
        });
        true
    }

    /// Whether every group can have its token at a vertex that the current search has marked it for, or have none.
    pub(super) const fn may_all_idle(&self) -> bool {
        range!(id, self.front.group_count, {
            let group = &self.front.groups[id];
            if group.size > 0 && !group.dropped && !group.optional && group.mark != self.search {
                return false;
            }
        });
        true
    }
}
