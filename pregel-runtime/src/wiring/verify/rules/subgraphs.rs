//! Rules about how a subgraph fits its parent.

use super::about;
use crate::wiring::spelling::{Suggestion, same};
use crate::wiring::verify::NONE;
use crate::wiring::verify::finding::{Finding, HELP, Rule, Site, allows};
use crate::wiring::verify::survey::Survey;
use crate::wiring::{ChannelId, Hazard, Memory, Message, Node, NodeId, Parent, Presence, Subgraph, Wiring};

/// Applies the rules of this module to every subgraph.
pub(crate) const fn subgraphs_fit(wiring: &Wiring<'_>, survey: &Survey<'_>) -> Option<Finding> {
    each!(id, node, wiring.nodes, {
        let Some(child) = &node.subgraph else { continue };
        let mount = Mount { wiring, id, node, child };
        if survey.nodes[id].trigger.is_some() {
            check!(required_inputs_are_supplied(&mount));
            check!(items_are_not_repeated(&mount));
        }
        check!(parent_commands_fit(&mount));
        check!(something_is_shared(&mount));
        if survey.nodes[id].sender != NONE {
            check!(one_memory_has_one_task(&mount));
        }
    });
    None
}

/// One subgraph in its parent.
struct Mount<'a> {
    wiring: &'a Wiring<'a>,
    id: NodeId,
    node: &'a Node<'a>,
    child: &'a Subgraph<'a>,
}

impl Mount<'_> {
    const fn subject(&self) -> Message {
        Message::new().text("the subgraph ").name(self.node.name)
    }

    /// The parent's channel for the child's input or output `name`, or [`NONE`].
    const fn shared(&self, name: &str) -> ChannelId {
        each!(pair, self.child.map, {
            if same(pair.0, name) {
                return pair.1;
            }
        });
        // The node's reads and writes list all that is shared, and are far fewer than the parent's channels.
        each!(read, self.node.body.reads, {
            if same(self.wiring.channels[read.channel].name, name) {
                return read.channel;
            }
        });
        each!(write, self.node.body.writes, {
            if same(self.wiring.channels[write.channel].name, name) {
                return write.channel;
            }
        });
        NONE
    }
}

/// Unless only Sends start it, the parent has a channel for each required input of a subgraph.
const fn required_inputs_are_supplied(mount: &Mount<'_>) -> Option<Finding> {
    each!(channel, mount.child.wiring.channels, {
        if matches!(channel.input, Presence::Required) && mount.shared(channel.name) == NONE {
            let message = mount.subject().text(" needs the input ").name(channel.name).text(", but ");
            let message = message.name(mount.wiring.name).text(" has no channel of that name").text(HELP);
            let message = message.text("declare one, or name another for it: `").text(mount.node.name).text(": ");
            let message = message.text(mount.child.wiring.name).text("(").text(channel.name).text(" = channel)`");
            return Finding::new(Rule::SubgraphInput, Site::Node(mount.id), message);
        }
    });
    None
}

/// A subgraph that takes and hands back a channel to which its parent adds must add to it too. Otherwise it cannot
/// tell what is new, and hands back what it was given.
const fn items_are_not_repeated(mount: &Mount<'_>) -> Option<Finding> {
    each!(channel, mount.child.wiring.channels, {
        if matches!(channel.input, Presence::No) || matches!(channel.output, Presence::No) {
            continue;
        }
        let shared = mount.shared(channel.name);
        if shared == NONE || channel.kind.accumulates() || channel.kind.lasts_one_step() {
            continue;
        }
        let outer = &mount.wiring.channels[shared];
        if outer.kind.accumulates() {
            let message = mount.subject().text(" would hand the whole of ").name(outer.name).text(" back to ");
            let message = message.name(mount.wiring.name).text(", which would add it to what is already there");
            let message =
                message.text(HELP).text("give ").name(channel.name).text(" the same `#[reduce]` or `#[topic]` in ");
            let message = message.name(mount.child.wiring.name).text(", which then hands back only what it adds");
            return Finding::new(Rule::RepeatedItems, Site::Node(mount.id), message);
        }
    });
    None
}

