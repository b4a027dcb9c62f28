//! The one place that commits to LangGraph's JSON shapes, v2 and v1.

use std::time::{SystemTime, UNIX_EPOCH};

use serde::ser::{Error as _, SerializeSeq};
use serde::{Serialize, Serializer};

use crate::engine::view::{Interrupt, Shape};
use crate::engine::{CheckpointId, Namespace};
use crate::event::{Emitted, MessageChunk, Part, Snapshot, StreamMode, SubgraphStatus, TaskEnd, TaskSnapshot};

type Any<'a> = &'a dyn erased_serde::Serialize;

const INTERRUPT: &str = "__interrupt__";
const NOTHING: [(); 0] = [];

/// A map with these keys, in this order.
pub(crate) struct Object<'a>(pub(crate) &'a [(&'a str, Any<'a>)]);

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.0.iter().copied())
    }
}

/// The `data` of a part, at the namespace where it happened.
pub(super) struct Data<'a, G: Shape>(pub(super) &'a Part<G>, pub(super) &'a Namespace);

impl<G: Shape> Part<G> {
    /// The name of its mode, which is its `type` in JSON.
    pub fn mode_name(&self) -> &'static str {
        self.mode().names().next().unwrap_or_default()
    }

    /// The subgraph that it comes from, or the root's empty namespace.
    pub fn namespace(&self) -> &Namespace {
        static ROOT: Namespace = Namespace::ROOT;
        if let Self::Subgraph { namespace, .. } = self { namespace } else { &ROOT }
    }

    /// Its `data` alone, in the v2 shape.
    pub fn data(&self) -> impl Serialize {
        Data(self, self.namespace())
    }

    /// Its v1 shape, in a stream of these modes: the data, then the mode's name before it if there are several, and
    /// the namespace before that with `SUBGRAPHS`.
    pub fn v1(&self, modes: StreamMode) -> V1<'_, G> {
        let subgraphs = modes.contains(StreamMode::SUBGRAPHS);
        V1 { part: self, namespace: subgraphs, mode: modes.names().count() > 1 + usize::from(subgraphs) }
    }

    fn interrupts(&self) -> Option<&[Interrupt]> {
        match self {
            Self::Values { interrupts, .. } => Some(interrupts),
            Self::Subgraph { part, .. } => part.interrupts(),
            _ => None,
        }
    }

    fn attempt(&self) -> u32 {
        match self {
            Self::Custom(emitted) | Self::Message(emitted) => emitted.attempt,
            Self::Tool(emitted) => emitted.attempt,
            Self::Subgraph { part, .. } => part.attempt(),
            _ => 1,
        }
    }
}

impl<G: Shape> Serialize for Part<G> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let (mode, data, interrupts, attempt) = (self.mode_name(), self.data(), self.interrupts(), self.attempt());
        let mut entries: Vec<(&str, Any<'_>)> = vec![("type", &mode), ("ns", self.namespace()), ("data", &data)];
        entries.extend(interrupts.as_ref().map(|interrupts| ("interrupts", interrupts as Any<'_>)));
        entries.extend((attempt > 1).then_some(("attempt", &attempt as Any<'_>)));
        Object(&entries).serialize(out)
    }
}

/// A part in LangGraph's v1 shape: `data`, `[mode, data]`, `[ns, data]` or `[ns, mode, data]`. The interrupts of
/// a `values` part are inside its data.
#[derive(Debug)]
pub struct V1<'a, G: Shape> {
    part: &'a Part<G>,
    namespace: bool,
    mode: bool,
}

impl<G: Shape> V1<'_, G> {
    /// Names the mode even if it is the only one, as LangGraph does when given a list.
    #[must_use]
    pub fn with_mode(self) -> Self {
        V1 { mode: true, ..self }
    }
}

/// A state as v1 has it, with any questions among its keys.
pub(crate) struct WithInterrupts<'a, T>(pub(crate) T, pub(crate) &'a [Interrupt]);

impl<T: Serialize> Serialize for WithInterrupts<'_, T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if self.1.is_empty() {
            return self.0.serialize(out);
        }
        let mut values = serde_json::to_value(&self.0).map_err(S::Error::custom)?;
        values[INTERRUPT] = serde_json::to_value(self.1).map_err(S::Error::custom)?;
        values.serialize(out)
    }
}

impl<G: Shape> Serialize for V1<'_, G> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let data = WithInterrupts(self.part.data(), self.part.interrupts().unwrap_or_default());
        if !self.namespace && !self.mode {
            return data.serialize(out);
        }
        let mut tuple = out.serialize_seq(Some(1 + usize::from(self.namespace) + usize::from(self.mode)))?;
        if self.namespace {
            tuple.serialize_element(self.part.namespace())?;
        }
        if self.mode {
            tuple.serialize_element(self.part.mode_name())?;
        }
        tuple.serialize_element(&data)?;
        tuple.end()
    }
}

