//! The verifier: `const fn`s that look for mistakes in a wiring table.
//!
//! A [survey] of the table serves the rules about single declarations. For the rest the table becomes a
//! [net], [`held`] settles most reads by following one token, and [`explore`] runs the net where a rule depends
//! on what shares a step.
//!
//! rustc interprets this code, at some microseconds a loop, and offers no heap. So all memory is arrays of a length
//! that the caller names, and the work stays close to linear in the size of the table.

#[macro_use]
pub(crate) mod control;

mod explore;
mod finding;
mod held;
mod net;
mod order;
mod rules;
mod survey;
#[cfg(test)]
mod tests;

use explore::Known;
pub use finding::{Finding, Rule, Site};
use held::{Bit, Held, Layout};
use net::{Builder, Link, Net, Vertex};
use order::Order;
use rules::{channels, nodes, steps, subgraphs};
use survey::{ChannelUse, NodeUse, Survey};

use super::Wiring;

/// In place of a position.
const NONE: usize = usize::MAX;
/// The words of the larger arrays, per unit of [`room`].
const POOL: usize = 64;
/// Leaves a small graph space for the states that its fuel can reach.
const LEAST_ROOM: usize = 512;

/// The least `ROOM` with which [`verify`] can check `wiring`.
pub const fn room(wiring: &Wiring<'_>) -> usize {
    let size = net::size(wiring);
    let room = size + size * held::max_width(wiring) / POOL;
    if room < LEAST_ROOM { LEAST_ROOM } else { room }
}

/// The first mistake in `wiring`, if it has one. Later ones are left out, because they often follow from the first.
///
/// `graph!` calls this in a constant and turns the finding into a compile error. If there is none and no hazard is
/// allowed, then no run from the start of a fresh thread finds a required channel empty, has two writes conflict, or
/// ends with a join half met.
///
/// ```
/// use pregel_runtime::wiring::{self, Body, Node, Rule, Wiring};
///
/// const IDLE: Wiring = Wiring {
///     name: "Idle",
///     channels: &[],
///     nodes: &[Node::new("__start__", Body::EMPTY), Node::new("work", Body::EMPTY)],
///     joins: &[],
///     has_edges: true,
/// };
/// let finding = wiring::verify::<{ wiring::room(&IDLE) }>(&IDLE).unwrap();
/// assert_eq!(finding.rule, Rule::NoEntry);
/// ```
///
/// # Panics
///
/// If `ROOM` is less than [`room`] gives, or the table holds a position that is out of range. At run time it takes
/// up to `3 * ROOM` KiB of stack.
pub const fn verify<const ROOM: usize>(wiring: &Wiring<'_>) -> Option<Finding> {
    let (mut channel_uses, mut node_uses) = ([ChannelUse::UNUSED; ROOM], [NodeUse::UNUSED; ROOM]);
    let survey = &Survey::new(wiring, &mut channel_uses, &mut node_uses);
    check!(channels::barriers_are_not_read(wiring, survey));
    check!(nodes::payloads_are_sent(wiring, survey));
    check!(subgraphs::subgraphs_fit(wiring, survey));

    let builder = Builder {
        wiring,
        survey,
        vertices: &mut [Vertex::BLANK; ROOM],
        links: &mut [Link::BLANK; ROOM],
        entries: &mut [NONE; ROOM],
        exits: &mut [NONE; ROOM],
        skips: &mut [NONE; ROOM],
        sinks: &mut [NONE; ROOM],
        vertex_count: 0,
        link_count: 0,
        forks: false,
    };
    let net = &builder.build();
    check!(nodes::there_is_an_entry(net));
    check!(channels::every_channel_is_used(wiring, survey));
    check!(channels::every_channel_is_written(wiring, survey));
    check!(nodes::gotos_stand_alone(wiring));
    verify_runs::<ROOM>(net)
}

/// The rules about what a run can do.
const fn verify_runs<const N: usize>(net: &Net<'_>) -> Option<Finding> {
    let (mut sorted, mut heights) = ([NONE; N], [NONE; N]);
    let order = &Order::new(net, &mut sorted, &mut heights, &mut [NONE; N]);
    let (mut bits, mut lasting) = ([Bit::UNTRACKED; N], [0; N]);
    let layout = &Layout::new(net, &mut bits, &mut lasting);
    let mut sets = [[0; POOL]; N];
    let mut reached = [false; N];
    let held = &Held::new(net, order, layout, sets.as_flattened_mut(), &mut reached, &mut [false; N]);
    check!(nodes::every_node_is_reachable::<N>(net, held.reached));

    let (mut doubted, mut doubt) = ([false; N], None);
    if layout.width > 0 {
        range!(id, net.wiring.nodes.len(), {
            if held.reached[id]
                && let Some(found) = held.doubt(net, id, None)
            {
                (doubted[id], doubt) = (true, Some(found));
            }
        });
    }
    let known = &Known { net, order, held, doubted: &doubted, doubt };
    check!(steps::no_sure_conflict::<N>(known));
    check!(steps::send_targets_do_not_conflict(net));
    check!(steps::every_step_is_sound::<N>(known));
    if order.has_loop { nodes::every_cycle_can_end::<N>(net, held.reached) } else { None }
}
