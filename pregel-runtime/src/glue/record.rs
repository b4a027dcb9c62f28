//! The generated structs. Each says how to reach its fields by position, and the rest is written once here.

use std::any::Any;
use std::fmt::{self, Debug, Display};
use std::sync::Arc;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserializer, Serialize, Serializer};

use crate::channel::{Cell, Change, Channels, Data, cell_mut};
use crate::engine::parse::{self, Parser, Role};
use crate::engine::view::{AnyNode, AnyState, AnyUpdate, Field, Shape, Shown};
use crate::engine::{Effect, Effects, Layout};
use crate::task::Program;
use crate::wiring::{ChannelId, NodeId, Wiring};

/// A state struct that `graph!` made, and through it the whole graph.
pub trait Spec: Channels + Record + Default + Clone + Debug + Serialize {
    type Input: Record + Data + Serialize + DeserializeOwned;
    type Output: Record;
    type Update: Record + Data + Debug + Serialize;
    type Node: Copy + Debug + Display + PartialEq + Send + Sync + 'static;
    type Driver;
    const WIRING: &'static Wiring<'static>;
    const IS_ASYNC: bool;
    const NODES: &'static [Self::Node];

    fn program() -> &'static Program;
    fn node_id(node: Self::Node) -> NodeId;
}

/// The type of a graph's run context, which is `()` if it declares none.
#[diagnostic::on_unimplemented(
    message = "the run context of the graph with state `{Self}` is not `{C}`",
    note = "a graph that declares `context: Type` is made with `with_context(value)`, and any other with `new()`"
)]
pub trait Context<C> {}

/// A field's value, and whether it is an overwrite.
pub type Got<'a> = Option<(&'a dyn Any, bool)>;

pub trait Record: Sized {
    type Graph: Spec;
    const ROLE: Role;

    fn get(&self, channel: ChannelId) -> Got<'_>;
    /// Fails with a required field that is missing.
    fn build(from: &mut Fields<'_>) -> Result<Self, ChannelId>;
    fn lower(self, _: &mut Effects) {}
}

pub fn plain<T: 'static>(field: &T) -> Got<'_> {
    Some((field, false))
}

pub fn optional<T: 'static>(field: &Option<T>) -> Got<'_> {
    plain(field.as_ref()?)
}

pub fn changing<W: 'static, T: 'static>(field: &Option<Change<W, T>>) -> Got<'_> {
    match field.as_ref()? {
        Change::Add(write) => plain(write),
        Change::Overwrite(value) => Some((value, true)),
    }
}

/// Where a struct takes its fields from.
pub enum Fields<'a> {
    State(&'a mut dyn Channels),
    Writes(&'a mut [Effect]),
}

impl Fields<'_> {
    #[inline]
    fn cell(&mut self, wanted: ChannelId) -> Option<(&mut dyn Cell, bool)> {
        match self {
            Self::State(state) => Some((state.cell_mut(wanted), false)),
            Self::Writes(writes) => writes.iter_mut().rev().find_map(|write| match write {
                Effect::Write { channel, overwrite, value } if *channel == wanted => Some((&mut **value, *overwrite)),
                _ => None,
            }),
        }
    }

    #[inline(never)]
    pub fn optional<T: 'static>(&mut self, channel: ChannelId, field: &mut Option<T>) {
        *field = self.plain(channel).ok();
    }

    #[inline]
    pub fn plain<T: 'static>(&mut self, channel: ChannelId) -> Result<T, ChannelId> {
        self.cell(channel).and_then(|(cell, _)| cell_mut(cell).take()).ok_or(channel)
    }

    #[inline(never)]
    pub fn changing<W: 'static, T: 'static>(&mut self, channel: ChannelId, field: &mut Option<Change<W, T>>) {
        *field = self.cell(channel).and_then(|(cell, overwrite)| match overwrite {
            false => cell_mut(cell).take().map(Change::Add),
            true => cell_mut(cell).take().map(Change::Overwrite),
        });
    }

    /// Fills a state struct.
    pub fn fill(&mut self, state: &mut dyn Channels) {
        let Self::Writes(writes) = self else { return };
        for write in writes.iter_mut() {
            if let Effect::Write { channel, value, .. } = write {
                state.cell_mut(*channel).take_from(&mut **value);
            }
        }
    }
}

fn layout<R: Record>() -> &'static Layout {
    &R::Graph::program().layout
}

fn fields<'a>(layout: &Layout, role: Role, get: &dyn Fn(ChannelId) -> Got<'a>) -> Vec<(ChannelId, Field<'a>)> {
    let field = |channel| {
        let (value, overwrite) = get(channel)?;
        let field = Field::of_write(layout, channel, value, overwrite || role.holds_values());
        Some((channel, Field { overwrite, ..field }))
    };
    (0..layout.channels.len()).filter_map(field).collect()
}

fn shown<'a>(layout: &Layout, role: Role, get: &dyn Fn(ChannelId) -> Got<'a>) -> Vec<Field<'a>> {
    let is_shown = |channel| role != Role::State || Shown::All.has(layout, channel);
    fields(layout, role, get).into_iter().filter(|(channel, _)| is_shown(*channel)).map(|(_, field)| field).collect()
}

fn copies<'a>(layout: &Layout, role: Role, get: &dyn Fn(ChannelId) -> Got<'a>) -> Vec<Effect> {
    let copy = |(channel, field): (ChannelId, Field<'_>)| Effect::Write {
        channel,
        overwrite: field.overwrite,
        value: field.codec.duplicate(Some(field.value)),
    };
    fields(layout, role, get).into_iter().map(copy).collect()
}

pub fn serialize<R: Record, S: Serializer>(record: &R, out: S) -> Result<S::Ok, S::Error> {
    Field::serialize_all(&shown(layout::<R>(), R::ROLE, &|channel| record.get(channel)), out)
}

