//! Messages in the JSON of LangGraph's clients. Checkpoints hold the same fields.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use super::{Content, Edit, Edits, Message, Messages, Role, ToolCall, Usage, new_id};

/// The id of a removal that stands for every message.
const EVERY_ID: &str = "__remove_all__";

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    #[serde(alias = "developer")]
    System,
    #[serde(alias = "user")]
    Human,
    #[serde(alias = "assistant", alias = "AIMessageChunk")]
    Ai,
    Tool,
    Remove,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Success,
    Error,
}

/// A malformed call. These have a list of their own, so one that came before a sound call says where it stood.
#[derive(Serialize, Deserialize)]
struct Invalid<C> {
    #[serde(flatten)]
    call: C,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    index: Value,
}

#[derive(Serialize)]
struct Written<'a> {
    r#type: Kind,
    id: &'a str,
    content: &'a Content,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_calls: Option<Vec<&'a ToolCall>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    invalid_tool_calls: Vec<Invalid<&'a ToolCall>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    usage_metadata: Option<Usage>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    response_metadata: &'a Map<String, Value>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    additional_kwargs: &'a Map<String, Value>,
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let (kind, status) = match self.role {
            Role::System => (Kind::System, None),
            Role::User => (Kind::Human, None),
            Role::Assistant => (Kind::Ai, None),
            Role::Tool { is_error, .. } => (Kind::Tool, Some(if is_error { Status::Error } else { Status::Success })),
        };
        let valid: Vec<_> = self.tool_calls.iter().filter(|call| call.args.is_object()).collect();
        let last_valid = self.tool_calls.iter().rposition(|call| call.args.is_object());
        let invalid = self.tool_calls.iter().enumerate().filter(|(_, call)| !call.args.is_object());
        let placed = |(index, call)| Invalid { call, index: (Some(index) < last_valid).then_some(index).into() };
        let invalid_tool_calls = invalid.map(placed).collect();
        Written {
            r#type: kind,
            id: &self.id,
            content: &self.content,
            name: self.name.as_deref(),
            tool_calls: (self.role == Role::Assistant || !valid.is_empty()).then_some(valid),
            invalid_tool_calls,
            tool_call_id: self.call_id(),
            status,
            usage_metadata: self.usage,
            response_metadata: &self.metadata,
            additional_kwargs: &self.extra,
        }
        .serialize(out)
    }
}

/// Clients send null for what they lack, and fields that mean nothing here.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Read {
    r#type: Option<Kind>,
    role: Option<Kind>,
    id: Option<String>,
    content: Option<Content>,
    name: Option<String>,
    tool_calls: Option<Vec<ToolCall>>,
    invalid_tool_calls: Option<Vec<Invalid<ToolCall>>>,
    tool_call_id: Option<String>,
    status: Option<Status>,
    usage_metadata: Option<Usage>,
    response_metadata: Option<Map<String, Value>>,
    additional_kwargs: Option<Map<String, Value>>,
}

impl Read {
    fn into_edit(self) -> Result<Edit, &'static str> {
        let id = self.id.filter(|id| !id.is_empty());
        let role = match self.role.or(self.r#type).ok_or("a message needs a `type` or a `role`")? {
            Kind::System => Role::System,
            Kind::Human => Role::User,
            Kind::Ai => Role::Assistant,
            Kind::Tool => Role::Tool {
                call_id: self.tool_call_id.ok_or("a tool message needs a `tool_call_id`")?,
                is_error: self.status == Some(Status::Error),
            },
            Kind::Remove => {
                let id = id.ok_or("a removal needs an `id`")?;
                return Ok(if id == EVERY_ID { Edit::Clear } else { Edit::Remove(id) });
            }
        };
        let content = self.content.or_else(|| (role == Role::Assistant).then(Content::default));
        let mut tool_calls = self.tool_calls.unwrap_or_default();
        for Invalid { call, index } in self.invalid_tool_calls.into_iter().flatten() {
            let index = index.as_u64().and_then(|index| usize::try_from(index).ok());
            tool_calls.insert(index.unwrap_or(usize::MAX).min(tool_calls.len()), call);
        }
        Ok(Edit::Put(Message {
            id: id.unwrap_or_else(new_id),
            role,
            content: content.ok_or("a message needs `content`")?,
            name: self.name,
            tool_calls,
            usage: self.usage_metadata,
            metadata: self.response_metadata.unwrap_or_default(),
            extra: self.additional_kwargs.unwrap_or_default(),
        }))
    }
}

