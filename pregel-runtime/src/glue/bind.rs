//! The traits through which a function, written apart from any graph, meets one graph's channels and nodes.
//! `K` is the [`Key`] of a name. `C` and `N` are types named after a channel and a node, for the messages.

use std::any::Any;
use std::borrow::Borrow;

use serde::Serialize;

use crate::channel::{Channels, Codec, Data};
use crate::engine::Payload;
use crate::task::{Args, Code, Fault};
use crate::wiring::{Body, Picks, Read};

/// A name, by its hash.
pub enum Key<const HASH: u64> {}

/// Implemented, like the three below, by a private type of each graph.
pub trait Wired {
    type State: Channels;
}

#[diagnostic::on_unimplemented(message = "the graph has no channel of this name", label = "unknown channel")]
pub trait Channel<K> {
    type Value: 'static;
    type Write: 'static;
    /// [`Folds`] for a reducer.
    type Kind;
    type Name;
    const INDEX: usize;
}

pub enum Folds {}
pub enum Sets {}

#[diagnostic::on_unimplemented(message = "the graph has no node of this name", label = "unknown node")]
pub trait Target<K> {
    type Node;
    const INDEX: usize;
}

#[diagnostic::on_unimplemented(
    message = "`{N}` needs a run context of type `{T}`, which this graph does not have",
    label = "needs the context",
    note = "declare `context: {T},` at the top of the graph"
)]
pub trait Provides<T, N> {}

/// A node that a Send can start.
#[diagnostic::on_unimplemented(
    message = "`{N}` sends a `{P}` to `{Self}`, which does not take one",
    label = "its Send does not fit",
    note = "a Send target has a parameter such as `#[payload] item: {P}`; a subgraph takes its input struct"
)]
pub trait Takes<P, N> {}

/// A function that fits the graph `G`. `Forms` is inferred, and `Open` is a [`Gate`](super::Gate).
pub trait Bind<G, Forms, Open> {
    const BOUND: Bound;
}

/// One function in one graph.
#[derive(Clone, Copy)]
pub struct Bound {
    pub body: Body<'static>,
    pub code: Code,
    pub payload: Payload,
}

pub const NO_PAYLOAD: Payload = Payload { codec: None, migrations: &[] };

impl Bound {
    pub const START: Bound = Bound { body: Body::EMPTY, code: Code::None, payload: NO_PAYLOAD };
    /// Stands for a function whose attribute has an error. It has no name.
    pub const BROKEN: Bound = Bound::START;
}

pub const fn payload(codec: &'static Codec) -> Payload {
    Payload { codec: Some(codec), migrations: &[] }
}

/// The parameter takes the channel's value.
pub enum Direct {}
/// The channel is an `Option`, and an optional parameter takes what is in it.
pub enum Inner {}

#[diagnostic::on_unimplemented(
    message = "`{N}` reads channel `{C}` as `&{Self}`, but the channel holds `{V}`",
    label = "its parameter has the wrong type",
    note = "take `&{V}`, a borrowed form of it such as `&str` or `&[T]`, or an `Option` of one"
)]
pub trait Borrows<V, Form, C, N> {
    fn of(value: &V) -> Option<&Self>;
}

#[diagnostic::do_not_recommend]
impl<V: Borrow<T>, T: ?Sized, C, N> Borrows<V, Direct, C, N> for T {
    #[inline]
    fn of(value: &V) -> Option<&T> {
        Some(value.borrow())
    }
}

#[diagnostic::do_not_recommend]
impl<V: Borrow<T>, T: ?Sized, C, N> Borrows<Option<V>, Inner, C, N> for T {
    #[inline]
    fn of(value: &Option<V>) -> Option<&T> {
        value.as_ref().map(V::borrow)
    }
}

