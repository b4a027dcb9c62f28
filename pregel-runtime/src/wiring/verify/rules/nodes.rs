//! Rules about how nodes are started, and whether a run can get to them and away again.

use super::{about, label};
use crate::wiring::verify::NONE;
use crate::wiring::verify::explore::HalfMet;
use crate::wiring::verify::finding::{Finding, HELP, Rule, Site, allows};
use crate::wiring::verify::net::{Net, Role};
use crate::wiring::verify::survey::{Survey, Trigger};
use crate::wiring::{Body, Hazard, Message, NodeId, START, Wiring};

/// Only a Send starts a node that takes a payload.
pub(crate) const fn payloads_are_sent(wiring: &Wiring<'_>, survey: &Survey<'_>) -> Option<Finding> {
    each!(id, node, wiring.nodes, {
        let (true, Some(trigger)) = (node.body.takes_payload, survey.nodes[id].trigger) else { continue };
        let message = about(node.name).text(" takes a `#[payload]`, so only a Send can start it, but ");
        let message = match trigger {
            Trigger::Edge(from) => message.text("an edge from ").name(label(wiring, from)).text(" leads to it"),
            Trigger::Goto(from) => message.text("a goto after ").name(label(wiring, from)).text(" leads to it"),
            Trigger::Subscription(channel) => message.text("it subscribes to ").name(wiring.channels[channel].name),
        };
        let message = message.text(HELP).text("start it with `each(").text(node.name).text(" in list)` or `send = \"");
        let message = message.text(node.name).text(": Type\"` instead, or have it read a channel");
        return Finding::new(Rule::MissingPayload, Site::Node(id), message);
    });
    None
}

/// Something runs first: an edge leaves `START`, or a node subscribes to an input.
pub(crate) const fn there_is_an_entry(net: &Net<'_>) -> Option<Finding> {
    let wiring = net.wiring;
    if net.vertices[START].outs > 0 || (wiring.nodes.len() == 1 && wiring.nodes[START].ends) {
        return None;
    }
    let message = about(wiring.name).text(" has no entry: ");
    let message = if wiring.has_edges {
        message.text("no edge leads from `START` to a node").text(HELP).text("add `START -> node;` to `edges`")
    } else {
        let message = message.text("no node subscribes to an input").text(HELP);
        message.text("mark a channel that a node subscribes to `#[input]`, or add `edges { START -> node; }`")
    };
    Finding::new(Rule::NoEntry, Site::Graph, message)
}

/// Hazard: a run can reach every node. What follows a node that is allowed to be unreachable counts as reached.
pub(crate) const fn every_node_is_reachable<const N: usize>(net: &Net<'_>, reached: &[bool]) -> Option<Finding> {
    let wiring = net.wiring;
    let mut all = true;
    range!(id, wiring.nodes.len(), {
        all &= reached[id];
    });
    if all {
        return None;
    }
    let (mut arrivals, mut stack, mut depth) = ([0; N], [START; N], 0);
    each!(id, node, wiring.nodes, {
        if id == START || allows(node.allow, Hazard::Unreachable) {
            (arrivals[id], stack[depth], depth) = (1, id, depth + 1);
        }
    });
    while depth > 0 {
        depth -= 1;
        outgoing!(link, net, stack[depth], {
            arrivals[link.to] += 1;
            if arrivals[link.to] == arrivals_needed(net, link.to) {
                (stack[depth], depth) = (link.to, depth + 1);
            }
        });
    }
    // The nodes after an unreachable one are unreachable too, so look for one that nothing leads to.
    let mut culprit = NONE;
    range!(id, wiring.nodes.len(), {
        if arrivals[id] == 0 && (culprit == NONE || (is_started(net, culprit) && !is_started(net, id))) {
            culprit = id;
        }
    });
    if culprit == NONE {
        return None;
    }
    let node = &wiring.nodes[culprit];
    let message = Message::new().text("no run can reach ").name(node.name).text(": ");
    let message = if let Some(Trigger::Subscription(channel)) = net.survey.nodes[culprit].trigger {
        let message = message.text("it subscribes to ").name(wiring.channels[channel].name);
        message.text(", which is not an input and which no node that runs writes").text(HELP).text("write the channel")
    } else if is_started(net, culprit) {
        message
            .text("what leads to it can only come after it")
            .text(HELP)
            .text("add an edge to it from outside its loop")
    } else if node.body.takes_payload {
        message.text("nothing sends to it").text(HELP).text("add `each(").text(node.name).text(" in list)` or a `send`")
    } else {
        message.text("nothing leads to it").text(HELP).text("add an edge, a goto or a subscription")
    };
    Finding::on_node(Hazard::Unreachable, culprit, node, message.text(", or remove the node"))
}

const fn arrivals_needed(net: &Net<'_>, vertex: usize) -> usize {
    if let Role::Join = net.vertices[vertex].role { net.vertices[vertex].ins } else { 1 }
}

const fn is_started(net: &Net<'_>, id: NodeId) -> bool {
    net.survey.nodes[id].trigger.is_some() || net.survey.nodes[id].sender != NONE
}

