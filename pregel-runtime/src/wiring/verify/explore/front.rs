//! The tokens at rest between two supersteps, for many runs at once.
//!
//! A front is a list of groups, and a group is a set of vertices. It stands for every way of putting one token in each
//! group, or none in a group that is optional. So twenty routers side by side make one front, and not a million.

use crate::wiring::verify::NONE;

#[derive(Clone, Copy)]
pub(crate) struct Group {
    pub size: usize,
    pub optional: bool,
    /// Whether no more vertices will be added.
    pub closed: bool,
    /// Whether it has left the front, vertices and all.
    pub dropped: bool,
    /// The last search that came by.
    pub mark: usize,
    /// How many of its vertices are slots, as counted by that search.
    pub slots: usize,
    /// Where its next vertex goes while the front is being stored.
    pub cursor: usize,
}

impl Group {
    pub const BLANK: Self =
        Group { size: 0, optional: false, closed: false, dropped: false, mark: 0, slots: 0, cursor: 0 };
}

pub(super) struct Front<'a> {
    /// By vertex, its group, or [`NONE`] if it is not listed.
    owners: &'a mut [usize],
    /// Every vertex that was added, once, whether or not it is still there.
    pub listed: &'a mut [usize],
    pub len: usize,
    pub groups: &'a mut [Group],
    pub group_count: usize,
    /// Whether it ran out of groups, which leaves it meaningless.
    pub overflowed: bool,
}

/// The group of the vertices that were taken out.
const GONE: usize = 0;

impl<'a> Front<'a> {
    pub const fn new(owners: &'a mut [usize], listed: &'a mut [usize], groups: &'a mut [Group]) -> Self {
        groups[GONE].dropped = true;
        Front { owners, listed, len: 0, groups, group_count: 1, overflowed: false }
    }

    pub const fn clear(&mut self) {
        while self.len > 0 {
            self.len -= 1;
            self.owners[self.listed[self.len]] = NONE;
        }
        self.group_count = 1;
    }

    /// A new, empty group.
    pub const fn open(&mut self, optional: bool) -> usize {
        if self.group_count == self.groups.len() {
            self.overflowed = true;
            return self.group_count - 1;
        }
        self.groups[self.group_count] = Group::BLANK;
        self.groups[self.group_count].optional = optional;
        self.group_count += 1;
        self.group_count - 1
    }

    /// The group that may have its token at `vertex`, or [`NONE`].
    pub const fn group_of(&self, vertex: usize) -> usize {
        let group = self.owners[vertex];
        if group == NONE || self.groups[group].dropped { NONE } else { group }
    }

    /// Whether the group's token is sure to be at its only vertex.
    pub const fn is_sure(&self, group: usize) -> bool {
        let group = &self.groups[group];
        group.closed && group.size == 1 && !group.optional
    }

    /// Says that the token of `group` may be at `vertex`.
    pub const fn add(&mut self, vertex: usize, group: usize) {
        let other = self.group_of(vertex);
        if other == NONE {
            self.put(vertex, group);
        } else if other != group {
            // Two tokens at one vertex are one. The vertex becomes a group of its own, which loses only how it was
            // tied to the rest of the two groups.
            self.groups[group].optional = true;
            if !self.is_sure(other) {
                self.isolate(vertex, true);
            }
        }
    }

    /// Gives `vertex` a group of its own. A group that it was in no longer needs its token.
    pub const fn isolate(&mut self, vertex: usize, optional: bool) {
        let other = self.group_of(vertex);
        if other != NONE {
            let other = &mut self.groups[other];
            if other.closed && other.size == 1 {
                other.optional &= optional;
                return;
            }
            other.size -= 1;
            other.optional = true;
        }
        let group = self.open(optional);
        self.groups[group].closed = true;
        self.put(vertex, group);
    }

    /// Keeps only the runs in which no token is at `vertex`, and gives the group that it was in.
    pub const fn rule_out(&mut self, vertex: usize) -> usize {
        let group = self.group_of(vertex);
        if group != NONE {
            self.groups[group].size -= 1;
            self.owners[vertex] = GONE;
        }
        group
    }

    const fn put(&mut self, vertex: usize, group: usize) {
        if self.owners[vertex] == NONE {
            self.listed[self.len] = vertex;
            self.len += 1;
        }
        self.owners[vertex] = group;
        self.groups[group].size += 1;
    }
}
