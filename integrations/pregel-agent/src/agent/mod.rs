//! The prebuilt agent: its settings here, and its graph in `react`.

mod react;

use std::fmt;
use std::sync::Arc;

use pregel_runtime::{AsyncCtx, BoxError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use react::{
    OutOfSteps, React, ReactInput, ReactNode, ReactOutput, ReactState, ReactUpdate, call_model, call_tool, route_calls,
};

use crate::message::{Message, Role, Window};
use crate::model::{AnyModel, Model, ModelError, Request};
use crate::tool::{Invocation, Tool, Tools};

/// The tool through which a model gives its structured output.
const OUTPUT_TOOL: &str = "final_answer";

/// A model with its prompt, tools and limits. It is the run context of the [`React`] graph, and cheap to clone.
///
/// ```
/// use pregel_agent::prelude::*;
///
/// /// Gives the weather in a city.
/// #[tool]
/// async fn weather(city: &str) -> String {
///     format!("Sunny in {city}")
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), BoxError> {
/// # let model = Scripted::new([
/// #     Message::calls([ToolCall::new("weather", json!({"city": "Oslo"}))]),
/// #     Message::assistant("It is sunny."),
/// # ]);
/// let agent = Agent::new(model).system("Be brief.").tool(weather::tool()).graph();
/// let output = agent.invoke_async(ReactInput::new("How is it in Oslo?")).await?.finished()?;
/// assert_eq!(output.messages[2].text(), "Sunny in Oslo");
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[must_use]
pub struct Agent(Arc<Settings>);

#[derive(Clone)]
struct Settings {
    model: AnyModel,
    system: String,
    tools: Tools,
    window: Window,
    max_steps: u32,
    has_output: bool,
}

/// The arguments of [`OUTPUT_TOOL`]. Providers want an object there, whatever `T` is.
#[derive(Deserialize, JsonSchema)]
#[schemars(description = "")]
struct Answer<T> {
    answer: T,
}

/// The arguments of an agent that serves as a tool.
#[derive(Deserialize, JsonSchema)]
#[schemars(description = "")]
struct Delegated {
    /// What to do, with all that is needed to do it.
    task: String,
}

impl Agent {
    /// An agent with no prompt and no tools.
    pub fn new(model: impl Model) -> Self {
        let (system, tools, window) = Default::default();
        Agent(Arc::new(Settings {
            model: AnyModel::new(model),
            system,
            tools,
            window,
            max_steps: 25,
            has_output: false,
        }))
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    /// The system prompt. It is sent with each request and never stored.
    pub fn system(self, prompt: impl Into<String>) -> Self {
        self.with(|settings| settings.system = prompt.into())
    }

    /// Adds a tool.
    pub fn tool(self, tool: Tool) -> Self {
        self.tools([tool])
    }

    /// Adds several tools.
    pub fn tools(self, tools: impl IntoIterator<Item = Tool>) -> Self {
        self.with(|settings| settings.tools.extend(tools))
    }

    /// Sends the model only the latest part of the conversation. By default it sees all.
    pub fn window(self, window: Window) -> Self {
        self.with(|settings| settings.window = window)
    }

    /// The most replies of the model for one input, after which the run fails with [`OutOfSteps`]. The default is 25.
    pub fn max_steps(self, steps: u32) -> Self {
        self.with(|settings| settings.max_steps = steps)
    }

    /// Makes each run end with a `T`, which [`ReactOutput::structured`] gives.
    ///
    /// The model hands it in through a tool named `final_answer`. It is asked again if the value is no `T`, or if
    /// it only writes text.
    pub fn output<T: DeserializeOwned + JsonSchema + Send + 'static>(self) -> Self {
        let description = "Gives your final answer and ends your turn. Always finish by calling this, once.";
        let tool = Tool::new(OUTPUT_TOOL, description, async |Answer::<T> { answer }, _| {
            drop(answer);
            Ok("Accepted.")
        });
        self.tool(tool).with(|settings| settings.has_output = true)
    }

    /// The graph that runs it.
    pub fn graph(&self) -> React {
        // A reply and its calls take two supersteps, and `max_steps` should be the limit that is met first.
        React::with_context(self.clone())
            .recursion_limit((self.0.max_steps as usize).saturating_mul(2).saturating_add(4))
    }

    /// Runs it once, with no thread, for a value of type `T`.
    ///
    /// ```
    /// # use pregel_agent::prelude::*;
    /// # #[tokio::main] async fn main() -> Result<(), BoxError> {
    /// # let model = Scripted::new([Message::calls([ToolCall::new("final_answer", json!({"answer": [2, 3, 5]}))])]);
    /// let primes: Vec<u32> = Agent::new(model).extract("Name three primes.").await?;
    /// assert_eq!(primes, [2, 3, 5]);
    /// # Ok(()) }
    /// ```
    pub async fn extract<T>(&self, messages: impl Into<crate::Edits>) -> Result<T, BoxError>
    where
        T: DeserializeOwned + JsonSchema + Send + 'static,
    {
        let graph = self.clone().output::<T>().graph();
        Ok(graph.invoke_async(ReactInput::new(messages)).await?.finished()?.structured()?)
    }

    /// This agent as a tool of another. It gets a task as text, works in a conversation of its own, and gives its
    /// last reply. Its steps are checkpointed and its questions reach the caller.
    pub fn into_tool(self, name: impl Into<String>, description: impl Into<String>) -> Tool {
        let graph = self.graph();
        Tool::new(name, description, move |Delegated { task }, Invocation { ctx, .. }| {
            let run = graph.within(&ctx).invoke_async(ReactInput::new(task));
            async move {
                let output = run.await?.finished()?;
                Ok(output.structured_response.clone().unwrap_or_else(|| output.text().into()))
            }
        })
    }

    /// One reply of its model, for a node of your own.
    pub async fn reply(&self, messages: &[Message], ctx: &AsyncCtx) -> Result<Message, ModelError> {
        let Settings { model, system, tools, window, has_output, .. } = &*self.0;
        let mut request = Request::windowed(messages, *window).with_system(system).with_tools(tools);
        if *has_output && messages.last().is_some_and(|last| last.role == Role::Assistant) {
            request.push(Message::user(format!("Give your answer by calling the tool `{OUTPUT_TOOL}`.")));
        }
        model.reply(request, ctx).await
    }

    /// Its tools, to serve calls in a node of your own.
    pub fn toolbox(&self) -> &Tools {
        &self.0.tools
    }
}

impl fmt::Debug for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Agent").field("tools", &&*self.0.tools).finish_non_exhaustive()
    }
}
