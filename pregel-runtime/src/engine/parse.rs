//! Reads a map of channel names as writes. A key that the graph does not take is an error.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IntoDeserializer, MapAccess, Visitor};

use super::view::{OVERWRITE, Shown};
use super::{Effect, Layout};
use crate::channel::{Codec, Value};
use crate::wiring::{ChannelId, Kind, Presence};

/// Which of a graph's structs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Input,
    Output,
    State,
    Update,
}

impl Role {
    pub(crate) fn has(self, layout: &Layout, channel: ChannelId) -> bool {
        match self {
            Self::Input => layout.wiring.channels[channel].input != Presence::No,
            Self::Output => Shown::Outputs.has(layout, channel),
            Self::State | Self::Update => true,
        }
    }

    /// Whether its fields are whole values, and not writes.
    pub(crate) fn holds_values(self) -> bool {
        matches!(self, Self::Output | Self::State)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Parser {
    pub(crate) layout: &'static Layout,
    pub(crate) role: Role,
    /// For JSON from outside: a reducer takes an overwrite in an input too, and no key at any depth is ignored.
    pub(crate) is_json: bool,
}

impl<'de> Visitor<'de> for Parser {
    type Value = Vec<Effect>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a map with the channels of graph `{}` as keys", self.layout.wiring.name)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Vec<Effect>, A::Error> {
        let (layout, mut writes) = (self.layout, Vec::new());
        let mut seen = vec![false; layout.channels.len()];
        while let Some(name) = map.next_key::<String>()? {
            let Some(channel) = layout.channel_named(&name).filter(|&channel| self.role.has(layout, channel)) else {
                let known = (0..seen.len()).filter(|&channel| self.role.has(layout, channel));
                let known: Vec<_> =
                    known.map(|channel| format!("`{}`", layout.wiring.channels[channel].name)).collect();
                return Err(A::Error::custom(format_args!(
                    "unknown field `{name}`; the fields are: {}",
                    known.join(", ")
                )));
            };
            if std::mem::replace(&mut seen[channel], true) {
                return Err(A::Error::duplicate_field(layout.wiring.channels[channel].name));
            }
            let write = self
                .field(channel, &mut map)
                .map_err(|error| A::Error::custom(format_args!("field `{name}`: {error}")))?;
            writes.extend(write);
        }
        Ok(writes)
    }
}

impl Parser {
    fn field<'de, A: MapAccess<'de>>(self, channel: ChannelId, map: &mut A) -> Result<Option<Effect>, A::Error> {
        let ops = &self.layout.channels[channel];
        let is_reducer = matches!(self.layout.wiring.channels[channel].kind, Kind::Reducer);
        let mut overwrite = self.role.holds_values();
        let value = if self.is_json || is_reducer && self.role == Role::Update {
            let mut json = map.next_value::<serde_json::Value>()?;
            if let Some(whole) =
                json.as_object_mut().filter(|object| is_reducer && object.len() == 1).and_then(|o| o.remove(OVERWRITE))
            {
                (json, overwrite) = (whole, true);
            }
            let mut ignored = None;
            let mut note = |path: serde_ignored::Path<'_>| ignored = ignored.take().or_else(|| Some(path.to_string()));
            let value = Nullable(ops.codec(overwrite)).deserialize(serde_ignored::Deserializer::new(json, &mut note));
            let value = value.map_err(A::Error::custom)?;
            if let Some(path) = ignored.filter(|_| self.is_json) {
                return Err(A::Error::custom(format_args!("unknown field `{}`", path.trim_start_matches("?."))));
            }
            value
        } else {
            map.next_value_seed(Nullable(ops.codec(overwrite)))?
        };
        Ok(value.map(|value| Effect::Write { channel, overwrite, value }))
    }

    /// The first required input that these writes lack.
    pub(crate) fn missing(self, writes: &[Effect]) -> Option<&'static str> {
        let is_given = |id| writes.iter().any(|write| matches!(write, Effect::Write { channel, .. } if *channel == id));
        let mut channels = self.layout.wiring.channels.iter().enumerate();
        channels
            .find(|(id, channel)| channel.input == Presence::Required && !is_given(*id))
            .map(|(_, channel)| channel.name)
    }
}

/// A value, where null stands for none unless the type itself has a null.
struct Nullable(&'static Codec);

impl<'de> DeserializeSeed<'de> for Nullable {
    type Value = Option<Value>;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Self::Value, D::Error> {
        from.deserialize_option(self)
    }
}

impl<'de> Visitor<'de> for Nullable {
    type Value = Option<Value>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value or null")
    }

    fn visit_none<E: Error>(self) -> Result<Self::Value, E> {
        Ok(self.0.parse(IntoDeserializer::<E>::into_deserializer(())).ok())
    }

    fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
        self.visit_none()
    }

    fn visit_some<D: Deserializer<'de>>(self, from: D) -> Result<Self::Value, D::Error> {
        self.0.parse(from).map(Some)
    }
}

/// A node's name, as a position.
pub(crate) fn node<'de, D: Deserializer<'de>>(layout: &Layout, from: D) -> Result<usize, D::Error> {
    let name = String::deserialize(from)?;
    layout
        .node_named(&name)
        .ok_or_else(|| D::Error::custom(format_args!("graph `{}` has no node `{name}`", layout.wiring.name)))
}
