//! The fronts met so far, each stored once with the channels that hold values on every way to it, and the queue of
//! those still to be stepped.

use super::front::Front;
use crate::wiring::verify::NONE;

// A state is a run of words in the pool: these fields, a set of channels, and then each group as its size, whether it
// is optional, and its vertices.
const NEXT_IN_BUCKET: usize = 0;
const NEXT_IN_QUEUE: usize = 1;
const IS_QUEUED: usize = 2;
const GROUP_COUNT: usize = 3;
const HELD: usize = 4;

pub(super) struct States<'a> {
    pub pool: &'a mut [usize],
    used: usize,
    /// By hash, the newest state. Starts as [`NONE`].
    buckets: &'a mut [usize],
    /// The words in a set of channels.
    width: usize,
    head: usize,
    tail: usize,
}

/// Where the parts of a state are in the pool.
pub(super) struct State {
    pub held: usize,
    pub groups: usize,
    pub group_count: usize,
}

pub(super) enum Stored {
    /// It is new, or fewer channels hold values than was known. It is queued.
    News,
    Known,
    Full,
}

impl<'a> States<'a> {
    pub const fn new(pool: &'a mut [usize], buckets: &'a mut [usize], width: usize) -> Self {
        States { pool, used: 0, buckets, width, head: NONE, tail: NONE }
    }

    pub const fn pop(&mut self) -> Option<State> {
        let state = self.head;
        if state == NONE {
            return None;
        }
        self.head = self.pool[state + NEXT_IN_QUEUE];
        self.pool[state + IS_QUEUED] = 0;
        let held = state + HELD;
        Some(State { held, groups: held + self.width, group_count: self.pool[state + GROUP_COUNT] })
    }

    pub const fn store(&mut self, front: &mut Front<'_>, held: &[usize]) -> Stored {
        let fresh = self.used;
        if fresh + HELD + self.width + 3 * front.len > self.pool.len() {
            return Stored::Full;
        }
        let (end, hash) = self.draft(front);
        let bucket = hash % self.buckets.len();
        let mut state = self.buckets[bucket];
        while state != NONE {
            if self.pool[state + GROUP_COUNT] == self.pool[fresh + GROUP_COUNT] && self.is_within(state, front) {
                return self.narrow(state, held);
            }
            state = self.pool[state + NEXT_IN_BUCKET];
        }
        self.used = end;
        self.pool[fresh + NEXT_IN_BUCKET] = self.buckets[bucket];
        self.buckets[bucket] = fresh;
        range!(word, self.width, {
            self.pool[fresh + HELD + word] = held[word];
        });
        self.push(fresh);
        Stored::News
    }

    /// Writes the groups of `front` after the last state. Gives their end, and a hash that ignores their order.
    const fn draft(&mut self, front: &mut Front<'_>) -> (usize, usize) {
        let (mut end, mut hash, mut count) = (self.used + HELD + self.width, 0, 0);
        range!(id, front.group_count, {
            let group = &mut front.groups[id];
            if group.size > 0 && !group.dropped {
                self.pool[end] = group.size;
                self.pool[end + 1] = group.optional as usize;
                group.cursor = end + 2;
                end += 2 + group.size;
                count += 1;
            }
        });
        range!(position, front.len, {
            let vertex = front.listed[position];
            let group = front.group_of(vertex);
            if group != NONE {
                let group = &mut front.groups[group];
                self.pool[group.cursor] = vertex;
                group.cursor += 1;
                let key = (2 * vertex + group.optional as usize) as u64 % 0x1_0000;
                hash ^= ((key * key * 0x7FEB_352D + key * 0x846C_A68B) >> 16) as usize;
            }
        });
        self.pool[self.used + GROUP_COUNT] = count;
        (end, hash)
    }

    /// Whether every group of `state` is a group of `front`.
    const fn is_within(&self, state: usize, front: &Front<'_>) -> bool {
        let mut at = state + HELD + self.width;
        range!(_group, self.pool[state + GROUP_COUNT], {
            let (size, optional) = (self.pool[at], self.pool[at + 1] == 1);
            let group = front.group_of(self.pool[at + 2]);
            if group == NONE || front.groups[group].size != size || front.groups[group].optional != optional {
                return false;
            }
            range!(member, size - 1, {
                if front.group_of(self.pool[at + 3 + member]) != group {
                    return false;
                }
            });
            at += 2 + size;
        });
        true
    }

    const fn narrow(&mut self, state: usize, held: &[usize]) -> Stored {
        let mut lost = 0;
        range!(word, self.width, {
            lost |= self.pool[state + HELD + word] & !held[word];
            self.pool[state + HELD + word] &= held[word];
        });
        if lost == 0 {
            return Stored::Known;
        }
        if self.pool[state + IS_QUEUED] == 0 {
            self.push(state);
        }
        Stored::News
    }

    const fn push(&mut self, state: usize) {
        self.pool[state + IS_QUEUED] = 1;
        self.pool[state + NEXT_IN_QUEUE] = NONE;
        if self.head == NONE {
            self.head = state;
        } else {
            self.pool[self.tail + NEXT_IN_QUEUE] = state;
        }
        self.tail = state;
    }
}
