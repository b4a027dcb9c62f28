//! Models behind a provider's API, through `genai`: the settings and the retries.

mod receive;
mod send;

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use genai::adapter::AdapterKind;
use genai::chat::{ChatOptions, ReasoningEffort};
use genai::resolver::{AuthData, Endpoint};
use genai::{ModelIden, ServiceTarget};
use serde_json::{Map, Value};

use super::{Model, ModelError, Reply, Request};

/// The longest wait before a retry. If a provider asks for more, the call fails at once.
const MAX_WAIT: Duration = Duration::from_secs(120);

/// How much of a provider's error is kept, in bytes.
const MAX_ERROR: usize = 2000;

const HOW_TO_SET: &str = "set PREGEL_MODEL to `openai:NAME` or `anthropic:NAME`, and OPENAI_API_KEY or \
    ANTHROPIC_API_KEY. For another server, set PREGEL_BASE_URL too, as in http://localhost:11434/v1, and \
    PREGEL_API_KEY if it needs a key";

/// A model behind an OpenAI-compatible endpoint or Anthropic's API. Clones share their connections.
///
/// Rate limits, server errors and replies that break off are retried, after as long as `Retry-After` asks.
///
/// ```
/// # use pregel_agent::ChatModel;
/// let local = ChatModel::openai("qwen3").base_url("http://localhost:11434/v1").temperature(0.0);
/// ```
#[derive(Clone)]
#[must_use]
pub struct ChatModel {
    api: &'static Api,
    name: String,
    base_url: Option<String>,
    api_key: Option<String>,
    options: ChatOptions,
    parameters: Map<String, Value>,
    retries: usize,
    retry_delay: Duration,
    client: Arc<OnceLock<Result<genai::Client, ModelError>>>,
}

struct Api {
    name: &'static str,
    adapter: AdapterKind,
    base_url: &'static str,
    key_variable: &'static str,
}

static OPENAI: Api = Api {
    name: "openai",
    adapter: AdapterKind::OpenAI,
    base_url: "https://api.openai.com/v1",
    key_variable: "OPENAI_API_KEY",
};

static ANTHROPIC: Api = Api {
    name: "anthropic",
    adapter: AdapterKind::Anthropic,
    base_url: "https://api.anthropic.com/v1",
    key_variable: "ANTHROPIC_API_KEY",
};

