//! A run's latest events, as server-sent frames that any number of clients read at their own pace.
//!
//! A connected client loses nothing: the run waits for it. One that was away for longer than the buffer holds is told
//! so by a `gap` event.

use std::collections::{HashMap, VecDeque};
use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use axum::body::Bytes;
use pregel_runtime::RunControl;
use serde_json::json;
use tokio::sync::Notify;

use super::{Modes, Outcome, Run};
use crate::app::App;
use crate::lock;

/// About the most that one read hands to a connection.
const BATCH_BYTES: usize = 64 << 10;

pub(crate) struct Log {
    /// The first part of each id. It tells this process's ids from those of an earlier one.
    epoch: u128,
    capacity: usize,
    patience: Duration,
    buffer: Mutex<Buffer>,
    written: Notify,
    read: Notify,
}

#[derive(Default)]
struct Buffer {
    frames: VecDeque<String>,
    /// The number of the first of `frames`.
    first: u64,
    bytes: usize,
    is_closed: bool,
    /// The next frame of each reader that the run waits for.
    cursors: HashMap<u64, u64>,
    readers: u64,
}

impl Buffer {
    fn end(&self) -> u64 {
        self.first + self.frames.len() as u64
    }

    fn append(&mut self, epoch: u128, event: &str) {
        let frame = format!("{event}id: {epoch}-{}\n\n", self.end());
        self.bytes += frame.len();
        self.frames.push_back(frame);
    }

    /// Drops old frames down to `room` bytes, and says whether it got there before one that a reader needs.
    fn shrink(&mut self, room: usize) -> bool {
        while self.bytes > room {
            if self.cursors.values().any(|&next| next <= self.first) {
                return false;
            }
            self.bytes -= self.frames.pop_front().map_or(0, |frame| frame.len());
            self.first += 1;
        }
        true
    }
}

/// An event without its id. `data` is compact JSON, and so has no line break.
fn event(name: &str, data: impl Display) -> String {
    format!("event: {}\ndata: {data}\n", name.replace(['\r', '\n'], " "))
}

fn gap(reason: &str) -> String {
    event("gap", json!({"reason": reason})) + "\n"
}

/// A suspended run has none, so that its clients come back for the rest.
fn last_events(outcome: &Outcome) -> Vec<String> {
    match outcome {
        Outcome::Output(_) => vec![event("end", "null")],
        Outcome::Failed(failure, _) => vec![event("error", json!(failure)), event("end", "null")],
        Outcome::Suspended => Vec::new(),
    }
}

/// The stream of a run whose events are no longer kept.
pub(crate) fn expired(outcome: &Outcome) -> String {
    gap("expired") + &last_events(outcome).join("\n") + "\n"
}

impl Log {
    pub(super) fn new(app: &App) -> Self {
        Log {
            epoch: app.started_at.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis(),
            capacity: app.limits.replay_bytes,
            patience: app.limits.slow_client,
            buffer: Mutex::default(),
            written: Notify::new(),
            read: Notify::new(),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        lock(&self.buffer).bytes
    }

    /// Adds an event once there is room for it. A cancelled run waits for nobody.
    pub(super) async fn push(&self, name: &str, data: impl Display, control: &RunControl) {
        let event = event(name, data);
        loop {
            let read = self.read.notified();
            {
                let mut buffer = lock(&self.buffer);
                if buffer.shrink(self.capacity.saturating_sub(event.len())) {
                    buffer.append(self.epoch, &event);
                    return self.written.notify_waiters();
                }
            }
            tokio::select! {
                () = read => continue,
                () = control.cancelled() => {}
                () = tokio::time::sleep(self.patience) => {}
            }
            let Buffer { cursors, first, .. } = &mut *lock(&self.buffer);
            cursors.retain(|_, next| next > first);
        }
    }

    pub(super) fn close(&self, outcome: &Outcome) {
        let mut buffer = lock(&self.buffer);
        last_events(outcome).iter().for_each(|event| buffer.append(self.epoch, event));
        buffer.is_closed = true;
        self.written.notify_waiters();
    }
}

/// One client's place in a run's events.
pub(crate) struct Reader {
    run: Arc<Run>,
    number: u64,
    next: u64,
    modes: Option<Modes>,
    is_lost: bool,
}

impl Reader {
    /// Reads what follows the event with `last_id`, or everything. With `modes`, it skips the events of others.
    pub fn new(run: &Arc<Run>, last_id: Option<&str>, modes: Option<Modes>) -> Self {
        let mut buffer = lock(&run.log.buffer);
        let after = |id: &str| id.strip_prefix(&format!("{}-", run.log.epoch))?.parse::<u64>().ok()?.checked_add(1);
        let next = match last_id {
            // The clients' two ways to say "from the start".
            None | Some("" | "-1" | "0-0") => Some(0),
            Some(id) => after(id).filter(|&next| next <= buffer.end()),
        };
        buffer.readers += 1;
        let number = buffer.readers;
        buffer.cursors.insert(number, next.unwrap_or(0));
        Reader { run: run.clone(), number, next: next.unwrap_or(0), modes, is_lost: next.is_none() }
    }

    /// The next frames, or nothing after the last. Dropping the future loses none.
    pub async fn read(&mut self) -> Option<Bytes> {
        let log = &self.run.log;
        loop {
            let written = log.written.notified();
            {
                let mut buffer = lock(&log.buffer);
                let mut batch = match (std::mem::take(&mut self.is_lost), self.next < buffer.first) {
                    (true, _) => gap("unknown_id"),
                    (false, true) => gap("expired"),
                    (false, false) => String::new(),
                };
                self.next = self.next.max(buffer.first);
                while batch.len() < BATCH_BYTES
                    && let Some(frame) = buffer.frames.get((self.next - buffer.first) as usize)
                {
                    let mode = frame["event: ".len()..].split(['|', '/', '\n']).next().unwrap_or_default();
                    if self.modes.is_none_or(|modes| modes.shows(mode)) {
                        batch.push_str(frame);
                    }
                    self.next += 1;
                }
                buffer.cursors.insert(self.number, self.next);
                log.read.notify_waiters();
                if !batch.is_empty() || buffer.is_closed {
                    return (!batch.is_empty()).then(|| batch.into());
                }
            }
            written.await;
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        lock(&self.run.log.buffer).cursors.remove(&self.number);
        self.run.log.read.notify_waiters();
    }
}
