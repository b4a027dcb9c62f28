//! What a message says: text, images and a model's reasoning.

use std::borrow::Cow;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

/// The blocks of a message. In JSON it is a string if it is only text.
///
/// ```
/// # use pregel_agent::{Block, Message};
/// let message = Message::user([Block::text("What is this?"), Block::image("image/png", b"\x89PNG")]);
/// assert_eq!(message.content.blocks.len(), 2);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Content {
    /// In order.
    pub blocks: Vec<Block>,
}

/// One piece of a message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Block {
    /// Text.
    Text(String),
    /// The address of an image, or a `data:` URL that holds it.
    Image(String),
    /// What the model thought before it answered. Providers want it back with the results of its calls.
    Reasoning {
        /// The thoughts.
        text: String,
        /// Anthropic's proof that they are unchanged.
        signature: Option<String>,
    },
    /// Reasoning that Anthropic encrypted.
    RedactedReasoning(String),
}

impl Block {
    /// Text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    /// An image with a media type such as `image/png`.
    pub fn image(media_type: &str, bytes: impl AsRef<[u8]>) -> Self {
        Self::image_base64(media_type, &BASE64_STANDARD.encode(bytes))
    }

    pub(crate) fn image_base64(media_type: &str, data: &str) -> Self {
        Self::Image(format!("data:{media_type};base64,{data}"))
    }

    /// Reads the block formats of LangChain, OpenAI and Anthropic.
    pub(crate) fn from_json(block: &Value) -> Result<Self, String> {
        let find = |paths: &[&str]| paths.iter().find_map(|path| block.pointer(path)?.as_str());
        let kind = find(&["/type"]).ok_or("a content block needs a `type`")?;
        let need = |paths: &[&str]| {
            find(paths).ok_or_else(|| format!("a content block of type `{kind}` needs a string `{}`", &paths[0][1..]))
        };
        Ok(match kind {
            "text" => Self::text(need(&["/text"])?),
            "image_url" => Self::Image(need(&["/image_url", "/image_url/url"])?.into()),
            "image" => match find(&["/url", "/source/url"]) {
                Some(url) => Self::Image(url.into()),
                None => Self::image_base64(
                    need(&["/mime_type", "/mimeType", "/source/media_type"])?,
                    need(&["/base64", "/data", "/source/data"])?,
                ),
            },
            "reasoning" | "thinking" => Self::Reasoning {
                text: need(&["/reasoning", "/thinking"])?.into(),
                signature: find(&["/signature"]).map(str::to_owned),
            },
            "redacted_thinking" => Self::RedactedReasoning(need(&["/data"])?.into()),
            _ => return Err(format!("a content block of type `{kind}` is not supported; send text or an image")),
        })
    }

    pub(crate) fn to_json(&self) -> Value {
        match self {
            Self::Text(text) => json!({"type": "text", "text": text}),
            Self::Image(url) => json!({"type": "image_url", "image_url": {"url": url}}),
            Self::Reasoning { text, signature: None } => json!({"type": "reasoning", "reasoning": text}),
            Self::Reasoning { text, signature } => {
                json!({"type": "thinking", "thinking": text, "signature": signature})
            }
            Self::RedactedReasoning(data) => json!({"type": "redacted_thinking", "data": data}),
        }
    }
}

impl Content {
    /// Its text blocks, each starting a new line.
    pub fn text(&self) -> Cow<'_, str> {
        let mut texts =
            self.blocks.iter().filter_map(|block| if let Block::Text(text) = block { Some(text) } else { None });
        let first = Cow::Borrowed(texts.next().map_or("", String::as_str));
        texts.fold(first, |all, text| Cow::Owned(all.into_owned() + "\n" + text))
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Content { blocks: if text.is_empty() { Vec::new() } else { vec![Block::Text(text)] } }
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Block> for Content {
    fn from(block: Block) -> Self {
        vec![block].into()
    }
}

impl From<Vec<Block>> for Content {
    fn from(mut blocks: Vec<Block>) -> Self {
        // Anthropic refuses an empty text block.
        blocks.retain(|block| !matches!(block, Block::Text(text) if text.is_empty()));
        Content { blocks }
    }
}

impl<const N: usize> From<[Block; N]> for Content {
    fn from(blocks: [Block; N]) -> Self {
        Vec::from(blocks).into()
    }
}

impl Serialize for Content {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match &*self.blocks {
            [] | [Block::Text(_)] => out.serialize_str(&self.text()),
            blocks => out.collect_seq(blocks.iter().map(Block::to_json)),
        }
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ContentVisitor)
    }
}

struct ContentVisitor;

impl ContentVisitor {
    fn blocks<E: Error>(blocks: Vec<Value>) -> Result<Content, E> {
        let read =
            |block| if let Value::String(text) = block { Ok(Block::Text(text)) } else { Block::from_json(&block) };
        blocks.into_iter().map(read).collect::<Result<Vec<_>, _>>().map(Content::from).map_err(E::custom)
    }
}

impl<'de> Visitor<'de> for ContentVisitor {
    type Value = Content;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or a list of content blocks")
    }

    fn visit_unit<E>(self) -> Result<Content, E> {
        Ok(Content::default())
    }

    fn visit_str<E>(self, text: &str) -> Result<Content, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, blocks: A) -> Result<Content, A::Error> {
        Self::blocks(Vec::deserialize(SeqAccessDeserializer::new(blocks))?)
    }

    fn visit_map<A: MapAccess<'de>>(self, block: A) -> Result<Content, A::Error> {
        Self::blocks(vec![Value::deserialize(MapAccessDeserializer::new(block))?])
    }
}