type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl ChatModel {
    /// A model that speaks OpenAI's Chat Completions. At OpenAI itself the key comes from `OPENAI_API_KEY`.
    pub fn openai(name: impl Into<String>) -> Self {
        Self::new(&OPENAI, name.into())
    }

    /// A model that speaks Anthropic's Messages. At Anthropic itself the key comes from `ANTHROPIC_API_KEY`.
    pub fn anthropic(name: impl Into<String>) -> Self {
        Self::new(&ANTHROPIC, name.into())
    }

    /// The model that `PREGEL_MODEL` names, as `openai:NAME` or `anthropic:NAME`. `PREGEL_BASE_URL` and
    /// `PREGEL_API_KEY` are optional.
    ///
    /// # Errors
    /// If a setting is missing or not usable. The error says how to set it.
    pub fn from_env() -> Result<Self, ModelError> {
        Self::configured(&environment)
    }

    fn configured(environment: Environment<'_>) -> Result<Self, ModelError> {
        let refuse = |reason| ModelError::Config(format!("{reason}; {HOW_TO_SET}"));
        let setting = environment("PREGEL_MODEL").ok_or_else(|| refuse("no model is configured"))?;
        let named = |api: &'static Api| Some(Self::new(api, setting.strip_prefix(api.name)?.strip_prefix(':')?.into()));
        let model = [&OPENAI, &ANTHROPIC].into_iter().find_map(named).filter(|model| !model.name.is_empty());
        let mut model = model.ok_or_else(|| refuse("PREGEL_MODEL does not name an API and a model"))?;
        (model.base_url, model.api_key) = (environment("PREGEL_BASE_URL"), environment("PREGEL_API_KEY"));
        model.access(environment)?;
        Ok(model)
    }

    fn new(api: &'static Api, name: String) -> Self {
        let options = ChatOptions::default()
            .with_capture_usage(true)
            .with_capture_tool_calls(true)
            .with_capture_reasoning_content(true);
        let (base_url, api_key, parameters, client) = Default::default();
        let retry_delay = Duration::from_millis(500);
        ChatModel { api, name, base_url, api_key, options, parameters, retries: 4, retry_delay, client }
            .idle_timeout(Duration::from_secs(600))
    }

    /// Talks to this server, as in `http://localhost:8080/v1`. It is sent only a key given with
    /// [`api_key`](Self::api_key), never the provider's from the environment.
    pub fn base_url(self, url: impl Into<String>) -> Self {
        ChatModel { base_url: Some(url.into()), ..self }
    }

    /// The API key.
    pub fn api_key(self, key: impl Into<String>) -> Self {
        ChatModel { api_key: Some(key.into()), ..self }
    }

    /// The sampling temperature.
    pub fn temperature(self, temperature: f64) -> Self {
        ChatModel { options: self.options.with_temperature(temperature), ..self }
    }

    /// The most tokens in a reply.
    pub fn max_tokens(self, tokens: u32) -> Self {
        ChatModel { options: self.options.with_max_tokens(tokens), ..self }
    }

    /// Any other field of the request's body, such as `seed` or `thinking`.
    pub fn parameter(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.parameters.insert(name.into(), value.into());
        self
    }

    /// How often a transient failure is retried, and the first wait, which then doubles and has jitter added.
    /// The default is 4 times, from 0.5 s.
    pub fn retries(self, retries: usize, first_wait: Duration) -> Self {
        ChatModel { retries, retry_delay: first_wait.min(MAX_WAIT), ..self }
    }

    /// How long the server may be silent before the reply counts as broken. The default is 10 minutes.
    pub fn idle_timeout(self, timeout: Duration) -> Self {
        ChatModel {
            options: self.options.with_stream_header_timeout(timeout).with_stream_read_timeout(timeout),
            ..self
        }
    }

    /// Where requests go, and with which key. A server of one's own may need none.
    fn access(&self, environment: Environment<'_>) -> Result<(reqwest::Url, String), ModelError> {
        let Api { base_url, key_variable, .. } = self.api;
        let key = match (&self.api_key, &self.base_url) {
            (Some(key), _) => key.clone(),
            (None, Some(_)) => String::new(),
            (None, None) => environment(key_variable)
                .ok_or_else(|| ModelError::Config(format!("the model needs an API key; set {key_variable}")))?,
        };
        if !key.trim().chars().all(|letter| letter.is_ascii_graphic()) {
            return Err(ModelError::Config("the API key has a character that a header cannot hold".into()));
        }
        let url = reqwest::Url::parse(self.base_url.as_deref().unwrap_or(base_url));
        let mut url = url.ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            ModelError::Config("the base URL is not an http or https URL such as http://localhost:8080/v1".into())
        })?;
        url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
        Ok((url, key.trim().to_owned()))
    }

    fn client(&self) -> Result<&genai::Client, ModelError> {
        let make = || {
            let client =
                crate::http::client().and_then(|http| Ok(genai::Client::builder().with_reqwest(http).build()?));
            client.map_err(|error| ModelError::Config(format!("cannot make an HTTP client: {error}")))
        };
        self.client.get_or_init(make).as_ref().map_err(Clone::clone)
    }

    async fn attempt(
        &self,
        (url, key): &(reqwest::Url, String),
        request: &Request<'_>,
        reply: &mut Reply<'_>,
    ) -> Result<(), ModelError> {
        // genai would take the end of a name such as `qwen3-max` for a reasoning effort.
        let guard = if ReasoningEffort::from_model_name(&self.name).0.is_some() { "-" } else { "" };
        let target = ServiceTarget {
            endpoint: Endpoint::from_owned(url.as_str()),
            auth: AuthData::Key(key.clone()),
            model: ModelIden::new(self.api.adapter, format!("{}{guard}", self.name)),
        };
        let mut parameters = self.parameters.clone();
        parameters.insert("model".into(), self.name.clone().into());
        let options = self.options.clone().with_extra_body(parameters.into());
        let sent = self.client()?.exec_chat_stream(target, send::request(request, self.api.adapter), Some(&options));
        let stream = sent.await.map_err(|error| receive::failure(&error))?.stream;
        reply.metadata("model_name", &*self.name);
        receive::read(stream, reply).await
    }
}