#[diagnostic::on_unimplemented(
    message = "`{N}` reads channel `{C}` as `{Self}`, but the channel holds `{V}`",
    label = "its parameter has the wrong type",
    note = "take `{V}`, `&{V}`, or an `Option` of one"
)]
pub trait Clones<V, Form, C, N>: Sized {
    fn of(value: &V) -> Option<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: Clone, C, N> Clones<T, Direct, C, N> for T {
    #[inline]
    fn of(value: &T) -> Option<T> {
        Some(value.clone())
    }
}

#[diagnostic::do_not_recommend]
impl<T: Clone, C, N> Clones<Option<T>, Inner, C, N> for T {
    #[inline]
    fn of(value: &Option<T>) -> Option<T> {
        value.clone()
    }
}

#[inline(always)]
pub fn borrowed<'a, G, K, T, Form, N>(args: &'a Args<'_>) -> Result<&'a T, Fault>
where
    G: Wired + Channel<K>,
    T: Borrows<G::Value, Form, G::Name, N> + ?Sized,
{
    args.read::<G::State, G::Value>(G::INDEX).and_then(T::of).ok_or(Fault::Empty(G::INDEX))
}

#[inline(always)]
pub fn cloned<G, K, T, Form, N>(args: &Args<'_>) -> Result<T, Fault>
where
    G: Wired + Channel<K>,
    T: Clones<G::Value, Form, G::Name, N>,
{
    args.read::<G::State, G::Value>(G::INDEX).and_then(T::of).ok_or(Fault::Empty(G::INDEX))
}

#[diagnostic::on_unimplemented(message = "`each(.. in {C})` needs a `Vec`, and channel `{C}` holds `{Self}`")]
pub trait Items<C>: 'static {
    type Item: Data;
    fn items(&self) -> &[Self::Item];
}

impl<T: Data, C> Items<C> for Vec<T> {
    type Item = T;

    fn items(&self) -> &[T] {
        self
    }
}

#[diagnostic::on_unimplemented(
    message = "`each` sends each `{P}` of channel `{C}` to `{Self}`, which does not take one",
    label = "its payload does not fit",
    note = "give it a parameter such as `#[payload] item: {P}`",
    note = "a subgraph takes its input struct, or the value of its only required input"
)]
pub trait TakesEach<P, C, Form> {
    type Payload: Data;
    fn payload(item: P) -> Self::Payload;
}

#[diagnostic::do_not_recommend]
impl<T: Takes<P, C>, P: Data, C> TakesEach<P, C, Direct> for T {
    type Payload = P;

    #[inline]
    fn payload(item: P) -> P {
        item
    }
}

/// The router of `each(worker in list)`.
pub const fn send_each<G, List, Worker, Form>() -> Bound
where
    G: Wired + Channel<List> + Target<Worker>,
    G::Value: Items<G::Name>,
    G::Node: TakesEach<<G::Value as Items<G::Name>>::Item, G::Name, Form>,
{
    const {
        let reads = &const { [Read { channel: <G as Channel<List>>::INDEX, required: false }] };
        let body = Body {
            name: "each",
            reads,
            send: &const { [<G as Target<Worker>>::INDEX] },
            picks: Picks::Any,
            ..Body::EMPTY
        };
        let code = Code::Sync(|args, out| {
            let list = args.read::<G::State, G::Value>(<G as Channel<List>>::INDEX);
            for item in list.map(Items::items).unwrap_or_default() {
                out.send(<G as Target<Worker>>::INDEX, G::Node::payload(item.clone()));
            }
            Ok(())
        });
        Bound { body, code, payload: NO_PAYLOAD }
    }
}

/// What a cache key function can take.
#[diagnostic::on_unimplemented(
    message = "a cache key function cannot take `&{Self}`",
    note = "it takes `&{S}`, or a reference to the node's payload"
)]
pub trait KeySource<S, N, Form> {}

impl<S, N> KeySource<S, N, Direct> for S {}
impl<S, P, N: Takes<P, ()>> KeySource<S, N, Inner> for P {}

pub fn cache_key<S, N, Form, T: KeySource<S, N, Form> + 'static, K: Serialize + 'static>(
    function: impl Fn(&T) -> K,
    payload: Option<&dyn Any>,
    state: &dyn Any,
) -> Option<Box<dyn erased_serde::Serialize>> {
    Some(Box::new(function(state.downcast_ref().or_else(|| payload?.downcast_ref())?)))
}
