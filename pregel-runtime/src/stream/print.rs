//! The print mode: one readable line for each part, and a model's tokens as running text.

use std::fmt::{self, Write as _};
use std::io::{self, Write};
use std::sync::Mutex;

use serde::Serialize;

use super::token::Token;
use crate::engine::view::Shape;
use crate::engine::{Namespace, TaskId};
use crate::error::contain;
use crate::event::{Event, Part, Sink, TaskEnd};
use crate::lock;

pub(crate) struct Printer<W>(Mutex<Page<W>>);

struct Page<W> {
    out: W,
    /// The message whose text the last line has so far.
    open: Option<Speech>,
}

/// A task, its attempt, and the id of its message.
type Speech = (TaskId, u32, Option<std::sync::Arc<str>>);

impl<W: Write> Printer<W> {
    pub(crate) fn new(out: W) -> Self {
        Printer(Mutex::new(Page { out, open: None }))
    }
}

impl<W: Write> Page<W> {
    fn end_line(&mut self) -> io::Result<()> {
        self.open.take().map_or(Ok(()), |_| writeln!(self.out))
    }

    fn write(&mut self, head: &str, text: &str, speech: Option<Speech>, ends: bool) -> io::Result<()> {
        if speech.is_none() || self.open != speech {
            self.end_line()?;
            self.out.write_all(escaped(head).as_bytes())?;
        }
        self.open = speech.filter(|_| !ends);
        self.out.write_all((escaped(text) + if ends { "\n" } else { "" }).as_bytes())?;
        self.out.flush()
    }
}

// Printing is a view, so a closed pipe or a value that does not serialize leaves the run as it is.
impl<W: Write + Send> Sink for Printer<W> {
    fn show(&self, event: &Event) {
        let _ = contain(|| {
            let head = head(&event.part, &event.namespace);
            if let Part::Message(emitted) = &event.part
                && let Some(token) = Token::of(emitted).filter(|token| token.calls.is_empty())
            {
                let head = format!("{head}{}: ", who(emitted.node, emitted.attempt));
                let speech = (emitted.task, emitted.attempt, token.id);
                return lock(&self.0).write(&head, &token.text, Some(speech), token.is_last);
            }
            let line = line(&event.part);
            lock(&self.0).write(&head, &line, None, true)
        });
    }

    fn end(&self) {
        let _ = contain(|| lock(&self.0).end_line());
    }
}

/// The line that [`Graph::print`](crate::Graph::print) gives it, with a message's chunk as JSON.
impl<G: Shape> fmt::Display for Part<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&escaped(&(head(self, self.namespace()) + &line(self))))
    }
}

fn head<G: Shape>(part: &Part<G>, namespace: &Namespace) -> String {
    let nodes = namespace.levels().map(|(node, _)| format!(" {node}")).collect::<Vec<_>>().join(" >");
    format!("[{}{nodes}] ", part.mode_name())
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_else(|error| format!("({error})"))
}

fn who(node: &str, attempt: u32) -> String {
    if attempt > 1 { format!("{node} (attempt {attempt})") } else { node.to_owned() }
}

fn line<G: Shape>(part: &Part<G>) -> String {
    let asks = |questions: &[crate::Interrupt]| {
        questions.iter().map(|question| json(&question.value)).collect::<Vec<_>>().join(", ")
    };
    match part {
        Part::Values { state, interrupts } if interrupts.is_empty() => json(state),
        Part::Values { state, interrupts } => format!("{} asks {}", json(state), asks(interrupts)),
        Part::Update { node, update, cached, handled } => {
            let note = if *handled {
                " (error handler)"
            } else if *cached {
                " (cached)"
            } else {
                ""
            };
            format!("{node}{note}: {}", json(update))
        }
        Part::Interrupted(questions) if questions.is_empty() => "paused at a breakpoint".to_owned(),
        Part::Interrupted(questions) => format!("asks {}", asks(questions)),
        Part::Custom(sent) | Part::Message(sent) => format!("{}: {}", who(sent.node, sent.attempt), json(&sent.value)),
        Part::Tool(sent) => format!("{}: {}", who(sent.node, sent.attempt), json(&sent.value)),
        Part::TaskStarted(task) => format!("{} started: {}", task.node, json(&task.input)),
        Part::TaskFinished(task) => match &task.end {
            TaskEnd::Done(update) => format!("{} finished: {}", task.node, json(update)),
            TaskEnd::Failed(error) => format!("{} failed: {error}", task.node),
            TaskEnd::Paused(questions) => format!("{} asks {}", task.node, asks(questions)),
        },
        Part::Returned { task, value, cached } => {
            format!("{task}{}: {}", if *cached { " (cached)" } else { "" }, json(value))
        }
        Part::CallStarted(call) => format!("{} started: {}", call.name, json(&call.input)),
        Part::CallFinished(call) => match &call.result {
            Ok(value) => format!("{} finished: {}", call.name, json(value)),
            Err(error) => format!("{} failed: {error}", call.name),
        },
        Part::Checkpoint(at) => {
            let next: Vec<_> = at.next.iter().map(ToString::to_string).collect();
            format!("checkpoint of step {}, next [{}]: {}", at.step, next.join(", "), json(&at.values))
        }
        Part::Debug { part, .. } if matches!(**part, Part::Checkpoint(_)) => line(part),
        Part::Debug { step, part, .. } => format!("step {step}: {}", line(part)),
        Part::Lifecycle(child) => format!("{} {}", child.node(), child.status.name()),
        Part::Subgraph { part, .. } => line(part),
    }
}

/// Text that cannot move a terminal's cursor, start a line or reorder what stands beside it.
fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            let _ = write!(safe, "{}", letter.escape_default());
        } else {
            safe.push(letter);
        }
    }
    safe
}
