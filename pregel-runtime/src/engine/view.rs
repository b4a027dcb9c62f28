//! A graph's values without their types, and the trait that gives the types back.

use std::any::Any;
use std::fmt::{self, Debug};
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

use super::{Effect, Effects, InterruptId, Layout};
use crate::channel::{Channels, Codec, Value};
use crate::sorted::Sorted;
use crate::wiring::{ChannelId, Kind, NodeId, Presence, Read};

/// The types in which a handle speaks. Every state struct of `graph!` is one, and so is [`Untyped`].
pub trait Shape: Sized + 'static {
    /// The channels, owned.
    type State: Debug + Serialize + Send + Sync;
    /// The channels, shared with the run that made them: `Arc<NameState>`.
    type Values: Clone + Debug + Serialize + Send + Sync;
    /// What starts a run.
    type Input: Send;
    /// One write per channel, at most.
    type Update: Clone + Debug + Serialize + Send + Sync;
    /// A node's name.
    type Node: Copy + Debug + fmt::Display + PartialEq + Send + Sync;

    /// [`Async<true>`] if the graph is known to have async nodes.
    #[doc(hidden)]
    type Driver;

    #[doc(hidden)]
    fn fits(layout: &Layout) -> bool;
    #[doc(hidden)]
    fn output(layout: &'static Layout, state: &mut Arc<dyn Channels>) -> Self::State;
    #[doc(hidden)]
    fn values(state: AnyState) -> Self::Values;
    #[doc(hidden)]
    fn update(update: AnyUpdate) -> Self::Update;
    #[doc(hidden)]
    fn is_empty(update: &Self::Update) -> bool;
    #[doc(hidden)]
    fn node(node: AnyNode) -> Self::Node;
    /// These three give the layout that the value belongs to.
    #[doc(hidden)]
    fn lower_input(input: Self::Input, out: &mut Effects) -> &'static Layout;
    #[doc(hidden)]
    fn lower_update(update: Self::Update, out: &mut Effects) -> &'static Layout;
    #[doc(hidden)]
    fn lower_node(node: Self::Node) -> AnyNode;
}

/// Whether a graph has async nodes, as a type.
pub struct Async<const IS: bool>;

/// A graph that a blocking call can run.
#[diagnostic::on_unimplemented(
    message = "a blocking call cannot run graph `{G}`, because it has async nodes",
    label = "this call blocks",
    note = "use `invoke_async`, `stream_async` or `update_state_async`, with the `tokio` feature of `pregel-runtime`"
)]
pub trait Blocks<G> {}

#[diagnostic::do_not_recommend]
impl<G> Blocks<G> for Async<false> {}

/// The shape of any graph: values that serialize, and names that are text. Servers and subgraph events use it.
#[derive(Clone, Copy, Debug)]
pub enum Untyped {}

impl Shape for Untyped {
    type State = AnyState;
    type Values = AnyState;
    type Input = AnyUpdate;
    type Update = AnyUpdate;
    type Node = AnyNode;
    type Driver = Async<false>;

    fn fits(_: &Layout) -> bool {
        true
    }

    fn output(layout: &'static Layout, state: &mut Arc<dyn Channels>) -> AnyState {
        AnyState { layout, state: state.clone(), shown: Shown::Outputs }
    }

    fn values(state: AnyState) -> AnyState {
        state
    }

    fn update(update: AnyUpdate) -> AnyUpdate {
        update
    }

    fn is_empty(update: &AnyUpdate) -> bool {
        update.is_empty()
    }

    fn node(node: AnyNode) -> AnyNode {
        node
    }

    fn lower_input(input: AnyUpdate, out: &mut Effects) -> &'static Layout {
        Self::lower_update(input, out)
    }

    fn lower_update(update: AnyUpdate, out: &mut Effects) -> &'static Layout {
        out.list.extend(update.writes);
        update.layout
    }

    fn lower_node(node: AnyNode) -> AnyNode {
        node
    }
}

