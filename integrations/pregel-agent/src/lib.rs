//! Tool-using, streaming, resumable LLM agents on [`pregel_runtime`].
//!
//! [`Agent`] is the prebuilt one. Its parts serve a graph of your own too: the [`Messages`] channel, any [`Model`],
//! and [`Tools`]. Its manual starts at `docs/agents.md`.
//!
//! | feature | adds |
//! |---|---|
//! | `providers` (default) | `ChatModel`: OpenAI-compatible endpoints and Anthropic |
//! | `mcp` (default) | `Mcp`: the tools of an MCP server |
//! | `sqlite` | the runtime's `SqliteSaver` |

// Each module imports only from those below it, except that tools report to the stream in the model's events.
mod agent;

mod model;
mod tool;

#[cfg(any(feature = "mcp", feature = "providers"))]
mod http;
mod message;

#[doc(hidden)]
pub mod __private {
    pub use crate::tool::glue::*;
}

pub use agent::{
    Agent, OutOfSteps, React, ReactInput, ReactNode, ReactOutput, ReactState, ReactUpdate, call_model, call_tool,
    route_calls,
};
pub use message::{Block, Content, Edit, Edits, Message, Messages, Role, ToolCall, Usage, Window};
#[cfg(feature = "providers")]
pub use model::ChatModel;
pub use model::{CallFragment, Chunk, MessageEvent, Model, ModelError, Reply, Request, Scripted, token};
/// Makes a tool of a function, blocking or `async`. The function stays as it is, and `name::tool()` gives the [`Tool`].
///
/// Its doc comment describes it to the model, and the doc comments of its parameters describe those.
///
/// ```
/// use pregel_agent::prelude::*;
///
/// struct Rates {
///     per_euro: f64,
/// }
///
/// /// Converts euros to the local currency.
/// #[tool]
/// fn convert(
///     /// The amount in euros.
///     euros: f64,
///     #[context] rates: &Rates,
/// ) -> f64 {
///     euros * rates.per_euro
/// }
///
/// let tool = convert::tool(Rates { per_euro: 11.5 });
/// assert_eq!(tool.schema()["properties"]["euros"]["description"], "The amount in euros.");
/// assert_eq!(convert(2.0, &Rates { per_euro: 11.5 }), 23.0);
/// ```
///
/// | parameter | gets |
/// |---|---|
/// | `a: T`, `a: &T`, `a: &str`, `a: &[T]` | The model's argument `a`. `T` has `Deserialize` and `JsonSchema`. |
/// | `a: Option<T>`, `a: Option<&str>` | The same, if the model gives it. |
/// | `#[context] db: &Db` | A value that is passed to `name::tool(db)`. |
/// | `#[call_id] id: &str` | The call's id. |
/// | `ctx: &Ctx`, or `ctx: &AsyncCtx` in an `async fn` | The task. |
///
/// It returns anything with `Serialize`, a [`Content`] with images, or a `Result` of either.
///
/// The model needs to be told what a tool does, so one without a doc comment does not compile:
///
/// ```compile_fail
/// #[pregel_agent::tool]
/// fn mystery() {}
/// ```
pub use pregel_agent_macros::tool;
pub use schemars;
pub use tool::{Approval, Decision, Invocation, Tool, Tools};
#[cfg(feature = "mcp")]
pub use tool::{Mcp, McpError};

/// What most agents use, with the runtime's prelude.
pub mod prelude {
    pub use pregel_agent_macros::tool;
    pub use pregel_runtime::prelude::*;
    pub use serde_json::json;

    // The code of `#[tool]` finds the crate by this name, whatever the user's manifest calls it.
    #[doc(hidden)]
    pub use crate as pregel_agent;
    #[cfg(feature = "providers")]
    pub use crate::ChatModel;
    #[cfg(feature = "mcp")]
    pub use crate::Mcp;
    pub use crate::{
        Agent, Approval, Decision, Edit, Edits, Message, MessageEvent, Messages, Model, React, ReactInput, Request,
        Role, Scripted, Tool, ToolCall, Tools, Window, call_model, call_tool, route_calls, token,
    };
}

#[cfg(all(doctest, feature = "mcp", feature = "providers"))]
mod manual {
    #[doc = include_str!("../docs/agents.md")]
    mod agents {}
    #[doc = include_str!("../docs/messages.md")]
    mod messages {}
    #[doc = include_str!("../docs/models.md")]
    mod models {}
    #[doc = include_str!("../docs/tools.md")]
    mod tools {}
}
