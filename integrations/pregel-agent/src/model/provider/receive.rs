//! A reply from `genai`'s stream, and its errors as ours.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use futures_util::StreamExt;
use genai::chat::{ChatStream, ChatStreamEvent, ContentPart, StopReason, StreamEnd, ToolCall};
use reqwest::header::HeaderMap;
use serde_json::Value;
use tracing::Dispatch;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use crate::message::{Block, Usage};
use crate::model::{ModelError, Reply};

/// genai logs a failed response whole, and a server may quote the key in it. Under `Dispatch::none()`, which is not
/// registered, `tracing` would turn a call site off for good.
static SILENCE: LazyLock<Dispatch> = LazyLock::new(|| Dispatch::new(NoSubscriber::new()));

/// A reply counts only once the provider has marked its end, so no call of a broken one ever runs.
pub(super) async fn read(mut stream: ChatStream, reply: &mut Reply<'_>) -> Result<(), ModelError> {
    let mut calls = Calls::default();
    while let Some(event) = stream.next().with_subscriber(SILENCE.clone()).await {
        reply.heartbeat();
        match event.map_err(|error| failure(&error))? {
            ChatStreamEvent::Chunk(chunk) => reply.text(&chunk.content).await,
            ChatStreamEvent::ReasoningChunk(chunk) => reply.reasoning(&chunk.content).await,
            ChatStreamEvent::ToolCallChunk(chunk) => calls.add(chunk.tool_call, reply).await,
            ChatStreamEvent::End(end) => {
                if let Some(StopReason::MaxTokens(_)) = end.captured_stop_reason {
                    calls.cut_off(reply).await;
                }
                finish(end, reply);
                return Ok(());
            }
            ChatStreamEvent::Start | ChatStreamEvent::Heartbeat | ChatStreamEvent::ThoughtSignatureChunk(_) => {}
        }
    }
    Err(ModelError::Broken("the stream ended early".into()))
}

/// The id and the arguments so far of each call, at its index in the reply.
///
/// genai's own list at the end is not used: it repeats a call if the provider's indexes do not start at 0.
#[derive(Default)]
struct Calls(Vec<(String, String)>);

impl Calls {
    /// Each of genai's chunks has all of its call's arguments so far.
    async fn add(&mut self, call: ToolCall, reply: &mut Reply<'_>) {
        let args = if let Value::String(text) = call.fn_arguments { text } else { call.fn_arguments.to_string() };
        let known = self.0.iter().rposition(|(id, earlier)| *id == call.call_id && args.starts_with(earlier));
        let index = match known {
            Some(index) => index,
            None => {
                self.0.push((call.call_id.clone(), String::new()));
                reply.call(&call.call_id, &call.fn_name).await
            }
        };
        reply.arguments(index, &args[self.0[index].1.len()..]).await;
        self.0[index].1 = args;
    }

    /// A call that met the token limit before its arguments began must not pass for one without arguments.
    async fn cut_off(&self, reply: &mut Reply<'_>) {
        if self.0.last().is_some_and(|(_, args)| args.trim().is_empty()) {
            reply.arguments(self.0.len() - 1, "{").await;
        }
    }
}

fn finish(end: StreamEnd, reply: &mut Reply<'_>) {
    if let Some(usage) = end.captured_usage {
        let count = |tokens: Option<i32>| tokens.and_then(|tokens| tokens.try_into().ok()).unwrap_or(0);
        reply.usage(Usage::new(count(usage.prompt_tokens), count(usage.completion_tokens)));
    }
    if let Some(reason) = end.captured_stop_reason {
        reply.metadata("finish_reason", reason.raw());
    }
    // Anthropic's reasoning comes in blocks, each after its signature. That of the others is one text.
    let (mut blocks, mut signature) = (Vec::new(), None);
    for part in end.captured_content.into_iter().flatten() {
        match part {
            ContentPart::ThoughtSignature(next) => signature = Some(next),
            ContentPart::ReasoningContent(text) => blocks.push(Block::Reasoning { text, signature: signature.take() }),
            ContentPart::Custom(part) => blocks.extend(Block::from_json(&part.data)),
            _ => {}
        }
    }
    if blocks.is_empty() {
        blocks.extend(end.captured_reasoning_content.map(|text| Block::Reasoning { text, signature: None }));
    }
    blocks.into_iter().for_each(|block| reply.block(block));
}

pub(super) fn failure(error: &genai::Error) -> ModelError {
    match error {
        genai::Error::WebStream { error, .. } => {
            error.downcast_ref().map_or_else(|| ModelError::Broken(describe(&**error)), failure)
        }
        genai::Error::HttpError { status, body, headers, .. } => {
            ModelError::Status { code: status.as_u16(), body: body.clone(), retry_after: retry_after(headers) }
        }
        genai::Error::ChatResponse { body, .. } => match status_in_stream(body.get("error").unwrap_or(body)) {
            Some(code) => ModelError::Status { code, body: body.to_string(), retry_after: None },
            None => ModelError::Broken(body.to_string()),
        },
        // The last event of a stream that was cut is half a JSON value.
        genai::Error::StreamParse { serde_error, .. } => ModelError::Broken(format!("a bad event: {serde_error}")),
        error => ModelError::Other(error.to_string()),
    }
}

/// The status that an error stands for which came after the response had begun with 200.
fn status_in_stream(error: &Value) -> Option<u16> {
    let code = error["code"].as_u64().and_then(|code| code.try_into().ok()).filter(|code| (400..600).contains(code));
    code.or_else(|| match error["type"].as_str()? {
        "invalid_request_error" => Some(400),
        "authentication_error" => Some(401),
        "permission_error" => Some(403),
        _ => None,
    })
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let number =
        |name, per_second: f64| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? / per_second).ok();
    let date = || httpdate::parse_http_date(header("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    number("retry-after-ms", 1000.0).or_else(|| number("retry-after", 1.0)).or_else(date)
}

/// An error with its causes, since that of an HTTP client says little by itself.
fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| (*error).source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
