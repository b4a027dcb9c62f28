//! The tools of an MCP server, through `rmcp`.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use pregel_runtime::BoxError;
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, JsonObject, ResourceContents};
use rmcp::service::RunningService;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{RoleClient, ServiceExt};

use super::Tool;
use super::set::is_name_char;
use crate::message::{Block, Content};

const TIMEOUT: Duration = Duration::from_secs(300);

/// A connection to an MCP server. It closes when this and all of its tools are dropped.
///
/// ```no_run
/// # use pregel_agent::prelude::*;
/// # async fn example(agent: Agent) -> Result<(), BoxError> {
/// let mut command = std::process::Command::new("python3");
/// command.arg("server.py");
/// let agent = agent.tools(Mcp::spawn(command).await?.tools().await?);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Mcp {
    client: Arc<RunningService<RoleClient, ()>>,
    timeout: Duration,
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
    /// Starts a server that talks on its standard input and output. It inherits this process's environment, API keys
    /// included, unless the command clears it.
    pub async fn spawn(command: std::process::Command) -> Result<Self, McpError> {
        let doing = format!("start the MCP server {:?}", command.get_program());
        let mut command = tokio::process::Command::from(command);
        command.kill_on_drop(true);
        Self::connect(TokioChildProcess::new(command).map_err(|error| McpError::new(doing, error))?).await
    }

    /// Connects to a server over Streamable HTTP, with a bearer token if it needs one.
    pub async fn http(url: &str, token: Option<&str>) -> Result<Self, McpError> {
        let client = crate::http::client().map_err(|error| McpError::new("make an HTTP client", error))?;
        let config = StreamableHttpClientTransportConfig::with_uri(url);
        let config = token.into_iter().fold(config, StreamableHttpClientTransportConfig::auth_header);
        Self::connect(StreamableHttpClientTransport::with_client(client, config)).await
    }

    /// Connects over any transport of `rmcp`.
    pub async fn connect<E, A>(transport: impl IntoTransport<RoleClient, E, A>) -> Result<Self, McpError>
    where
        E: std::error::Error + Send + Sync + 'static,
    {
        let client = within(TIMEOUT, "connect to the MCP server", ().serve(transport)).await?;
        Ok(Mcp { client: Arc::new(client), timeout: TIMEOUT })
    }

    /// How long the server may take for a call. The default is 5 minutes.
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Mcp { timeout, ..self }
    }

    /// The server's tools. In their names, a character that providers refuse becomes `_`.
    pub async fn tools(&self) -> Result<Vec<Tool>, McpError> {
        let listed = within(TIMEOUT, "list the MCP server's tools", self.client.list_all_tools()).await?;
        Ok(listed.into_iter().map(|tool| self.tool(tool)).collect())
    }

    fn tool(&self, tool: rmcp::model::Tool) -> Tool {
        let (server, name) = (self.clone(), tool.name.replace(|letter| !is_name_char(letter), "_"));
        let (description, schema) = (tool.description.unwrap_or_default(), Arc::unwrap_or_clone(tool.input_schema));
        Tool::with_schema(name, description, schema, move |args: JsonObject, _| {
            let (server, call) = (server.clone(), CallToolRequestParams::new(tool.name.clone()).with_arguments(args));
            async move { content(within(server.timeout, "call the MCP server", server.client.call_tool(call)).await?) }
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