impl Model for ChatModel {
    async fn write(&self, request: &Request<'_>, reply: &mut Reply<'_>) -> Result<(), ModelError> {
        let access = self.access(&environment)?;
        let backoff = ExponentialBuilder::new().with_min_delay(self.retry_delay).with_max_delay(MAX_WAIT / 2);
        let mut waits = backoff.with_max_times(self.retries).with_jitter().build();
        loop {
            let Err(error) = self.attempt(&access, request, reply).await else { return Ok(()) };
            let error = scrubbed(error, [&access.1, access.0.query().unwrap_or_default()]);
            let asked = if let ModelError::Status { retry_after, .. } = error { retry_after } else { None };
            let wait = waits.next().map(|wait| wait.max(asked.unwrap_or_default()));
            let Some(wait) = wait.filter(|wait| error.is_transient() && *wait <= MAX_WAIT) else { return Err(error) };
            tracing::warn!(model = self.name, %error, ?wait, "retrying a model call");
            reply.restart().await;
            tokio::time::sleep(wait).await;
        }
    }
}

/// The error without these secrets, and short enough to store.
fn scrubbed(mut error: ModelError, secrets: [&str; 2]) -> ModelError {
    let (ModelError::Config(text)
    | ModelError::Status { body: text, .. }
    | ModelError::Broken(text)
    | ModelError::Other(text)) = &mut error;
    for secret in secrets.into_iter().filter(|secret| !secret.is_empty()) {
        *text = text.replace(secret, "[redacted]");
    }
    text.truncate(text.floor_char_boundary(MAX_ERROR));
    error
}

impl fmt::Debug for ChatModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChatModel").field("api", &self.api.name).field("name", &self.name).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The URL and key that these variables lead to. Nothing is sent.
    fn access(variables: &[(&str, &str)]) -> Result<(String, String), String> {
        let environment = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        let access = ChatModel::configured(&environment).and_then(|model| model.access(&environment));
        access.map(|(url, key)| (url.into(), key)).map_err(|error| error.to_string())
    }

    #[test]
    fn a_providers_key_goes_to_that_provider_alone() {
        let mut variables =
            vec![("PREGEL_MODEL", "anthropic:m"), ("ANTHROPIC_API_KEY", "a\n"), ("OPENAI_API_KEY", "o")];
        assert_eq!(access(&variables), Ok(("https://api.anthropic.com/v1/".into(), "a".into())));
        variables.push(("PREGEL_BASE_URL", "http://localhost:8080/v1"));
        assert_eq!(access(&variables), Ok(("http://localhost:8080/v1/".into(), String::new())));
        variables.push(("PREGEL_API_KEY", "own"));
        assert_eq!(access(&variables).unwrap().1, "own");
    }

    #[test]
    fn a_missing_or_bad_setting_is_named() {
        let model = ("PREGEL_MODEL", "openai:qwen3:8b");
        for (variables, expected) in [
            (&[][..], "no model is configured; set PREGEL_MODEL"),
            (&[("PREGEL_MODEL", "qwen3")], "does not name an API and a model"),
            (&[("PREGEL_MODEL", "openai:")], "does not name an API and a model"),
            (&[model], "set OPENAI_API_KEY"),
            (&[model, ("PREGEL_BASE_URL", "localhost:8080")], "not an http or https URL"),
            (&[model, ("PREGEL_API_KEY", "a\nb")], "a header cannot hold"),
        ] {
            let error = access(variables).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
