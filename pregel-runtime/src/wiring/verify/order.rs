//! The vertices that links lead to from the start, in reverse postorder, and their dominators.

use super::NONE;
use super::net::Net;
use crate::wiring::START;

/// The height of a vertex while the search is below it.
const ON_PATH: usize = NONE - 1;

pub(super) struct Order<'a> {
    /// Each comes after all that lead to it, except along a link that closes a loop.
    pub vertices: &'a [usize],
    /// By vertex, a number that falls along `vertices`, or [`NONE`] if it is not among them.
    pub heights: &'a [usize],
    /// Whether a link closes a loop.
    pub has_loop: bool,
}

impl<'a> Order<'a> {
    /// `heights` starts as [`NONE`].
    pub const fn new(net: &Net<'_>, sorted: &'a mut [usize], heights: &'a mut [usize], cursors: &mut [usize]) -> Self {
        // The path of the search grows from the front of `sorted`, and the finished vertices from its back.
        let (mut depth, mut finished, end) = (1, 0, sorted.len());
        sorted[0] = START;
        heights[START] = ON_PATH;
        let mut has_loop = false;
        cursors[START] = net.vertices[START].first_out;
        while depth > 0 {
            let at = sorted[depth - 1];
            if cursors[at] == NONE {
                depth -= 1;
                heights[at] = finished;
                finished += 1;
                sorted[end - finished] = at;
                continue;
            }
            let link = &net.links[cursors[at]];
            cursors[at] = link.next_out;
            has_loop |= heights[link.to] == ON_PATH;
            if heights[link.to] == NONE {
                heights[link.to] = ON_PATH;
                cursors[link.to] = net.vertices[link.to].first_out;
                sorted[depth] = link.to;
                depth += 1;
            }
        }
        Order { vertices: sorted.split_at(end - finished).1, heights, has_loop }
    }

    /// Sets each vertex's entry of `dominators`, which starts as [`NONE`], to the nearest vertex that every path to it
    /// passes. This is the algorithm of Cooper, Harvey and Kennedy.
    pub const fn find_dominators(&self, net: &Net<'_>, dominators: &mut [usize]) {
        dominators[START] = START;
        let mut changed = true;
        while changed {
            changed = false;
            each!(vertex, self.vertices.split_at(1).1, {
                let mut common = NONE;
                incoming!(link, net, *vertex, {
                    let mut other = link.from;
                    if dominators[other] == NONE {
                        continue;
                    }
                    if common == NONE {
                        common = other;
                    }
                    while other != common {
                        if self.heights[other] < self.heights[common] {
                            other = dominators[other];
                        } else {
                            common = dominators[common];
                        }
                    }
                });
                changed |= dominators[*vertex] != common;
                dominators[*vertex] = common;
            });
        }
    }
}