pub fn debug<R: Record>(record: &R, name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    Field::debug_all(name, &shown(layout::<R>(), R::ROLE, &|channel| record.get(channel)), f)
}

pub fn clone<R: Record>(record: &R) -> R {
    let mut writes = copies(layout::<R>(), R::ROLE, &|channel| record.get(channel));
    R::build(&mut Fields::Writes(&mut writes)).expect("the original has every required field")
}

pub fn equal<R: Record>(a: &R, b: &R) -> bool {
    let layout = layout::<R>();
    (0..layout.channels.len()).all(|channel| match (a.get(channel), b.get(channel)) {
        (Some((a, overwrite)), Some((b, other))) => {
            overwrite == other && layout.channels[channel].codec(overwrite || R::ROLE.holds_values()).equal(a, b)
        }
        (a, b) => a.is_none() && b.is_none(),
    })
}

#[cold]
pub fn no_such_channel() -> ! {
    unreachable!("every position comes from the graph's own table")
}

pub fn deserialize<'de, R: Record, D: Deserializer<'de>>(from: D) -> Result<R, D::Error> {
    let layout = layout::<R>();
    let mut writes = from.deserialize_map(Parser { layout, role: R::ROLE, is_json: false })?;
    R::build(&mut Fields::Writes(&mut writes))
        .map_err(|channel| D::Error::missing_field(layout.wiring.channels[channel].name))
}

pub fn deserialize_node<'de, G: Spec, D: Deserializer<'de>>(from: D) -> Result<G::Node, D::Error> {
    parse::node(&G::program().layout, from).map(|node| G::NODES[node])
}

pub fn lower_input<G: Spec>(cell: &mut dyn Cell, out: &mut Effects) {
    if let Some(input) = cell_mut::<G::Input>(cell).take() {
        input.lower(out);
    }
}

pub fn blank<G: Spec>() -> Arc<dyn Channels> {
    Arc::new(G::default())
}

const OURS: &str = "a handle has only its own graph's values";

impl<G: Spec> Shape for G {
    type State = G;
    type Values = Arc<G>;
    type Input = G::Input;
    type Update = G::Update;
    type Node = G::Node;
    type Driver = G::Driver;

    fn fits(layout: &Layout) -> bool {
        std::ptr::eq(layout, &G::program().layout)
    }

    #[inline]
    fn output(layout: &'static Layout, state: &mut Arc<dyn Channels>) -> G {
        let mut output: G = std::mem::take((layout.own(state) as &mut dyn Any).downcast_mut().expect(OURS));
        for &channel in &layout.index().private {
            output.cell_mut(channel).clear();
        }
        output
    }

    fn values(state: AnyState) -> Arc<G> {
        (state.state as Arc<dyn Any + Send + Sync>).downcast().expect(OURS)
    }

    #[inline]
    fn update(mut update: AnyUpdate) -> G::Update {
        G::Update::build(&mut Fields::Writes(&mut update.writes)).expect("an update has no required field")
    }

    fn is_empty(update: &G::Update) -> bool {
        (0..G::WIRING.channels.len()).all(|channel| update.get(channel).is_none())
    }

    #[inline]
    fn node(node: AnyNode) -> G::Node {
        G::NODES[node.id]
    }

    #[inline]
    fn lower_input(input: G::Input, out: &mut Effects) -> &'static Layout {
        input.lower(out);
        &G::program().layout
    }

    fn lower_update(update: G::Update, out: &mut Effects) -> &'static Layout {
        update.lower(out);
        &G::program().layout
    }

    fn lower_node(node: G::Node) -> AnyNode {
        AnyNode { layout: &G::program().layout, id: G::node_id(node) }
    }
}

/// Gives a graph's four structs and its enum of nodes their standard traits.
#[doc(hidden)]
#[macro_export]
macro_rules! __standard_traits {
    ($state:ident, $node:ident; $($record:ident),*) => {
        $(
            impl ::core::clone::Clone for $record {
                fn clone(&self) -> Self {
                    $crate::__private::clone(self)
                }
            }

            impl ::core::fmt::Debug for $record {
                fn fmt(&self, __f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                    $crate::__private::debug(self, ::core::stringify!($record), __f)
                }
            }

            impl $crate::__private::serde::Serialize for $record {
                fn serialize<__S: $crate::__private::serde::Serializer>(&self, __out: __S) -> ::core::result::Result<__S::Ok, __S::Error> {
                    $crate::__private::serialize(self, __out)
                }
            }

            impl<'de> $crate::__private::serde::Deserialize<'de> for $record {
                fn deserialize<__D: $crate::__private::serde::Deserializer<'de>>(__from: __D) -> ::core::result::Result<Self, __D::Error> {
                    $crate::__private::deserialize(__from)
                }
            }
        )*

        impl $node {
            /// The node's name in the graph.
            #[must_use]
            pub fn name(self) -> &'static str {
                <$state as $crate::__private::Spec>::WIRING.nodes[self as usize].name
            }
        }

        impl ::core::fmt::Display for $node {
            fn fmt(&self, __f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                __f.pad(self.name())
            }
        }

        impl $crate::__private::serde::Serialize for $node {
            fn serialize<__S: $crate::__private::serde::Serializer>(&self, __out: __S) -> ::core::result::Result<__S::Ok, __S::Error> {
                __out.serialize_str(self.name())
            }
        }

        impl<'de> $crate::__private::serde::Deserialize<'de> for $node {
            fn deserialize<__D: $crate::__private::serde::Deserializer<'de>>(__from: __D) -> ::core::result::Result<Self, __D::Error> {
                $crate::__private::deserialize_node::<$state, __D>(__from)
            }
        }
    };
}
