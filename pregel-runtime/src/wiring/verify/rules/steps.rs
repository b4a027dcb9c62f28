//! Rules about what can happen within one superstep, or be left over after the last.

use super::{about, label};
use crate::wiring::verify::NONE;
use crate::wiring::verify::explore::{Conflict, HalfMet, Known, Mode, Seen, Twice, explore};
use crate::wiring::verify::finding::{Finding, HELP, Rule, Site, allows};
use crate::wiring::verify::held::Doubt;
use crate::wiring::verify::net::{Net, Role};
use crate::wiring::{Body, Channel, ChannelId, Hazard, Kind, Message, NodeId, Presence, START};

const UNPROVEN: &str = "\nnote: the graph has too many combinations of choices to try them all, so this may not happen";
const ONE_WRITER: &str = ", which takes one write per step";
const USE_A_REDUCER: &str = "give it a reducer such as `#[reduce(append)]`";

/// No two tasks are sure to write one single-writer channel in one step.
pub(crate) const fn no_sure_conflict<const N: usize>(known: &Known<'_>) -> Option<Finding> {
    let net = known.net;
    if !net.forks || contested(net, true).is_none() {
        return None;
    }
    let Some(conflict) = explore::<N>(known, Mode::Certain).conflict else { return None };
    Finding::new(Rule::SureConflict, Site::Channel(conflict.channel), describe(net, conflict, " run in the same step"))
}

/// Hazard: a node with several tasks in one step writes no single-writer channel.
pub(crate) const fn send_targets_do_not_conflict(net: &Net<'_>) -> Option<Finding> {
    each!(id, node, net.wiring.nodes, {
        if !net.survey.nodes[id].many || allows(node.allow, Hazard::WriteConflict) {
            continue;
        }
        bodies!(body, node, {
            each!(write, body.writes, {
                let channel = &net.wiring.channels[write.channel];
                if channel.kind.is_single_writer() && !allows(channel.allow, Hazard::WriteConflict) {
                    let message = about(node.name).text(" runs once per Send, and each of its tasks writes ");
                    let message = message.name(channel.name).text(ONE_WRITER).text(HELP).text(USE_A_REDUCER);
                    return Finding::on_channel(Hazard::WriteConflict, write.channel, channel, message);
                }
            });
        });
    });
    None
}

/// Applies the four rules below, which depend on what runs beside what.
///
/// Each of three passes sees all that can happen, and less that cannot than the pass before. So the next is made only
/// while something is in doubt, and if it runs out of fuel the doubt stands.
pub(crate) const fn every_step_is_sound<const N: usize>(known: &Known<'_>) -> Option<Finding> {
    let net = known.net;
    let mut suspected = suspect(known);
    if !(suspected.any() || (net.forks && has_merge(net))) {
        return None;
    }
    let coarse = explore::<N>(known, Mode::Coarse);
    if coarse.complete {
        if !coarse.any() {
            return None;
        }
        suspected = coarse;
    }
    let exact = explore::<N>(known, Mode::Exact);
    let (seen, note) = if exact.complete || exact.any() { (exact, "") } else { (suspected, UNPROVEN) };
    // A second run comes first, because it can cause any of the others.
    check!(no_node_runs_twice(net, &seen, note));
    check!(no_join_is_left_half_met(net, &seen, note));
    check!(no_writes_conflict(net, &seen, note));
    no_read_comes_before_its_write(net, &seen, note)
}

/// What the shape of the net alone cannot rule out.
const fn suspect<'a>(known: &Known<'a>) -> Seen<'a> {
    let net = known.net;
    let mut seen = Seen { empty_read: known.doubt, ..Seen::NOTHING };
    if net.forks {
        seen.conflict = contested(net, false);
    }
    each!(join, net.wiring.joins, {
        if let [arrived, .., missing] = *join.sources
            && !HalfMet::is_allowed(&net.wiring.nodes[join.target])
        {
            seen.half_met = Some(HalfMet { target: join.target, arrived, missing });
        }
    });
    seen
}