/// Which channels a view shows. None shows a barrier.
#[derive(Clone, Copy)]
pub(crate) enum Shown {
    All,
    Outputs,
    Reads(&'static [Read]),
}

impl Shown {
    pub(crate) fn has(self, layout: &Layout, channel: ChannelId) -> bool {
        let declared = &layout.wiring.channels[channel];
        match self {
            Self::All => !matches!(declared.kind, Kind::Barrier(_)),
            Self::Outputs => declared.output != Presence::No,
            Self::Reads(reads) => reads.iter().any(|read| read.channel == channel),
        }
    }
}

/// One named value of a struct or view. It serializes as itself, or as `{"$overwrite": value}`.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    pub(crate) name: &'static str,
    pub(crate) codec: &'static Codec,
    pub(crate) value: &'a dyn Any,
    pub(crate) overwrite: bool,
}

/// The key under which JSON holds an overwrite.
pub(crate) const OVERWRITE: &str = "$overwrite";

impl<'a> Field<'a> {
    pub(crate) fn of_value(layout: &Layout, channel: ChannelId, value: &'a dyn Any) -> Self {
        Field { overwrite: false, ..Self::of_write(layout, channel, value, true) }
    }

    pub(crate) fn of_write(layout: &Layout, channel: ChannelId, value: &'a dyn Any, overwrite: bool) -> Self {
        let name = layout.wiring.channels[channel].name;
        Field { name, codec: layout.channels[channel].codec(overwrite), value, overwrite }
    }

    /// Writes the fields as a map, without those whose type has no `Serialize`.
    pub(crate) fn serialize_all<S: Serializer>(fields: &[Self], out: S) -> Result<S::Ok, S::Error> {
        let shown = || fields.iter().filter_map(|field| Some((field, field.codec.show(field.value)?)));
        let mut map = out.serialize_map(Some(shown().count()))?;
        for (field, value) in shown() {
            if field.overwrite {
                map.serialize_entry(field.name, &std::collections::BTreeMap::from([(OVERWRITE, value)]))?;
            } else {
                map.serialize_entry(field.name, value)?;
            }
        }
        map.end()
    }

    pub(crate) fn debug_all(name: &str, fields: &[Self], f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct(name);
        for field in fields {
            out.field(field.name, field);
        }
        out.finish()
    }
}

impl Debug for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.overwrite {
            return f.debug_tuple("Overwrite").field(&Field { overwrite: false, ..*self }).finish();
        }
        self.codec.describe(self.value, f)
    }
}

/// The channels of some graph. It serializes as a map without the empty ones.
#[derive(Clone)]
pub struct AnyState {
    pub(crate) layout: &'static Layout,
    pub(crate) state: Arc<dyn Channels>,
    pub(crate) shown: Shown,
}

impl AnyState {
    /// The channel of this name, if it holds a `T`.
    pub fn get<T: 'static>(&self, channel: &str) -> Option<&T> {
        self.state.cell(self.layout.channel_named(channel)?).peek()?.downcast_ref()
    }

    pub(crate) fn fields(&self) -> Vec<Field<'_>> {
        let shown = (0..self.layout.channels.len()).filter(|&channel| self.shown.has(self.layout, channel));
        shown.filter_map(|id| Some(Field::of_value(self.layout, id, self.state.cell(id).peek()?))).collect()
    }
}

/// Writes to the channels of some graph. It serializes as a map.
pub struct AnyUpdate {
    pub(crate) layout: &'static Layout,
    pub(crate) writes: Vec<Effect>,
}

