//! What passes between a graph and a subgraph in it.

use super::Program;
use crate::channel::Channels;
use crate::engine::{Ask, Effect, Effects, Engine, Layout};
use crate::error::Error;
use crate::wiring::{ChannelId, Memory, Presence, Subgraph};

pub(crate) struct Mount {
    pub(crate) child: &'static Program,
    pub(crate) memory: Memory,
    inputs: Vec<Link>,
    outputs: Vec<Link>,
    /// Whether some output hands back additions, so that the child must keep them.
    pub(crate) keeps_additions: bool,
}

struct Link {
    parent: ChannelId,
    child: ChannelId,
    passing: Passing,
    /// Whether the child takes the parent's value in, or remembers its own, and hands the same channel back.
    round_trip: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Passing {
    /// The whole value, as an ordinary write.
    Write,
    /// The whole value, past the reducer.
    Overwrite,
    /// Only the child's own writes.
    Additions,
}

impl Mount {
    pub(super) fn new(parent: &Layout, program: &'static Program, subgraph: &Subgraph<'static>) -> Self {
        let (child, remembers) = (&program.layout, subgraph.memory == Memory::PerThread);
        let takes_values =
            |layout: &Layout, id: ChannelId| layout.channels[id].write.is_for_same_type(layout.channels[id].value);
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for (inner, declared) in child.wiring.channels.iter().enumerate() {
            let Some(outer) = subgraph.shared(parent.wiring, inner) else { continue };
            let (is_input, is_output) = (declared.input != Presence::No, declared.output != Presence::No);
            let (folds_inside, outer_kind) = (declared.kind.accumulates(), parent.wiring.channels[outer].kind);
            let link = |passing| Link { parent: outer, child: inner, passing, round_trip: is_input || remembers };
            if is_input {
                // A write would fold the parent's value into what the child already has of it.
                let repeats = folds_inside && (declared.has_default || remembers && is_output);
                inputs.push(link(if repeats || !takes_values(child, inner) {
                    Passing::Overwrite
                } else {
                    Passing::Write
                }));
            }
            if is_output {
                let folds_outside =
                    matches!(outer_kind, crate::wiring::Kind::Reducer | crate::wiring::Kind::Topic { .. });
                let same_writes = child.channels[inner].write.is_for_same_type(parent.channels[outer].write);
                outputs.push(link(match folds_inside && folds_outside {
                    true if same_writes => Passing::Additions,
                    true if is_input => Passing::Overwrite,
                    _ if takes_values(parent, outer) => Passing::Write,
                    _ => Passing::Overwrite,
                }));
            }
        }
        let keeps_additions = outputs.iter().any(|link| link.passing == Passing::Additions);
        Mount { child: program, memory: subgraph.memory, inputs, outputs, keeps_additions }
    }

    /// The child's input, from the parent's channels.
    pub(crate) fn pass_in(&self, parent: &dyn Channels, out: &mut Effects) {
        for link in &self.inputs {
            let Some(shared) = parent.cell(link.parent).peek() else { continue };
            let (codec, overwrite) = (self.child.layout.channels[link.child].value, link.passing == Passing::Overwrite);
            let mut value = if overwrite { codec.empty() } else { out.spare_writes.empty(link.child, codec) };
            codec.clone_into(shared, &mut *value);
            out.list.push(Effect::Write { channel: link.child, overwrite, value });
        }
    }

    /// The parent's writes, from a child that has finished. The verifier counts on the required outputs.
    pub(crate) fn pass_out(&self, parent: &Layout, child: &mut Engine, out: &mut Effects) -> Result<(), Box<Error>> {
        for link in &self.outputs {
            let (channel, ops) = (link.parent, &child.layout.channels[link.child]);
            if link.passing != Passing::Additions {
                let (graph, declared) = (child.layout.wiring.name, &child.layout.wiring.channels[link.child]);
                if declared.output == Presence::Required && !child.holds(link.child) {
                    return Err(Box::new(Error::EmptyOutput { graph, channel: declared.name }));
                }
                let is_write = link.passing == Passing::Write;
                let mut value = if is_write { out.spare_writes.empty(channel, ops.value) } else { ops.value.empty() };
                value.take_from(child.layout.own(&mut child.state).cell_mut(link.child));
                if value.peek().is_some() {
                    out.list.push(Effect::Write { channel, overwrite: link.passing == Passing::Overwrite, value });
                }
                continue;
            }
            // A topic that took only empty writes is still empty, and has nothing to hand back.
            if !child.holds(link.child) {
                continue;
            }
            let before = out.list.len();
            for effect in child.added.iter_mut().flatten() {
                if matches!(effect, Effect::Write { channel, .. } if *channel == link.child)
                    && let Effect::Write { overwrite, value, .. } = effect.take()
                {
                    // A child that never saw the parent's value overwrote only its own additions.
                    let own_only = !link.round_trip && parent.channels[channel].write.is_for_same_type(ops.value);
                    out.list.push(Effect::Write { channel, overwrite: overwrite && !own_only, value });
                }
            }
            if let Some(nothing) = ops.nothing.filter(|_| out.list.len() == before) {
                let mut value = ops.write.empty();
                nothing(&mut *value);
                out.list.push(Effect::Write { channel, overwrite: false, value });
            }
        }
        Ok(())
    }

    /// The parent's effects, from a child's parent command. `graph!` has checked the names and types.
    pub(crate) fn pass_command(parent: &Layout, asks: Vec<Ask>, out: &mut Effects) {
        out.list.extend(asks.into_iter().filter_map(|ask| match ask {
            Ask::Nothing => None,
            Ask::Write(name, value) => {
                Some(Effect::Write { channel: parent.channel_named(name)?, overwrite: false, value })
            }
            Ask::Goto(name) => parent.node_named(name).map(Effect::Goto),
            Ask::Send(name, payload) => Some(Effect::Send { node: parent.node_named(name)?, payload }),
        }));
    }
}
