//! A graph as a node of another, at compile time: what it reads, writes and starts there, and whether the types agree.

use super::names::{compare, find, suggest};
use super::{Bound, Names, Spec, Takes, payload};
use crate::channel::Codec;
use crate::graph::Graph;
use crate::task::Code;
use crate::wiring::{Body, ChannelId, Message, Parent, Picks, Presence, Read, Wiring, Write};

type Map = [(&'static str, ChannelId)];

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a graph",
    note = "after a `:`, name a type that `graph!` made"
)]
pub trait Mountable {
    type State: Spec;
}

impl<G: Spec> Mountable for Graph<G> {
    type State = G;
}

#[diagnostic::do_not_recommend]
impl<G: Spec, N> Takes<G::Input, N> for Graph<G> {}

/// Implemented by a child's state for each input and output, at its position, with its type.
#[diagnostic::on_unimplemented(
    message = "channel `{C}` holds `{T}` here, but another type in the subgraph with state `{Self}`",
    label = "this subgraph shares the channel",
    note = "give both the same type, or map the child's channel to another: `child: Child(its_name = other)`"
)]
pub trait Port<const AT: usize, T, C> {}

/// The position of a channel that the child does not share.
const NOWHERE: usize = usize::MAX;

#[diagnostic::do_not_recommend]
impl<S, T, C> Port<NOWHERE, T, C> for S {}

pub const fn shares<S: Port<AT, T, C>, const AT: usize, T, C>() {}

/// A function, or a graph's functions, whose parent commands and context fit the graph `P`.
pub trait Under<P> {}

impl<P> Under<P> for () {}
impl<P, A: Under<P>, B: Under<P>> Under<P> for (A, B) {}

pub const fn under<S: Under<P>, P>() {}

const fn port_named(child: &Wiring<'_>, name: &str) -> usize {
    let mut at = 0;
    while at < child.channels.len() {
        let channel = &child.channels[at];
        if compare(channel.name, name) == 0 && !matches!((channel.input, channel.output), (Presence::No, Presence::No))
        {
            return at;
        }
        at += 1;
    }
    NOWHERE
}

const fn mapped(map: &Map, name: &str) -> Option<ChannelId> {
    let mut at = 0;
    while at < map.len() {
        if compare(map[at].0, name) == 0 {
            return Some(map[at].1);
        }
        at += 1;
    }
    None
}

/// The child's channel that the parent's `name` is shared with for having the same name.
pub const fn port(child: &Wiring<'_>, map: &Map, name: &str) -> usize {
    if mapped(map, name).is_some() { NOWHERE } else { port_named(child, name) }
}

/// The child's channel that a mapping names.
#[track_caller]
pub const fn mapped_port(child: &Wiring<'static>, name: &str) -> usize {
    let found = port_named(child, name);
    if found == NOWHERE {
        let (mut ports, mut count, mut at) = ([("", 0); 64], 0, 0);
        while at < child.channels.len() && count < ports.len() {
            if port_named(child, child.channels[at].name) == at {
                ports[count].0 = child.channels[at].name;
                count += 1;
            }
            at += 1;
        }
        let message = Message::new().text("graph ").name(child.name).text(" has no input or output ").name(name);
        suggest(message, name, ports.split_at(count).0).raise();
    }
    found
}

/// The parent command of each of a graph's functions, by a running number.
const fn command(child: &Wiring<'static>, number: usize) -> Option<Parent<'static>> {
    match (&child.nodes[number / 2], number % 2) {
        (node, 0) => node.body.parent,
        (node, _) => match node.handler {
            Some(handler) => handler.parent,
            None => None,
        },
    }
}

/// The longest that a list of a [`Mounted`] can be.
pub const fn mount_room(child: &Wiring<'static>) -> usize {
    let (mut room, mut number) = (child.channels.len(), 0);
    while number < 2 * child.nodes.len() {
        if let Some(parent) = command(child, number) {
            room += parent.goto.len() + parent.send.len() + parent.write.len();
        }
        number += 1;
    }
    room
}

struct List<T, const ROOM: usize>([T; ROOM], usize);

impl<T: Copy, const ROOM: usize> List<T, ROOM> {
    const fn push(&mut self, item: T) {
        self.0[self.1] = item;
        self.1 += 1;
    }

    const fn items(&self) -> &[T] {
        self.0.split_at(self.1).0
    }
}

impl<const ROOM: usize> List<usize, ROOM> {
    /// Adds those of `names` that exist and are new. The verifier reports the unknown ones.
    const fn add_all(&mut self, names: &[&str], known: &[(&str, usize)]) {
        let mut at = 0;
        while at < names.len() {
            if let Some(id) = find(known, names[at]) {
                self.add(id);
            }
            at += 1;
        }
    }

    const fn add(&mut self, id: usize) -> usize {
        let mut at = 0;
        while at < self.1 && self.0[at] != id {
            at += 1;
        }
        if at == self.1 {
            self.push(id);
        }
        at
    }
}

/// The lists of a subgraph's [`Body`].
pub struct Mounted<const ROOM: usize> {
    reads: List<Read, ROOM>,
    writes: List<Write, ROOM>,
    goto: List<usize, ROOM>,
    send: List<usize, ROOM>,
}

impl<const ROOM: usize> Mounted<ROOM> {
    pub const fn new(child: &Wiring<'static>, map: &Map, names: &Names) -> Self {
        let (mut goto, mut send, mut written) = (List([0; ROOM], 0), List([0; ROOM], 0), List([0; ROOM], 0));
        let (mut may_leave, mut number) = (false, 0);
        while number < 2 * child.nodes.len() {
            if let Some(parent) = command(child, number) {
                may_leave = true;
                goto.add_all(parent.goto, names.nodes);
                send.add_all(parent.send, names.nodes);
                written.add_all(parent.write, names.channels);
            }
            number += 1;
        }
        let mut reads = List([Read { channel: 0, required: false }; ROOM], 0);
        let mut writes = List([Write { channel: 0, always: false }; ROOM], 0);
        let mut at = 0;
        while at < child.channels.len() {
            let inner = &child.channels[at];
            let shared = match mapped(map, inner.name) {
                None => find(names.channels, inner.name),
                mapped => mapped,
            };
            if let Some(channel) = shared {
                if !matches!(inner.input, Presence::No) {
                    reads.push(Read { channel, required: matches!(inner.input, Presence::Required) });
                }
                if !matches!(inner.output, Presence::No) {
                    writes.0[written.add(channel)].always = !may_leave && matches!(inner.output, Presence::Required);
                }
            }
            at += 1;
        }
        while writes.1 < written.1 {
            writes.0[writes.1].channel = written.0[writes.1];
            writes.1 += 1;
        }
        Mounted { reads, writes, goto, send }
    }

    pub const fn bind<G: Spec>(&'static self, subscribe: &'static [ChannelId]) -> Bound {
        let body = Body {
            name: G::WIRING.name,
            subscribe,
            reads: self.reads.items(),
            writes: self.writes.items(),
            goto: self.goto.items(),
            send: self.send.items(),
            picks: Picks::Any,
            is_async: G::IS_ASYNC,
            ..Body::EMPTY
        };
        Bound { body, code: Code::Graph(G::program), payload: payload(&const { Codec::stored::<G::Input>() }) }
    }
}