impl AnyUpdate {
    /// Whether it writes nothing.
    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    /// The write to the channel of this name, if it is a `W`.
    pub fn get<W: 'static>(&self, channel: &str) -> Option<&W> {
        self.fields().into_iter().find(|field| field.name == channel)?.value.downcast_ref()
    }

    /// Cuts it before the first write to the same channel as the write before, and gives the rest.
    #[inline]
    pub(crate) fn split_at_repeat(&mut self) -> Option<AnyUpdate> {
        let repeats = |pair: &[Effect]| matches!(pair, [Effect::Write { channel: a, .. }, Effect::Write { channel: b, .. }] if a == b);
        let repeat = self.writes.windows(2).position(repeats)?;
        Some(AnyUpdate { layout: self.layout, writes: self.writes.split_off(repeat + 1) })
    }

    pub(crate) fn fields(&self) -> Vec<Field<'_>> {
        let fields = self.writes.iter().filter_map(|effect| match effect {
            Effect::Write { channel, overwrite, value } => {
                Some(Field::of_write(self.layout, *channel, value.peek()?, *overwrite))
            }
            _ => None,
        });
        fields.collect()
    }
}

impl Clone for AnyUpdate {
    fn clone(&self) -> Self {
        AnyUpdate { layout: self.layout, writes: self.layout.copy_writes(&self.writes, |_| true) }
    }
}

macro_rules! by_fields {
    ($($type:ident),*) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                Field::serialize_all(&self.fields(), out)
            }
        }

        impl Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                Field::debug_all(self.layout.wiring.name, &self.fields(), f)
            }
        }
    )*};
}

by_fields!(AnyState, AnyUpdate);

/// A node of some graph.
#[derive(Clone, Copy)]
pub struct AnyNode {
    pub(crate) layout: &'static Layout,
    pub(crate) id: NodeId,
}

impl AnyNode {
    /// Its name.
    pub fn name(self) -> &'static str {
        self.layout.wiring.nodes[self.id].name
    }
}

impl PartialEq for AnyNode {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.layout, other.layout) && self.id == other.id
    }
}

impl fmt::Display for AnyNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Debug for AnyNode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A value that a node made up: an event, a payload or a result. It serializes as itself.
#[derive(Clone)]
pub struct AnyValue(Arc<dyn Showable>);

trait Showable: Send + Sync {
    fn any(&self) -> Option<&dyn Any>;
    fn show(&self) -> Option<&dyn erased_serde::Serialize>;
}

impl<T: Serialize + Send + Sync + 'static> Showable for Sorted<T> {
    fn any(&self) -> Option<&dyn Any> {
        Some(&self.0)
    }

    fn show(&self) -> Option<&dyn erased_serde::Serialize> {
        Some(self)
    }
}

impl Showable for (&'static Codec, Value) {
    fn any(&self) -> Option<&dyn Any> {
        self.1.peek()
    }

    fn show(&self) -> Option<&dyn erased_serde::Serialize> {
        self.0.show(self.1.peek()?)
    }
}

impl AnyValue {
    /// Wraps a value.
    pub fn new<T: Serialize + Send + Sync + 'static>(value: T) -> Self {
        Self(Arc::new(Sorted(value)))
    }

    pub(crate) fn copy_of(codec: &'static Codec, value: Option<&dyn Any>) -> Self {
        Self(Arc::new((codec, codec.duplicate(value))))
    }

    /// The value, if it is a `T`.
    pub fn get<T: 'static>(&self) -> Option<&T> {
        self.0.any()?.downcast_ref()
    }
}

impl Serialize for AnyValue {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0.show() {
            Some(value) => value.serialize(out),
            None => out.serialize_unit(),
        }
    }
}

impl Debug for AnyValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(serde_json::to_string(self).as_deref().unwrap_or(".."))
    }
}

/// A question that a task paused on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Interrupt {
    /// What [`Command::answer`](crate::Command::answer) names it by.
    pub id: InterruptId,
    /// The question.
    pub value: serde_json::Value,
}

impl Interrupt {
    /// The question as the type that the node asked it in.
    pub fn question<Q: DeserializeOwned>(&self) -> Result<Q, serde_json::Error> {
        Q::deserialize(&self.value)
    }
}
