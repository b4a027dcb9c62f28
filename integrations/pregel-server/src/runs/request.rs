//! The body that asks for a run, and what it means to the runtime.

use std::time::{Duration, SystemTime};

use pregel_runtime::checkpoint::{Durability, Metadata};
use pregel_runtime::{AnyNode, CheckpointId, Command, Graph, InterruptId, Untyped};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Modes;
use crate::app::{Address, App, GRAPH_ID};
use crate::error::{Refusal, Reply};
use crate::records::Strategy;

#[derive(Serialize, Deserialize)]
pub(crate) struct RunRequest {
    pub assistant_id: String,
    pub metadata: Option<Metadata>,
    pub multitask_strategy: Option<Strategy>,
    pub if_not_exists: Option<IfNotExists>,
    pub on_disconnect: Option<Disconnect>,
    pub on_completion: Option<Completion>,
    pub stream_mode: Option<OneOrMany<String>>,
    stream_subgraphs: Option<bool>,
    input: Option<Value>,
    command: Option<CommandBody>,
    config: Option<Config>,
    checkpoint: Option<Address>,
    checkpoint_id: Option<CheckpointId>,
    interrupt_before: Option<OneOrMany<String>>,
    interrupt_after: Option<OneOrMany<String>>,
    durability: Option<Durability>,
    checkpoint_during: Option<bool>,
    after_seconds: Option<f64>,
    /// Every stream can be resumed, and every answer is checked, so these two change nothing.
    stream_resumable: Option<bool>,
    strict_resume: Option<bool>,
    /// The clients add it by themselves where LangSmith is set up.
    langsmith_tracer: Option<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum IfNotExists {
    Create,
    Reject,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Disconnect {
    Cancel,
    Continue,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Completion {
    Delete,
    Keep,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "it is neither a usable value nor a list of them")]
pub(crate) enum OneOrMany<T> {
    Many(Vec<T>),
    One(T),
}

impl<T> OneOrMany<T> {
    fn items(&self) -> &[T] {
        match self {
            Self::Many(items) => items,
            Self::One(item) => std::slice::from_ref(item),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Config {
    recursion_limit: Option<usize>,
    tags: Option<Vec<String>>,
    metadata: Option<Metadata>,
    configurable: Option<Metadata>,
}

#[derive(Serialize, Deserialize)]
struct CommandBody {
    resume: Option<Value>,
    update: Option<Value>,
    goto: Option<OneOrMany<Target>>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
enum Target {
    Node(String),
    Send {
        node: String,
        #[serde(alias = "arg", alias = "args")]
        input: Value,
    },
}

fn nodes(graph: &Graph<Untyped>, field: &str, names: &OneOrMany<String>) -> Reply<Vec<AnyNode>> {
    let names: Vec<&str> = match names.items() {
        [all] if all == "*" => graph.wiring().nodes.iter().skip(1).map(|node| node.name).collect(),
        names => names.iter().map(String::as_str).collect(),
    };
    names.into_iter().map(|name| graph.node(name).map_err(|error| Refusal::field(field, error))).collect()
}

/// An object whose keys are all ids of questions answers each of them. Anything else is one answer.
fn answers(resume: &Value) -> Command<Untyped> {
    let by_id = resume.as_object().filter(|map| !map.is_empty()).and_then(|map| {
        map.iter().try_fold(Command::proceed(), |command, (id, answer)| {
            Some(command.and_answer(id.parse::<InterruptId>().ok().filter(|_| id.len() == 32)?, answer))
        })
    });
    by_id.unwrap_or_else(|| Command::resume(resume))
}

impl RunRequest {
    /// Refuses all that can be known to be wrong before the run has its thread.
    pub(super) fn check(&self, app: &App, has_thread: bool) -> Reply<()> {
        drop(self.start(&self.configure(app)?)?);
        self.modes()?;
        if self.after_seconds.is_some_and(|seconds| Duration::try_from_secs_f64(seconds).is_err()) {
            return Err(Refusal::field("after_seconds", "it is not a length of time"));
        }
        match (has_thread, self.checkpoint()?, &self.input) {
            (false, Some(_), _) => Err(Refusal::field("checkpoint", "a run without a thread has none")),
            (false, _, None) => Err(Refusal::field("input", "a run without a thread needs one")),
            (true, ..) if self.on_completion == Some(Completion::Delete) => {
                Err(Refusal::field("on_completion", "only a run without a thread can be deleted"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn modes(&self) -> Reply<Modes> {
        let subgraphs = self.stream_subgraphs == Some(true);
        match &self.stream_mode {
            Some(names) => Modes::parse(names.items(), subgraphs),
            None => Modes::parse(["values"], subgraphs),
        }
    }

    /// What is left of `after_seconds`.
    pub(super) fn delay(&self, created_at: &str) -> Duration {
        let asked = self.after_seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let created_at = humantime::parse_rfc3339(created_at).unwrap_or_else(|_| SystemTime::now());
        asked.unwrap_or_default().saturating_sub(created_at.elapsed().unwrap_or_default())
    }

    pub(super) fn has_breakpoints(&self) -> bool {
        self.interrupt_before.is_some() || self.interrupt_after.is_some()
    }

    pub(super) fn checkpoint(&self) -> Reply<Option<CheckpointId>> {
        let configured = self.config.as_ref().and_then(|config| config.configurable.as_ref()?.get("checkpoint_id"));
        let configured = Option::deserialize(configured.unwrap_or(&Value::Null))
            .map_err(|error| Refusal::field("config.configurable.checkpoint_id", error))?;
        Ok(self.checkpoint.as_ref().and_then(|address| address.checkpoint_id).or(self.checkpoint_id).or(configured))
    }

    /// The graph with this request's options.
    pub(super) fn configure(&self, app: &App) -> Reply<Graph<Untyped>> {
        let mut graph = app.graph(&self.assistant_id)?.clone();
        if let Some(names) = &self.interrupt_before {
            graph = graph.interrupt_before(nodes(&graph, "interrupt_before", names)?);
        }
        if let Some(names) = &self.interrupt_after {
            graph = graph.interrupt_after(nodes(&graph, "interrupt_after", names)?);
        }
        let at_exit = (self.checkpoint_during == Some(false)).then_some(Durability::Exit);
        if let Some(durability) = self.durability.or(at_exit) {
            graph = graph.durability(durability);
        }
        if let Some(steps) = self.config.as_ref().and_then(|config| config.recursion_limit) {
            let most = app.limits.recursion_limit;
            if !(1..=most).contains(&steps) {
                return Err(Refusal::field("config.recursion_limit", format_args!("it must be from 1 to {most}")));
            }
            graph = graph.recursion_limit(steps);
        }
        Ok(self.labels()?.into_iter().fold(graph, |graph, (key, value)| graph.metadata(key, value)))
    }

    /// What nodes see as `ctx.metadata()`, and checkpoints keep.
    fn labels(&self) -> Reply<Metadata> {
        // Each is copied into every checkpoint.
        const MOST: usize = 256;
        let mut labels = Metadata::new();
        if let Some(config) = &self.config {
            labels.extend(
                config.configurable.iter().chain(&config.metadata).flatten().map(|(k, v)| (k.clone(), v.clone())),
            );
            labels.retain(|key, _| !matches!(key.as_str(), "thread_id" | "checkpoint_id" | "checkpoint_ns"));
            labels.extend(config.tags.clone().filter(|tags| !tags.is_empty()).map(|tags| ("tags".into(), tags.into())));
        }
        labels.extend(self.metadata.clone().unwrap_or_default());
        if labels.len() > MOST {
            return Err(Refusal::field("metadata", format_args!("with `config`, it has more than {MOST} keys")));
        }
        labels.insert(GRAPH_ID.into(), self.assistant_id.clone().into());
        Ok(labels)
    }

    /// The input and the command. With neither, the run goes on from the checkpoint.
    pub(super) fn start(&self, graph: &Graph<Untyped>) -> Reply<Command<Untyped>> {
        let body = self.command.as_ref();
        let mut command = match (&self.input, body.and_then(|body| body.resume.as_ref())) {
            (Some(_), Some(_)) => {
                return Err(Refusal::field("input", "it would drop the question that `command` answers"));
            }
            (Some(input), None) => Command::input(graph.parse_input(input).map_err(|e| Refusal::field("input", e))?),
            (None, Some(resume)) => answers(resume),
            (None, None) => Command::proceed(),
        };
        let unusable = |reason: &dyn std::fmt::Display| Refusal::field("command.update", reason);
        let updates = match body.and_then(|body| body.update.as_ref()) {
            Some(pairs @ Value::Array(_)) => {
                let pairs = Vec::<(String, Value)>::deserialize(pairs).map_err(|error| unusable(&error))?;
                pairs.into_iter().map(|pair| Value::from_iter([pair])).collect()
            }
            update => Vec::from_iter(update.cloned()),
        };
        for update in updates {
            command = command.update(graph.parse_update(&update).map_err(|error| unusable(&error))?);
        }
        let node = |name| graph.node(name).map_err(|error| Refusal::field("command.goto", error));
        for target in body.and_then(|body| body.goto.as_ref()).map_or(&[][..], OneOrMany::items) {
            command = match target {
                Target::Node(name) => command.goto(node(name)?),
                Target::Send { node: name, input } => command.send(node(name)?, input),
            };
        }
        Ok(command)
    }
}