/// Hazard: a node with a goto has no edges, because a goto does not replace them.
pub(crate) const fn gotos_stand_alone(wiring: &Wiring<'_>) -> Option<Finding> {
    each!(id, node, wiring.nodes, {
        if (matches!(node.body.goto, []) && !node.body.may_end) || allows(node.allow, Hazard::GotoAndEdges) {
            continue;
        }
        // An arrival at a join does not count: no goto can stand in for it.
        if let [next, ..] = node.edges {
            let next = wiring.nodes[*next].name;
            let (goto, list) = match node.subgraph {
                Some(_) => {
                    (" has both a parent command that goes to a node and", " to a `parent(goto = ..)` of its last node")
                }
                None => (" has both a goto and", " to the `goto`"),
            };
            let message = about(node.name).text(goto).text(" an edge to ").name(next).text(", so ").name(next);
            let message = message.text(" runs wherever the goto leads").text(HELP).text("remove the edge and add ");
            return Finding::on_node(Hazard::GotoAndEdges, id, node, message.name(next).text(list));
        }
    });
    None
}

/// Hazard: every cycle has a way out: a choice that leaves it, a write that may be skipped, or a parent command.
pub(crate) const fn every_cycle_can_end<const N: usize>(net: &Net<'_>, reached: &[bool]) -> Option<Finding> {
    // A vertex is let go once its token can die out: for a choice along one link, for a fork along all the sure ones.
    let (mut pending, mut stack, mut depth) = ([0; N], [START; N], 0);
    range!(vertex, net.vertices.len(), {
        pending[vertex] = links_to_end(net, vertex);
        if pending[vertex] == 0 {
            (stack[depth], depth) = (vertex, depth + 1);
        }
    });
    while depth > 0 {
        depth -= 1;
        incoming!(link, net, stack[depth], {
            if !link.optional && pending[link.from] > 0 && !is_mere_failure(net, link.from, link.to) {
                pending[link.from] -= 1;
                if pending[link.from] == 0 {
                    (stack[depth], depth) = (link.from, depth + 1);
                }
            }
        });
    }
    range!(id, net.wiring.nodes.len(), {
        if reached[id] && pending[id] > 0 {
            return report_cycle(net, &pending, &mut [false; N], id);
        }
    });
    None
}

const fn links_to_end(net: &Net<'_>, at: usize) -> usize {
    let vertex = &net.vertices[at];
    let ends = match vertex.role {
        Role::Task => allows(net.wiring.nodes[at].allow, Hazard::EndlessCycle),
        // A join that may stay half met is a way out.
        Role::Join => vertex.subject != NONE && HalfMet::is_allowed(&net.wiring.nodes[vertex.subject]),
        _ => false,
    };
    if ends || vertex.may_stop || vertex.may_exit {
        return 0;
    }
    let mut sure = 0;
    outgoing!(link, net, at, {
        sure += !link.optional as usize;
    });
    if vertex.chooses && sure > 0 { 1 } else { sure }
}

/// Whether the link is to a handler that goes nowhere. To count that as a way out would let one `#[on_error]` on the
/// graph hide every endless cycle.
const fn is_mere_failure(net: &Net<'_>, from: usize, to: usize) -> bool {
    let task = &net.vertices[from];
    if !task.chooses || !matches!(task.role, Role::Task) || net.links[task.first_out].to == to {
        return false;
    }
    matches!(net.wiring.nodes[from].handler, Some(Body { goto: [], may_end: false, parent: None, .. }))
}

/// Follows vertices that cannot end from `from` until one repeats, and shows that cycle.
const fn report_cycle(net: &Net<'_>, pending: &[usize], passed: &mut [bool], from: usize) -> Option<Finding> {
    let mut at = from;
    while !passed[at] || !matches!(net.vertices[at].role, Role::Task) {
        passed[at] = true;
        at = next_in_cycle(net, pending, at);
    }
    let (first, node) = (at, &net.wiring.nodes[at]);
    let mut path = Message::new().text("this cycle has no way out: ").name(node.name);
    let mut shown = 0;
    loop {
        at = next_in_cycle(net, pending, at);
        if let Role::Task = net.vertices[at].role {
            shown += 1;
            if shown <= LONGEST_PATH || at == first {
                path = path.text(" -> ").name(net.wiring.nodes[at].name);
            } else if shown == LONGEST_PATH + 1 {
                path = path.text(" -> ...");
            }
        }
        if at == first {
            break;
        }
    }
    let fix = if net.wiring.has_edges {
        "replace one of its edges with a router or goto that can leave it, such as by choosing `END`"
    } else {
        "have one of its nodes return an `Option`, and `None` when the work is done"
    };
    Finding::on_node(Hazard::EndlessCycle, first, node, path.text(HELP).text(fix))
}

const LONGEST_PATH: usize = 8;

const fn next_in_cycle(net: &Net<'_>, pending: &[usize], at: usize) -> usize {
    outgoing!(link, net, at, {
        if !link.optional && pending[link.to] > 0 {
            return link.to;
        }
    });
    unreachable!()
}