impl Serialize for ToolCall {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Written<'a> {
            r#type: &'a str,
            id: &'a str,
            name: &'a str,
            args: &'a Value,
            #[serde(skip_serializing_if = "Option::is_none")]
            error: Option<String>,
        }
        let error = self.malformed();
        let kind = if error.is_some() { "invalid_tool_call" } else { "tool_call" };
        Written { r#type: kind, id: &self.id, name: &self.name, args: &self.args, error }.serialize(out)
    }
}

impl<'de> Deserialize<'de> for ToolCall {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Function {
            name: String,
            arguments: String,
        }
        #[derive(Deserialize)]
        struct Read {
            id: Option<String>,
            name: Option<String>,
            #[serde(default)]
            args: Value,
            function: Option<Function>,
            // Read, though unused: the runtime loads a stored value twice more if a field of it is skipped.
            #[serde(rename = "type")]
            _kind: Option<String>,
            #[serde(rename = "error")]
            _error: Option<String>,
        }
        let Read { id, name, args, function, .. } = Read::deserialize(input)?;
        let id = id.unwrap_or_else(new_id);
        match (function, name) {
            (Some(Function { name, arguments }), _) => Ok(ToolCall::parse(id, name, arguments)),
            (None, Some(name)) => {
                Ok(ToolCall { id, name, args: if args.is_null() { Map::new().into() } else { args } })
            }
            (None, None) => Err(D::Error::missing_field("name")),
        }
    }
}

impl Serialize for Edit {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let id = match self {
            Self::Put(message) => return message.serialize(out),
            Self::Remove(id) => id,
            Self::Clear => EVERY_ID,
        };
        out.collect_map([("type", "remove"), ("id", id), ("content", "")])
    }
}

struct OneEdit;

impl<'de> Visitor<'de> for OneEdit {
    type Value = Edit;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a message, a string or a pair of role and content")
    }

    fn visit_str<E>(self, text: &str) -> Result<Edit, E> {
        Ok(Edit::Put(Message::user(text)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, pair: A) -> Result<Edit, A::Error> {
        let (role, content) = Deserialize::deserialize(SeqAccessDeserializer::new(pair))?;
        Read { role, content, ..Read::default() }.into_edit().map_err(Error::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Edit, A::Error> {
        Read::deserialize(MapAccessDeserializer::new(fields))?.into_edit().map_err(Error::custom)
    }
}

struct ManyEdits;

impl<'de> Visitor<'de> for ManyEdits {
    type Value = Edits;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of messages, one message or a string")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Edits, E> {
        OneEdit.visit_str(text).map(Edits::from)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, edits: A) -> Result<Edits, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(edits)).map(Edits)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Edits, A::Error> {
        OneEdit.visit_map(fields).map(Edits::from)
    }
}

impl<'de> Deserialize<'de> for Edit {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(OneEdit)
    }
}

impl<'de> Deserialize<'de> for Edits {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ManyEdits)
    }
}

impl<'de> Deserialize<'de> for Message {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match Edit::deserialize(input)? {
            Edit::Put(message) => Ok(message),
            _ => Err(Error::custom("a removal is not a message")),
        }
    }
}

impl Serialize for Messages {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self)
    }
}

impl<'de> Deserialize<'de> for Messages {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let mut messages = Messages::default();
        pregel_runtime::Reduce::reduce(&mut messages, Edits::deserialize(input)?).map_err(Error::custom)?;
        Ok(messages)
    }
}

/// The schemas that a server publishes. They show the shape that is written; more is accepted.
macro_rules! schemas {
    ($($type:ident => |$generator:ident| $schema:tt;)*) => {$(
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema($generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    )*};
}

schemas! {
    Message => |_generator| {
        "type": "object",
        "properties": {
            "type": {"enum": ["system", "human", "ai", "tool", "remove"]},
            "id": {"type": "string"},
            "content": {"type": ["string", "array"], "items": {"type": "object"}},
            "tool_calls": {"type": "array", "items": {"type": "object"}},
            "tool_call_id": {"type": "string"},
        },
        "required": ["type", "content"],
    };
    Messages => |generator| {"type": "array", "items": generator.subschema_for::<Message>()};
    Edits => |generator| {"type": "array", "items": generator.subschema_for::<Message>()};
}
