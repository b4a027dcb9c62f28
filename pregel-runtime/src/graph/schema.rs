//! JSON Schemas of a graph's four structs, made from its layout.

use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value};

use super::Graph;
use crate::channel::Codec;
use crate::engine::Layout;
use crate::engine::parse::Role;
use crate::engine::view::{OVERWRITE, Shown};
use crate::wiring::{ChannelId, Kind, Presence};

/// A graph's JSON Schemas, in draft 2020-12. Each stands alone, with the types that it refers to in its `$defs`.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Schemas {
    /// What starts a run.
    pub input: Value,
    /// What a finished run gives.
    pub output: Value,
    /// The channels, as `values` parts and snapshots have them. Any may be empty.
    pub state: Value,
    /// At most one write to each channel. A reducer also takes `{"$overwrite": value}`.
    pub update: Value,
}

impl<G> Graph<G> {
    /// The JSON Schemas of the graph, with doc comments as descriptions. A type without `JsonSchema` allows any value.
    ///
    /// ```
    /// # use pregel_runtime::prelude::*;
    /// # #[node(subscribe = "a", write = "b")]
    /// # fn double(a: &str) -> String { a.repeat(2) }
    /// # graph! { Doubler { channels { #[input] a: String, #[output] b: String } nodes { double } } }
    /// let input = Doubler::new().schemas().input;
    /// assert_eq!(input["properties"]["a"]["type"], "string");
    /// assert_eq!(input["required"][0], "a");
    /// ```
    pub fn schemas(&self) -> Schemas {
        let of = |role, name| object(&self.program.layout, role, name);
        Schemas {
            input: of(Role::Input, "Input"),
            output: of(Role::Output, "Output"),
            state: of(Role::State, "State"),
            update: of(Role::Update, "Update"),
        }
    }
}

fn object(layout: &Layout, role: Role, name: &str) -> Value {
    let settings = SchemaSettings::draft2020_12();
    let settings = if role.holds_values() { settings.for_serialize() } else { settings.for_deserialize() };
    let mut types = settings.into_generator();
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for (id, channel) in layout.wiring.channels.iter().enumerate() {
        let is_required = match role {
            Role::Input => channel.input == Presence::Required,
            Role::Output => channel.output == Presence::Required,
            Role::State | Role::Update => false,
        };
        let (serializes, deserializes) = layout.channels[id].codec(role.holds_values()).has_serde();
        let appears = if role.holds_values() { serializes && Shown::All.has(layout, id) } else { deserializes };
        let schema = if appears && role.has(layout, id) {
            described(field(layout, role, id, &mut types), layout.docs[id + 1])
        } else if is_required && role == Role::Input {
            // No JSON can start this graph.
            Schema::from(false)
        } else {
            continue;
        };
        properties.insert(channel.name.to_owned(), schema.into());
        required.extend(is_required.then_some(channel.name));
    }
    let mut schema = json_schema!({
        "$schema": types.settings().meta_schema,
        "title": format!("{}{name}", layout.wiring.name),
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    });
    let definitions = types.take_definitions(true);
    if !definitions.is_empty() {
        schema.insert("$defs".to_owned(), definitions.into());
    }
    described(schema, layout.docs[0]).into()
}

fn field(layout: &Layout, role: Role, id: ChannelId, types: &mut SchemaGenerator) -> Schema {
    let mut of = |codec: &Codec| codec.schema.map_or(Schema::from(true), |schema| schema(types));
    let ops = &layout.channels[id];
    let plain = of(ops.codec(role.holds_values()));
    if role != Role::Update || !matches!(layout.wiring.channels[id].kind, Kind::Reducer) {
        return plain;
    }
    let overwrite = json_schema!({
        "type": "object",
        "properties": {OVERWRITE: of(ops.value)},
        "required": [OVERWRITE],
        "additionalProperties": false,
    });
    json_schema!({"anyOf": [plain, overwrite]})
}

fn described(mut schema: Schema, docs: &str) -> Schema {
    let lines: Vec<_> = docs.trim().lines().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
    if !lines.is_empty() {
        schema.insert("description".to_owned(), lines.join("\n").into());
    }
    schema
}