/// A single-writer channel with two writers.
const fn contested(net: &Net<'_>, even_if_allowed: bool) -> Option<Conflict> {
    each!(id, channel, net.wiring.channels, {
        let uses = &net.survey.channels[id];
        if uses.second_writer != NONE
            && channel.kind.is_single_writer()
            && (even_if_allowed || !allows(channel.allow, Hazard::WriteConflict))
            && (even_if_allowed || !is_excused(net, id))
        {
            return Some(Conflict { channel: id, first: uses.writer, second: uses.second_writer });
        }
    });
    None
}

/// Whether all but one of the channel's writers allow a conflict.
const fn is_excused(net: &Net<'_>, channel: ChannelId) -> bool {
    let mut writers = 0;
    each!(node, net.wiring.nodes, {
        let mut writes = false;
        bodies!(body, node, {
            writes |= write_of(body, channel).is_some();
        });
        if writes && !allows(node.allow, Hazard::WriteConflict) {
            writers += 1;
            if writers == 2 {
                return false;
            }
        }
    });
    true
}

/// Whether two ways lead to some node that is not allowed to run twice.
const fn has_merge(net: &Net<'_>) -> bool {
    each!(id, node, net.wiring.nodes, {
        let merges = net.vertices[id].ins > 1 || !matches!(node.body.subscribe, []);
        if merges && !allows(node.allow, Hazard::RunsTwice) {
            return true;
        }
    });
    false
}

/// Hazard: one fan-out does not reach a node along paths of different length. Deferred nodes and Send targets are
/// exempt, and so are exclusive branches that merge and later rounds of a loop.
const fn no_node_runs_twice(net: &Net<'_>, seen: &Seen<'_>, note: &str) -> Option<Finding> {
    let Some(Twice { node: id, other, last }) = seen.twice else { return None };
    let (node, late) = (&net.wiring.nodes[id], &net.vertices[last]);
    // With two ways in, the other one is the short one.
    let mut early = NONE;
    if net.vertices[id].ins == 2 {
        incoming!(link, net, id, {
            if link.from != last {
                early = link.from;
            }
        });
    }
    let mut message =
        about(node.name).text(" can run twice, because one fan-out reaches it along paths of different length: ");
    message = if early == NONE {
        message.text("once beside ").name(label(net.wiring, other))
    } else {
        after(message.text("once"), net, early)
    };
    message = after(message.text(", and again"), net, last).text(note).text(HELP);
    message = if !node.body.subscribe.is_empty() {
        message.text("subscribe only to what is written last")
    } else if early != NONE
        && early != START
        && matches!((net.vertices[early].role, late.role), (Role::Task, Role::Task))
    {
        let message = message.text("replace the two edges with a join, `[").text(label(net.wiring, early)).text(", ");
        message.text(label(net.wiring, last)).text("] -> ").text(node.name).text("`")
    } else {
        message.text("wait for the last node of every path with a join, such as `[a, b] -> ").text(node.name).text("`")
    };
    Finding::on_node(Hazard::RunsTwice, id, node, message.text(", or mark the node `#[defer]`"))
}

const fn after(message: Message, net: &Net<'_>, vertex: usize) -> Message {
    let (message, vertex) = (message.text(" after "), &net.vertices[vertex]);
    match vertex.role {
        Role::Written => message.name(net.wiring.channels[vertex.subject].name).text(" is written"),
        Role::Join | Role::Barrier => message.text("its join is met"),
        _ => message.name(label(net.wiring, vertex.subject)),
    }
}

/// Hazard: no run ends with a join half met, unless its target may wait across runs.
const fn no_join_is_left_half_met(net: &Net<'_>, seen: &Seen<'_>, note: &str) -> Option<Finding> {
    let Some(HalfMet { target, arrived, missing }) = seen.half_met else { return None };
    let (wiring, node) = (net.wiring, &net.wiring.nodes[target]);
    let message =
        Message::new().text("the join into ").name(node.name).text(" can be left half met: a run can end after ");
    let mut message = message.name(label(wiring, arrived)).text(" has arrived and ").name(label(wiring, missing));
    message = message.text(" has not");
    if wiring.nodes[missing].handler.is_some() {
        message = message.text("\nnote: a node does not arrive when its `#[on_error]` handler runs");
    }
    let message = message.text(note).text(HELP).text("to run ").name(node.name).text(" after whichever of them run, ");
    let message = message.text("give each its own edge to it and mark it `#[defer]`");
    Finding::on_node(Hazard::HalfMetJoin, target, node, message)
}

