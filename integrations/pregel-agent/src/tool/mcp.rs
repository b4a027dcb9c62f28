//! The tools of an MCP server, through `rmcp`.

use std::fmt;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::lock::Mutex;
use pregel_runtime::BoxError;
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, JsonObject, ResourceContents};
use rmcp::service::RunningService;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{RoleClient, ServiceError, ServiceExt};

use super::Tool;
use super::set::is_name_char;
use crate::message::{Block, Content};

const TIMEOUT: Duration = Duration::from_secs(300);
const CONNECT: &str = "connect to the MCP server";

/// A connection to an MCP server. It closes when this and all of its tools are dropped.
///
/// ```no_run
/// # use pregel_agent::prelude::*;
/// # async fn example(agent: Agent) -> Result<(), BoxError> {
/// let server = Mcp::spawn(|| {
///     let mut command = std::process::Command::new("python3");
///     command.arg("server.py");
///     command
/// });
/// let agent = agent.tools(server.await?.tools().await?);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Mcp {
    link: Arc<Link>,
    timeout: Duration,
}

type Client = RunningService<RoleClient, ()>;

/// A connection, and the way to make it again.
struct Link {
    dial: Box<dyn Fn() -> BoxFuture<'static, Result<Client, McpError>> + Send + Sync>,
    /// It is held while connecting, so that calls that find the connection lost share one new one.
    client: Mutex<Option<Arc<Client>>>,
}

impl Link {
    async fn client(&self) -> Result<Arc<Client>, McpError> {
        let mut client = self.client.lock().await;
        match client.as_ref().filter(|client| !client.is_transport_closed()) {
            Some(open) => Ok(open.clone()),
            None => Ok(client.insert(Arc::new((self.dial)().await?)).clone()),
        }
    }

    /// A request that meets a lost connection fails and is not sent again, because it may have taken effect.
    async fn request<T, F>(&self, send: impl FnOnce(Arc<Client>) -> F) -> Result<T, BoxError>
    where
        F: Future<Output = Result<T, ServiceError>>,
    {
        let used = self.client().await?;
        let outcome = send(used.clone()).await;
        // A request can learn of the loss before the client shows it.
        if matches!(outcome, Err(ServiceError::TransportClosed)) {
            self.client.lock().await.take_if(|client| Arc::ptr_eq(client, &used));
        }
        Ok(outcome?)
    }
}

/// An MCP server could not be reached, or did not answer.
#[derive(Debug)]
pub struct McpError {
    doing: String,
    source: BoxError,
}

impl McpError {
    fn new(doing: impl Into<String>, source: impl Into<BoxError>) -> Self {
        McpError { doing: doing.into(), source: source.into() }
    }
}

async fn within<T, E: Into<BoxError>>(
    timeout: Duration,
    doing: &str,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, McpError> {
    match tokio::time::timeout(timeout, work).await {
        Ok(outcome) => outcome.map_err(|error| McpError::new(doing, error)),
        Err(_) => Err(McpError::new(doing, format!("no answer in {timeout:?}"))),
    }
}

impl Mcp {
    /// Starts a server that talks on its standard input and output, and starts it again for the next call if it dies.
    /// It inherits this process's environment, API keys included, unless the command clears it.
    pub async fn spawn(command: impl Fn() -> Command + Send + Sync + 'static) -> Result<Self, McpError> {
        Self::connect(move || {
            let mut command = tokio::process::Command::from(command());
            let program = command.as_std().get_program().to_owned();
            command.kill_on_drop(true);
            TokioChildProcess::new(command).map_err(|error| format!("{program:?} does not start: {error}").into())
        })
        .await
    }

    /// Connects to a server over Streamable HTTP, with a bearer token if it needs one.
    pub async fn http(url: &str, token: Option<&str>) -> Result<Self, McpError> {
        let client = crate::http::client().map_err(|error| McpError::new("make an HTTP client", error))?;
        let config = StreamableHttpClientTransportConfig::with_uri(url);
        let config = token.into_iter().fold(config, StreamableHttpClientTransportConfig::auth_header);
        Self::connect(move || Ok(StreamableHttpClientTransport::with_client(client.clone(), config.clone()))).await
    }

    /// Connects over any transport of `rmcp`. The function is called again whenever a call finds the connection lost.
    pub async fn connect<T, E, A>(
        transport: impl Fn() -> Result<T, BoxError> + Send + Sync + 'static,
    ) -> Result<Self, McpError>
    where
        T: IntoTransport<RoleClient, E, A> + Send + 'static,
        E: std::error::Error + Send + Sync + 'static,
        A: 'static,
    {
        let dial = move || -> BoxFuture<'static, _> {
            let transport = transport();
            Box::pin(async move {
                let transport = transport.map_err(|error| McpError::new(CONNECT, error))?;
                within(TIMEOUT, CONNECT, ().serve(transport)).await
            })
        };
        let link = Link { dial: Box::new(dial), client: Mutex::new(None) };
        link.client().await?;
        Ok(Mcp { link: Arc::new(link), timeout: TIMEOUT })
    }

    /// How long the server may take for a call. The default is 5 minutes.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Mcp { timeout, ..self }
    }

    /// The server's tools. In their names, a character that providers refuse becomes `_`.
    pub async fn tools(&self) -> Result<Vec<Tool>, McpError> {
        let listed = self.link.request(|client| async move { client.list_all_tools().await });
        let listed = within(TIMEOUT, "list the MCP server's tools", listed).await?;
        Ok(listed.into_iter().map(|tool| self.tool(tool)).collect())
    }

    fn tool(&self, tool: rmcp::model::Tool) -> Tool {
        let (server, name) = (self.clone(), tool.name.replace(|letter| !is_name_char(letter), "_"));
        let (description, schema) = (tool.description.unwrap_or_default(), Arc::unwrap_or_clone(tool.input_schema));
        Tool::with_schema(name, description, schema, move |args: JsonObject, _| {
            let (server, call) = (server.clone(), CallToolRequestParams::new(tool.name.clone()).with_arguments(args));
            async move {
                let result = server.link.request(|client| async move { client.call_tool(call).await });
                content(within(server.timeout, "call the MCP server", result).await?)
            }
        })
    }
}

fn content(result: CallToolResult) -> Result<Content, BoxError> {
    let mut blocks: Vec<_> = result.content.into_iter().map(block).collect();
    if blocks.is_empty() {
        blocks.extend(result.structured_content.map(|json| Block::Text(json.to_string())));
    }
    let content = Content::from(blocks);
    if result.is_error == Some(true) { Err(content.text().into()) } else { Ok(content) }
}

fn block(block: ContentBlock) -> Block {
    let unreadable = || Block::text("[The tool returned data that is neither text nor an image.]");
    match block {
        ContentBlock::Text(text) => Block::Text(text.text),
        ContentBlock::Image(image) => Block::image_base64(&image.mime_type, &image.data),
        ContentBlock::ResourceLink(link) => Block::Text(format!("[{}]({})", link.name, link.uri)),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => Block::Text(text),
            _ => unreadable(),
        },
        _ => unreadable(),
    }
}

impl fmt::Debug for Mcp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mcp").finish_non_exhaustive()
    }
}

impl fmt::Display for McpError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot {}: {}", self.doing, self.source)
    }
}

impl std::error::Error for McpError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.source)
    }
}
