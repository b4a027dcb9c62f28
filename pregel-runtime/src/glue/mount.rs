//! A graph as a node of another, at compile time: what it reads, writes and starts there, and whether the types agree.

use std::marker::PhantomData;

use super::names::{Known, find};
use super::{Bound, Gate, Inner, Names, Spec, Takes, TakesEach, payload};
use crate::channel::Codec;
use crate::graph::Graph;
use crate::task::{AnyContext, Code, Lend};
use crate::wiring::control::{bodies, each};
use crate::wiring::spelling::{Suggestion, same};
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

/// Implemented by an input struct whose only required field is a `T`.
pub trait Sole<T> {
    fn of(value: T) -> Self;
}

#[diagnostic::do_not_recommend]
impl<G: Spec<Input: Sole<P>>, P, C> TakesEach<P, C, Inner> for Graph<G> {
    type Payload = G::Input;

    fn payload(item: P) -> G::Input {
        Sole::of(item)
    }
}

/// Implemented by a child's state for each input and output, with its key and its type.
pub trait Port<K, T> {}

/// Asks whether the state `S` has the port `K`: the inherent method, where it applies, hides that of [`NoPort`].
pub struct Ports<S, K, T>(PhantomData<(S, K, T)>);

impl<S, K, T> Ports<S, K, T> {
    pub const ASK: Self = Ports(PhantomData);
}

impl<S: Port<K, Theirs>, K, Theirs> Ports<S, K, Theirs> {
    pub fn share<Ours: Shared<Theirs, C>, C>(self) {}
}

pub trait NoPort: Sized {
    fn share<Ours, C>(self) {}
}

impl<S, K> NoPort for Ports<S, K, ()> {}

#[diagnostic::on_unimplemented(
    message = "channel `{C}` holds `{Self}` here, but `{Theirs}` in the subgraph",
    label = "this subgraph shares the channel",
    note = "give both the same type, or map the child's channel to another: `child: Child(its_name = other)`"
)]
pub trait Shared<Theirs, C> {}

#[diagnostic::do_not_recommend]
impl<T, C> Shared<T, C> for T {}

#[diagnostic::on_unimplemented(
    message = "`{N}` gives its parent a `{Self}` for channel `{C}`, but a write to it is a `{W}`",
    label = "a parent command of this subgraph does not fit",
    note = "correct the type in `parent(write = ..)`"
)]
pub trait WritesUp<W, C, N> {}

#[diagnostic::do_not_recommend]
impl<W, C, N> WritesUp<W, C, N> for W {}

/// A function, or a graph's functions, whose parent commands and context fit the graph `P`.
pub trait Under<P> {}

impl<P> Under<P> for () {}
impl<P, A: Under<P>, B: Under<P>> Under<P> for (A, B) {}

/// A graph with a context, whose parent commands fit the graph `P`.
#[diagnostic::on_unimplemented(message = "the subgraph with state `{Self}` declares no `context` to be given")]
pub trait Borrower<P> {}

/// The graph `S`, where `#[context(..)]` gives it its context.
pub struct Lent<S>(S);

impl<S: Borrower<P>, P> Under<P> for Lent<S> {}

/// The context of the child `G`, from its parent's, which is a `P`.
pub fn lend<G: super::Context<C>, P: 'static, C: Clone + Send + Sync + 'static>(
    parent: &AnyContext,
    field: fn(&P) -> &C,
) -> AnyContext {
    // Only an untyped handle can lack the `P`. The child's nodes then say that their context is missing.
    parent.downcast_ref().map_or_else(|| parent.clone(), |parent| std::sync::Arc::new(field(parent).clone()))
}

/// [`Under`], behind a [`Gate`].
pub trait Fits<P, Open> {
    fn check() {}
}

impl<S: Under<P>, P> Fits<P, Gate<true>> for S {}

const fn mapped(map: &Map, name: &str) -> Option<ChannelId> {
    let mut at = 0;
    while at < map.len() {
        if same(map[at].0, name) {
            return Some(map[at].1);
        }
        at += 1;
    }
    None
}

/// Fails at the caller if `name` is no input or output of the child.
#[track_caller]
pub const fn has_port(child: &Wiring<'static>, name: &str) -> bool {
    let mut suggestion = Suggestion::new(name);
    each!(channel, child.channels, {
        if !matches!((channel.input, channel.output), (Presence::No, Presence::No)) {
            if same(channel.name, name) {
                return true;
            }
            suggestion.offer(channel.name);
        }
    });
    suggestion.end(Message::new().text("graph ").name(child.name).text(" has no input or output ").name(name)).raise()
}

/// Whether one run of the graph may ask its parent for more than one thing: by a list, or by two tasks in one step.
const fn may_ask_for_several(child: &Wiring<'static>) -> bool {
    let (mut askers, mut forks) = (0, !child.joins.is_empty());
    each!(node, child.nodes, {
        let mut ways = node.edges.len() + node.each.len();
        bodies!(body, node, {
            let is_list = matches!(body.picks, Picks::Any);
            if body.parent.is_some() && (is_list || node.body.takes_payload) {
                return true;
            }
            askers += body.parent.is_some() as usize;
            if !body.goto.is_empty() || !body.send.is_empty() {
                ways += 1 + is_list as usize;
            }
        });
        forks |= ways > 1 || !node.body.subscribe.is_empty();
    });
    askers > 1 && forks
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
    const fn add_all(&mut self, names: &[&str], known: &[Known]) {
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

    pub const fn bind<G: Spec>(&'static self, subscribe: &'static [ChannelId], lend: Option<Lend>) -> Bound {
        let body = Body {
            name: G::WIRING.name,
            subscribe,
            reads: self.reads.items(),
            writes: self.writes.items(),
            goto: self.goto.items(),
            send: self.send.items(),
            picks: if may_ask_for_several(G::WIRING) { Picks::Any } else { Picks::AtMostOne },
            is_async: G::IS_ASYNC,
            ..Body::EMPTY
        };
        Bound { body, code: Code::Graph(G::program, lend), payload: payload(&const { Codec::stored::<G::Input>() }) }
    }
}