impl<G: Shape> Serialize for Data<'_, G> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Part::Values { state, .. } => state.serialize(out),
            Part::Update { node, update, cached, handled } => {
                let name = name_of(node, *handled);
                let update = (!G::is_empty(update)).then_some(update);
                let entries: [(&str, Any<'_>); 2] = [(&name, &update), ("__metadata__", &Object(&[("cached", &true)]))];
                Object(&entries[..=usize::from(*cached)]).serialize(out)
            }
            Part::Interrupted(questions) => Object(&[(INTERRUPT, questions)]).serialize(out),
            Part::Custom(emitted) => emitted.value.serialize(out),
            Part::Tool(emitted) => emitted.value.serialize(out),
            Part::Message(emitted) => (&emitted.value, Origin(emitted, self.1)).serialize(out),
            Part::TaskStarted(task) => {
                let name = task.node.to_string();
                let entries: [(&str, Any<'_>); 5] = [
                    ("id", &task.id),
                    ("name", &name),
                    ("input", &task.input),
                    ("triggers", &task.triggers),
                    ("metadata", &task.metadata),
                ];
                Object(&entries[..5 - usize::from(task.metadata.is_empty())]).serialize(out)
            }
            Part::TaskFinished(task) => {
                let (error, result, interrupts): (_, Any<'_>, Any<'_>) = match &task.end {
                    TaskEnd::Done(update) => (None, update, &NOTHING),
                    TaskEnd::Failed(error) => (Some(error.to_string()), &Object(&[]), &NOTHING),
                    TaskEnd::Paused(questions) => (None, &Object(&[]), questions),
                };
                let name = name_of(&task.node, task.handled);
                Object(&[
                    ("id", &task.id),
                    ("name", &name),
                    ("error", &error),
                    ("result", result),
                    ("interrupts", interrupts),
                ])
                .serialize(out)
            }
            Part::Returned { task, value, cached } => {
                let entries: [(&str, Any<'_>); 2] = [(task, value), ("__metadata__", &Object(&[("cached", &true)]))];
                Object(&entries[..=usize::from(*cached)]).serialize(out)
            }
            Part::CallStarted(call) => {
                let input = (&call.input, Object(&[]));
                Object(&[("id", &call.id), ("name", &call.name), ("input", &input), ("triggers", &["__pregel_push"])])
                    .serialize(out)
            }
            Part::CallFinished(call) => {
                let error = call.result.as_ref().err().map(ToString::to_string);
                let result = call.result.as_ref().ok().map(|value| ("__return__", value as Any<'_>));
                Object(&[
                    ("id", &call.id),
                    ("name", &call.name),
                    ("error", &error),
                    ("result", &Object(result.as_slice())),
                    ("interrupts", &NOTHING),
                ])
                .serialize(out)
            }
            Part::Checkpoint(snapshot) => snapshot.shape(false, out),
            Part::Lifecycle(child) => {
                let (event, node) = (child.status.name(), child.node());
                let error;
                let mut entries: Vec<(&str, Any<'_>)> = vec![("event", &event), ("namespace", &child.namespace)];
                match &child.status {
                    SubgraphStatus::Started => {
                        entries.extend([("graph_name", &node as Any<'_>), ("trigger_call_id", &child.task)]);
                    }
                    SubgraphStatus::Failed(cause) => {
                        error = cause.to_string();
                        entries.push(("error", &error));
                    }
                    _ => {}
                }
                Object(&entries).serialize(out)
            }
            Part::Debug { step, time, part } => {
                let kind = match **part {
                    Part::Checkpoint(_) => "checkpoint",
                    Part::TaskStarted(_) | Part::CallStarted(_) => "task",
                    _ => "task_result",
                };
                Object(&[
                    ("step", step),
                    ("timestamp", &timestamp(*time)),
                    ("type", &kind),
                    ("payload", &Data(part, self.1)),
                ])
                .serialize(out)
            }
            Part::Subgraph { namespace, part } => Data(part, namespace).serialize(out),
        }
    }
}

impl Serialize for MessageChunk {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        Object(&[
            ("content", &self.text),
            ("additional_kwargs", &Object(&[])),
            ("response_metadata", &Object(&[])),
            ("type", &"AIMessageChunk"),
            ("name", &()),
            ("id", &self.id),
            ("tool_calls", &NOTHING),
            ("invalid_tool_calls", &NOTHING),
            ("usage_metadata", &()),
            ("tool_call_chunks", &NOTHING),
            ("chunk_position", &self.is_last.then_some("last")),
        ])
        .serialize(out)
    }
}

/// The metadata beside a message: the call's labels, and where the message comes from.
pub(super) struct Origin<'a>(pub(super) &'a Emitted, pub(super) &'a Namespace);

impl Serialize for Origin<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Origin(Emitted { node, step, task, speaker, .. }, namespace) = self;
        let task = format!("{namespace}{}{node}:{task}", if namespace.is_root() { "" } else { "|" });
        let planned = speaker.as_ref().and_then(|speaker| speaker.planned);
        let triggers = planned.map(|(node, send)| node.triggers(send)).unwrap_or_default();
        let path: Any<'_> = match planned {
            Some((_, Some(send))) => &("__pregel_push", send, false),
            _ => &("__pregel_pull", node),
        };
        let outermost = task.split('|').next();
        let mut entries: Vec<(&str, Any<'_>)> = vec![
            ("langgraph_step", step),
            ("langgraph_node", node),
            ("langgraph_triggers", &triggers),
            ("langgraph_path", path),
            ("langgraph_checkpoint_ns", &task),
            ("checkpoint_ns", &outermost),
        ];
        if let Some(speaker) = speaker {
            entries.extend(speaker.thread.as_ref().map(|thread| ("thread_id", thread as Any<'_>)));
            let ours = entries.len();
            for (key, value) in &speaker.labels {
                if entries[..ours].iter().all(|(taken, _)| taken != key) {
                    entries.push((key, value));
                }
            }
        }
        Object(&entries).serialize(out)
    }
}

/// LangGraph runs an error handler as a node of its own.
fn name_of(node: &impl std::fmt::Display, handled: bool) -> String {
    if handled { format!("__error_handler__{node}") } else { node.to_string() }
}

/// LangGraph's address of a checkpoint, or of a subgraph's latest.
struct Config<'a>(&'a str, &'a Namespace, Option<CheckpointId>);

impl Serialize for Config<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let entries: [(&str, Any<'_>); 3] =
            [("thread_id", &self.0), ("checkpoint_ns", &self.1.to_string()), ("checkpoint_id", &self.2)];
        Object(&[("configurable", &Object(&entries[..2 + usize::from(self.2.is_some())]))]).serialize(out)
    }
}

struct Task<'a, G: Shape>(&'a TaskSnapshot<G>, &'a str, bool);

impl<G: Shape> Serialize for Task<'_, G> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Task(task, thread, is_whole) = *self;
        let (name, config) =
            (task.node.to_string(), task.namespace.as_ref().map(|namespace| Config(thread, namespace, None)));
        let state: Any<'_> = if task.state.is_some() { &task.state } else { &config };
        let entries: [(&str, Any<'_>); 6] = [
            ("id", &task.id),
            ("name", &name),
            ("interrupts", &task.interrupts),
            ("state", state),
            ("error", &task.error),
            ("result", &task.result),
        ];
        let has_result = task.result.as_ref().is_some_and(|result| !G::is_empty(result));
        match entries {
            _ if is_whole => Object(&entries).serialize(out),
            [id, name, _, state, error, _] if task.error.is_some() => Object(&[id, name, error, state]).serialize(out),
            [id, name, asked, state, _, result] if has_result => {
                Object(&[id, name, result, asked, state]).serialize(out)
            }
            _ => Object(&entries[..4]).serialize(out),
        }
    }
}

impl<G: Shape> Snapshot<G> {
    /// As LangGraph's `StateSnapshot` if `is_whole`, and otherwise as its checkpoint event.
    fn shape<S: Serializer>(&self, is_whole: bool, out: S) -> Result<S::Ok, S::Error> {
        let config = |id| Config(&self.thread, &self.namespace, Some(id));
        let labels = self.metadata.iter().filter(|(key, _)| !matches!(key.as_str(), "source" | "step"));
        let mut metadata: Vec<(&str, Any<'_>)> = vec![("source", &self.source), ("step", &self.step)];
        metadata.extend(labels.map(|(key, value)| (key.as_str(), value as Any<'_>)));
        let entries: [(&str, Any<'_>); 8] = [
            ("config", &config(self.id)),
            ("parent_config", &self.parent.map(config)),
            ("values", &self.values),
            ("metadata", &Object(&metadata)),
            ("next", &self.next.iter().map(ToString::to_string).collect::<Vec<_>>()),
            ("tasks", &self.tasks.iter().map(|task| Task(task, &self.thread, is_whole)).collect::<Vec<_>>()),
            ("created_at", &timestamp(self.created_at)),
            ("interrupts", &self.interrupts),
        ];
        Object(&entries[..if is_whole { 8 } else { 6 }]).serialize(out)
    }
}

impl<G: Shape> Serialize for Snapshot<G> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.shape(true, out)
    }
}

/// A time in UTC, as ISO 8601 with microseconds.
fn timestamp(time: SystemTime) -> String {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    let (mut days, seconds) = (since.as_secs() / 86_400, since.as_secs() % 86_400);
    let is_leap = |year: u64| year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    let mut year = 1970;
    while let Some(left) = days.checked_sub(365 + u64::from(is_leap(year))) {
        (days, year) = (left, year + 1);
    }
    let months = [31, 28 + u64::from(is_leap(year)), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    let month = 1 + months
        .iter()
        .take_while(|&&length| days.checked_sub(length).inspect(|&left| days = left).is_some())
        .count();
    let (hour, minute, second) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
    format!("{year}-{month:02}-{:02}T{hour:02}:{minute:02}:{second:02}.{:06}+00:00", days + 1, since.subsec_micros())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn timestamps_follow_the_calendar() {
        let at = |seconds| timestamp(UNIX_EPOCH + Duration::new(seconds, 5_000));
        assert_eq!(at(0), "1970-01-01T00:00:00.000005+00:00");
        assert_eq!(at(951_868_799), "2000-02-29T23:59:59.000005+00:00");
        assert_eq!(at(1_798_761_599), "2026-12-31T23:59:59.000005+00:00");
    }
}
