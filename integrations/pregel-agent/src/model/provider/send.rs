//! A request in `genai`'s types. Where those lack something that Anthropic has, its own JSON is passed through.

use genai::adapter::AdapterKind;
use genai::chat::{
    self, Binary, ChatMessage, ChatRequest, ChatRole, ContentPart, CustomPart, MessageContent, ToolResponse,
};
use serde_json::{Value, json};

use crate::message::{Block, Message, Role, ToolCall};
use crate::model::Request;

pub(super) fn request(request: &Request<'_>, adapter: AdapterKind) -> ChatRequest {
    let is_anthropic = adapter == AdapterKind::Anthropic;
    let mut messages: Vec<_> = request.system().map(ChatMessage::system).into_iter().collect();
    let all: Vec<_> = request.messages().collect();
    for group in all.chunk_by(|one, next| one.call_id().is_some() && next.call_id().is_some()) {
        let role = match group[0].role {
            Role::System => ChatRole::System,
            Role::User => ChatRole::User,
            Role::Assistant => ChatRole::Assistant,
            Role::Tool { .. } => {
                messages.extend(if is_anthropic { vec![anthropic_results(group)] } else { openai_results(group) });
                continue;
            }
        };
        let blocks = group[0].content.blocks.iter().flat_map(|block| part(block, is_anthropic));
        messages.push(message(role, blocks.chain(group[0].tool_calls.iter().map(call))));
    }
    let tools = request.tools().iter().map(|tool| {
        chat::Tool::new(tool.name()).with_description(tool.description()).with_schema(tool.schema().clone())
    });
    // OpenAI refuses an empty list of tools.
    if request.tools().is_empty() { ChatRequest::new(messages) } else { ChatRequest::new(messages).with_tools(tools) }
}

fn message(role: ChatRole, parts: impl Iterator<Item = ContentPart>) -> ChatMessage {
    ChatMessage::new(role, MessageContent::from_parts(parts.collect::<Vec<_>>()))
}

fn custom(data: Value) -> ContentPart {
    ContentPart::Custom(CustomPart { model_iden: None, data })
}

/// Reasoning goes back only in the format that it came in.
fn part(block: &Block, is_anthropic: bool) -> Option<ContentPart> {
    match block {
        Block::Text(text) => Some(text.into()),
        _ if is_anthropic => anthropic_block(block).map(custom),
        Block::Image(url) => Some(Binary::from_url("image/*", url, None).into()),
        Block::Reasoning { text, signature: None } => Some(ContentPart::ReasoningContent(text.clone())),
        Block::Reasoning { .. } | Block::RedactedReasoning(_) => None,
    }
}

fn anthropic_block(block: &Block) -> Option<Value> {
    match block {
        Block::Image(url) => {
            let source = match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
                Some((media_type, data)) => json!({"type": "base64", "media_type": media_type, "data": data}),
                None => json!({"type": "url", "url": url}),
            };
            Some(json!({"type": "image", "source": source}))
        }
        Block::Reasoning { signature: None, .. } => None,
        _ => Some(block.to_json()),
    }
}

fn call(call: &ToolCall) -> ContentPart {
    // Providers refuse a history with arguments that are no object. The call's result tells the model what was wrong.
    let fn_arguments = if call.args.is_object() { call.args.clone() } else { json!({"malformed": call.args}) };
    chat::ToolCall { call_id: call.id.clone(), fn_name: call.name.clone(), fn_arguments, thought_signatures: None }
        .into()
}

/// Anthropic wants the results of one reply in one message.
fn anthropic_results(results: &[&Message]) -> ChatMessage {
    let parts = results.iter().map(|result| {
        let content: Vec<_> = result.content.blocks.iter().filter_map(anthropic_block).collect();
        let (id, is_error) = (result.call_id(), result.is_error());
        custom(json!({"type": "tool_result", "tool_use_id": id, "is_error": is_error, "content": content}))
    });
    message(ChatRole::Tool, parts)
}

/// OpenAI takes images only from the user, so those of tools follow in a message of their own.
fn openai_results(results: &[&Message]) -> Vec<ChatMessage> {
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for result in results {
        let id = result.call_id().unwrap_or_default();
        texts.push(ToolResponse::new(id, result.text()).into());
        for image in result.content.blocks.iter().filter(|block| matches!(block, Block::Image(_))) {
            images.push(format!("An image from the result of the tool call {id}:").into());
            images.extend(part(image, false));
        }
    }
    let images = (!images.is_empty()).then(|| message(ChatRole::User, images.into_iter()));
    [message(ChatRole::Tool, texts.into_iter())].into_iter().chain(images).collect()
}