/// Hazard: nodes that can share a step do not write one single-writer channel.
const fn no_writes_conflict(net: &Net<'_>, seen: &Seen<'_>, note: &str) -> Option<Finding> {
    let Some(conflict) = seen.conflict else { return None };
    let message = describe(net, conflict, " can run in the same step").text(note);
    Finding::on_channel(Hazard::WriteConflict, conflict.channel, &net.wiring.channels[conflict.channel], message)
}

const fn describe(net: &Net<'_>, conflict: Conflict, timing: &str) -> Message {
    let Conflict { channel, first, second } = conflict;
    let (first, second) = if first < second { (first, second) } else { (second, first) };
    let message = about(label(net.wiring, first)).text(" and ").name(label(net.wiring, second)).text(timing);
    let message = message.text(" and both write ").name(net.wiring.channels[channel].name).text(ONE_WRITER);
    message.text(HELP).text(USE_A_REDUCER).text(", give each node its own channel, or run one after the other")
}

/// A parameter that is not an `Option` reads a channel that holds a value whenever its function runs.
const fn no_read_comes_before_its_write(net: &Net<'_>, seen: &Seen<'_>, note: &str) -> Option<Finding> {
    let Some(Doubt { node: id, body, is_own, channel: read }) = seen.empty_read else { return None };
    let (node, channel) = (&net.wiring.nodes[id], &net.wiring.channels[read]);
    let is_subgraph = is_own && node.subgraph.is_some();
    let message = if is_subgraph {
        Message::new().text("the subgraph ").name(node.name).text(" needs ")
    } else if is_own {
        about(node.name).text(" reads ")
    } else {
        about(body.name).text(", which runs after ").name(label(net.wiring, id)).text(", reads ")
    };
    let message = why_empty(message.name(channel.name).text(", but it may be empty: "), net, id, read, channel);
    let message = message.text(note).text(HELP);
    let message = if is_subgraph {
        message.text("make it `#[input(optional)]` in the subgraph")
    } else {
        message.text("take it as an `Option`, such as `").text(channel.name).text(": Option<&T>`")
    };
    let message = match channel.kind {
        Kind::Topic { .. } => message.text(", or make it `#[reduce(append)]`, which starts as an empty list"),
        Kind::AnyValue | Kind::Ephemeral => message.text(", or make it a plain channel, which keeps its value"),
        _ => message.text(", give the channel a default, or write it on every path to ").name(label(net.wiring, id)),
    };
    Finding::new(Rule::ReadBeforeWrite, if id == START { Site::Channel(read) } else { Site::Node(id) }, message)
}

const fn why_empty(message: Message, net: &Net<'_>, reader: NodeId, id: ChannelId, channel: &Channel<'_>) -> Message {
    let uses = &net.survey.channels[id];
    if let Kind::Topic { .. } = channel.kind {
        return message.text("a topic is empty unless a write brought items");
    }
    if channel.kind.lasts_one_step() {
        return message.text("it keeps a value for one step, and the step before may not have written it");
    }
    if uses.writer == NONE || matches!(channel.input, Presence::Optional) {
        return message.text("it is an optional input");
    }
    let writer = if uses.writer == reader && uses.second_writer != NONE { uses.second_writer } else { uses.writer };
    let node = &net.wiring.nodes[writer];
    match write_of(&node.body, id) {
        Some(false) => message.name(node.name).text(" does not always write it"),
        _ if writer == reader => message.text("nothing writes it before ").name(node.name).text(" first runs"),
        _ => {
            let message = message.text("a run can get there before ").name(node.name).text(" has written it");
            if node.handler.is_some() { message.text(", or after it has failed and been handled") } else { message }
        }
    }
}

/// Whether `body` always writes `channel`, if it writes it at all.
const fn write_of(body: &Body<'_>, channel: ChannelId) -> Option<bool> {
    each!(write, body.writes, {
        if write.channel == channel {
            return Some(write.always);
        }
    });
    None
}
