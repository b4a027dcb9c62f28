//! Tools: functions that a model may call.

mod approval;
pub mod glue;
#[cfg(feature = "mcp")]
mod mcp;
mod set;

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use pregel_runtime::{AsyncCtx, BoxError};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use approval::{Approval, Decision};
#[cfg(feature = "mcp")]
pub use mcp::{Mcp, McpError};
pub use set::Tools;

use crate::message::Content;

/// A function that a model may call, with its name, description and schema. [`#[tool]`](macro@crate::tool) makes one.
#[derive(Clone)]
#[must_use]
pub struct Tool {
    name: String,
    description: String,
    schema: Arc<Value>,
    prepare: Arc<Prepare>,
    asks: Option<Arc<Asks>>,
}

/// Reads the arguments, so that nobody is asked to approve a call that cannot run.
type Prepare = dyn Fn(&Value) -> Result<Prepared, String> + Send + Sync;
type Prepared = Box<dyn FnOnce(Invocation) -> BoxFuture<'static, Result<Content, BoxError>> + Send>;
type Asks = dyn Fn(&Value) -> bool + Send + Sync;

/// The call that a tool is serving.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Invocation {
    /// The call's id, as the `TOOLS` stream names it.
    pub call_id: String,
    /// The task that runs it.
    pub ctx: AsyncCtx,
}

impl Tool {
    /// A tool from a closure. Its schema is that of `A`, a struct. A string or [`Content`] that it returns goes to
    /// the model as it is, and anything else as JSON.
    ///
    /// ```
    /// # use pregel_agent::Tool;
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Sum {
    ///     terms: Vec<f64>,
    /// }
    ///
    /// let sum = Tool::new("sum", "Adds numbers.", async |Sum { terms }, _| Ok(terms.iter().sum::<f64>()));
    /// assert_eq!(sum.schema()["required"][0], "terms");
    /// ```
    pub fn new<A, T, F>(
        name: impl Into<String>,
        description: impl Into<String>,
        run: impl Fn(A, Invocation) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        T: Serialize + 'static,
        F: Future<Output = Result<T, BoxError>> + Send + 'static,
    {
        // Not every provider follows `$ref`, so only a recursive type gets one.
        let settings = SchemaSettings::draft2020_12().with(|it| (it.inline_subschemas, it.meta_schema) = (true, None));
        let mut schema = settings.into_generator().into_root_schema_for::<A>();
        schema.remove("title");
        Self::with_schema(name, description, std::mem::take(schema.ensure_object()), run)
    }

    /// The same, with a schema that is known only at run time. `A` can then be a JSON value.
    pub fn with_schema<A, T, F>(
        name: impl Into<String>,
        description: impl Into<String>,
        mut schema: Map<String, Value>,
        run: impl Fn(A, Invocation) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + Send + 'static,
        T: Serialize + 'static,
        F: Future<Output = Result<T, BoxError>> + Send + 'static,
    {
        // OpenAI refuses an object schema without this key.
        schema.entry("properties").or_insert_with(|| Map::new().into());
        let run = Arc::new(run);
        let prepare = move |args: &Value| -> Result<Prepared, String> {
            let args: A = serde_path_to_error::deserialize(args).map_err(|error| format!("bad arguments: {error}"))?;
            let run = run.clone();
            Ok(Box::new(move |invocation| Box::pin(async move { content(run(args, invocation).await?) })))
        };
        let (name, description, schema) = (name.into(), description.into(), Arc::new(schema.into()));
        Tool { name, description, schema, prepare: Arc::new(prepare), asks: None }
    }

    /// The same tool under another name.
    pub fn named(self, name: impl Into<String>) -> Self {
        Tool { name: name.into(), ..self }
    }

    /// Pauses before each call with an [`Approval`], until a [`Decision`] answers it.
    pub fn needs_approval(self) -> Self {
        self.needs_approval_if(|_| true)
    }

    /// The same, for the calls whose arguments pass this test.
    pub fn needs_approval_if(self, test: impl Fn(&Value) -> bool + Send + Sync + 'static) -> Self {
        Tool { asks: Some(Arc::new(test)), ..self }
    }

    /// What the model calls it by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the model is told about it.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The JSON Schema of its arguments.
    pub fn schema(&self) -> &Value {
        &self.schema
    }
}

fn content(mut output: impl Serialize + 'static) -> Result<Content, BoxError> {
    if let Some(content) = (&mut output as &mut dyn Any).downcast_mut::<Content>() {
        return Ok(std::mem::take(content));
    }
    Ok(match serde_json::to_value(output)? {
        Value::String(text) => text.into(),
        json => json.to_string().into(),
    })
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tool").field("name", &self.name).finish_non_exhaustive()
    }
}