/// A parent command names nodes and channels that the parent has, and sends a payload to just the nodes that take one.
const fn parent_commands_fit(mount: &Mount<'_>) -> Option<Finding> {
    each!(node, mount.child.wiring.nodes, {
        bodies!(body, node, {
            if let Some(command) = &body.parent
                && let Some(misfit) = misfit(mount.wiring, command)
            {
                let message = about(body.name).text(" in the subgraph ").name(mount.node.name).text(misfit.as_str());
                return Finding::new(Rule::ParentCommand, Site::Node(mount.id), message);
            }
        });
    });
    None
}

/// The rest of the message about the first name of `command` that does not fit `parent`.
const fn misfit(parent: &Wiring<'_>, command: &Parent<'_>) -> Option<Message> {
    each!(name, command.goto, {
        let asks = Message::new().text(" asks its parent to go to ").name(name);
        match node_named(parent, name) {
            None => return Some(unknown_node(asks, parent, name)),
            Some(target) if target.body.takes_payload => {
                let asks = asks.text(", which takes a `#[payload]`").text(HELP);
                return Some(asks.text("use `parent(send = \"").text(name).text(": Type\")`"));
            }
            Some(_) => {}
        }
    });
    each!(name, command.send, {
        let asks = Message::new().text(" asks its parent to send to ").name(name);
        match node_named(parent, name) {
            None => return Some(unknown_node(asks, parent, name)),
            Some(target) if !target.body.takes_payload && target.subgraph.is_none() => {
                let asks = asks.text(", which takes no `#[payload]`").text(HELP);
                return Some(asks.text("use `parent(goto = \"").text(name).text("\")`"));
            }
            Some(_) => {}
        }
    });
    each!(name, command.write, {
        let mut known = false;
        each!(channel, parent.channels, {
            known |= same(channel.name, name);
        });
        if !known {
            let mut suggestion = Suggestion::new(name);
            each!(channel, parent.channels, {
                suggestion.offer(channel.name);
            });
            let asks = Message::new().text(" asks its parent to write ").name(name);
            return Some(suggestion.end(asks.text(", but ").name(parent.name).text(" has no such channel")));
        }
    });
    None
}

const fn unknown_node(asks: Message, parent: &Wiring<'_>, name: &str) -> Message {
    let mut suggestion = Suggestion::new(name);
    each!(node, parent.nodes.split_at(1).1, {
        suggestion.offer(node.name);
    });
    suggestion.end(asks.text(", but ").name(parent.name).text(" has no such node"))
}

const fn node_named<'w>(wiring: &Wiring<'w>, name: &str) -> Option<&'w Node<'w>> {
    each!(node, wiring.nodes, {
        if same(node.name, name) {
            return Some(node);
        }
    });
    None
}

/// Hazard: a subgraph shares a channel with its parent.
const fn something_is_shared(mount: &Mount<'_>) -> Option<Finding> {
    let (node, body) = (mount.node, &mount.node.body);
    if !body.reads.is_empty() || !body.writes.is_empty() || allows(node.allow, Hazard::SharesNothing) {
        return None;
    }
    let message = mount.subject().text(" shares no channel with ").name(mount.wiring.name).text(HELP);
    let message = message.text("give an input or output of ").name(mount.child.wiring.name);
    let message = message.text(" the name of a channel here, or map it: `").text(node.name).text(": ");
    let message = message.text(mount.child.wiring.name).text("(inner = outer)`");
    Finding::on_node(Hazard::SharesNothing, mount.id, node, message)
}

/// Hazard: a subgraph with one memory for the whole thread is not a Send target, whose tasks would all write it.
const fn one_memory_has_one_task(mount: &Mount<'_>) -> Option<Finding> {
    if !matches!(mount.child.memory, Memory::PerThread) || allows(mount.node.allow, Hazard::WriteConflict) {
        return None;
    }
    let message = mount.subject().text(" has one memory per thread, but as a Send target it can have several tasks");
    let message =
        message.text(" that write it").text(HELP).text("remove `#[memory(per_thread)]`, or start it by an edge");
    Finding::on_node(Hazard::WriteConflict, mount.id, mount.node, message)
}
