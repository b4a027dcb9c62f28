//! A whole stream in a form that does not depend on the schedule, the clock or chance.

use std::collections::HashMap;
use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::engine::view::{Interrupt, Untyped};
use crate::error::Error;
use crate::event::{Event, Part, TaskEnd};

/// Every part of a run as v2 JSON, for a snapshot test. The parts of parallel tasks are in task order, ids are
/// numbered as they first appear, and times are left out. A failure is a last part of type `error`.
///
/// It displays as one line for each part, and serializes as a list.
///
/// ```
/// # use pregel_runtime::prelude::*;
/// # #[node(subscribe = "a", write = "b")]
/// # fn double(a: &str) -> String { a.repeat(2) }
/// # graph! { Doubler { channels { #[input] a: String, #[output] b: String } nodes { double } } }
/// let transcript = Doubler::new().stream(DoublerInput { a: "foo".into() }, StreamMode::UPDATES).transcript();
/// assert_eq!(transcript.to_string(), "updates {\"double\":{\"b\":\"foofoo\"}}\n");
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Transcript(Vec<Value>);

/// The placeholder of each id that has appeared.
#[derive(Default)]
struct Ids {
    known: HashMap<String, String>,
    counts: HashMap<char, usize>,
}

impl Transcript {
    pub(super) fn new(mut events: Vec<Event>, error: Option<&Error>) -> Self {
        events.sort_by_cached_key(|event| {
            let outer = event.namespace.segments().into_iter().map(|segment| segment.position);
            outer.chain([event.position]).collect::<Vec<_>>()
        });
        let mut ids = Ids::default();
        let shape = |event: Event| {
            let part = event.into_part::<Untyped>();
            ids.learn(&part);
            let mut json =
                serde_json::to_value(&part).unwrap_or_else(|error| json!({"type": "error", "data": error.to_string()}));
            if json["type"] == "debug" {
                json["data"].as_object_mut().map(|data| data.remove("timestamp"));
            }
            ids.replace(&mut json);
            json.sort_all_objects();
            json
        };
        let parts = events.into_iter().map(shape);
        Transcript(
            parts.chain(error.map(|error| json!({"data": error.to_string(), "ns": [], "type": "error"}))).collect(),
        )
    }

    /// The parts.
    pub fn parts(&self) -> &[Value] {
        &self.0
    }
}

impl Ids {
    fn add(&mut self, kind: char, id: impl ToString) {
        self.known.entry(id.to_string()).or_insert_with(|| {
            let count = self.counts.entry(kind).or_default();
            *count += 1;
            format!("#{kind}{count}")
        });
    }

    fn add_questions(&mut self, questions: &[Interrupt]) {
        questions.iter().for_each(|question| self.add('i', question.id));
    }

    fn learn(&mut self, part: &Part<Untyped>) {
        match part {
            Part::Values { interrupts, .. } | Part::Interrupted(interrupts) => self.add_questions(interrupts),
            Part::Message(emitted) => self.add('t', emitted.task),
            Part::TaskStarted(task) => self.add('t', task.id),
            Part::CallStarted(call) => self.add('t', call.id),
            Part::TaskFinished(task) => {
                self.add('t', task.id);
                if let TaskEnd::Paused(questions) = &task.end {
                    self.add_questions(questions);
                }
            }
            Part::Checkpoint(snapshot) => {
                snapshot.parent.into_iter().chain([snapshot.id]).for_each(|id| self.add('c', id));
                snapshot.tasks.iter().for_each(|task| self.add('t', task.id));
                self.add_questions(&snapshot.interrupts);
            }
            Part::Lifecycle(child) => self.add('t', child.task),
            Part::Debug { part, .. } => self.learn(part),
            Part::Subgraph { namespace, part } => {
                namespace.levels().filter_map(|(_, task)| task).for_each(|task| self.add('t', task));
                self.learn(part);
            }
            _ => {}
        }
    }

    /// An id stands alone, or between the separators of a namespace.
    fn replace(&self, json: &mut Value) {
        match json {
            Value::String(text) if text.len() >= 32 => {
                let piece = |piece: &str| {
                    let id = piece.trim_end_matches([':', '|']);
                    self.known
                        .get(id)
                        .map_or_else(|| piece.to_owned(), |known| format!("{known}{}", &piece[id.len()..]))
                };
                *text = text.split_inclusive([':', '|']).map(piece).collect();
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.replace(item)),
            Value::Object(entries) => entries.values_mut().for_each(|entry| self.replace(entry)),
            _ => {}
        }
    }
}

impl Serialize for Transcript {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(out)
    }
}

impl fmt::Display for Transcript {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for part in &self.0 {
            write!(f, "{}", part["type"].as_str().unwrap_or_default())?;
            for level in part["ns"].as_array().into_iter().flatten().filter_map(Value::as_str) {
                write!(f, "|{level}")?;
            }
            write!(f, " {}", part["data"])?;
            for key in ["interrupts", "attempt"] {
                if let Some(extra) = part.get(key).filter(|extra| **extra != json!([])) {
                    write!(f, " {key}={extra}")?;
                }
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
