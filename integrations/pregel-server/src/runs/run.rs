//! One run, as its executor and its clients share it.

use std::sync::Mutex;
use std::time::SystemTime;

use axum::body::Bytes;
use axum::http::StatusCode;
use pregel_runtime::{Interrupt, RunControl};
use serde_json::{Value, json};
use tokio::sync::{Notify, SetOnce};
use uuid::Uuid;

use super::log::Log;
use super::request::{Completion, RunRequest};
use crate::app::App;
use crate::error::{Refusal, Reply};
use crate::records::{Failure, OpenRun, Past, RunInfo, RunStatus};
use crate::{lock, timestamp};

/// The name of the failure of a run that was stopped.
pub(super) const CANCELLED: &str = "Cancelled";

/// Where a run's thread lives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Stored,
    /// In the database until the run ends.
    Temporary,
    /// In memory: the run has no thread of its own, and its client is waiting.
    Unstored,
}

/// What a cancellation does with the run's work so far. The later kind wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stop {
    Interrupt,
    Rollback,
}

#[derive(Clone)]
pub(crate) enum Outcome {
    /// The run finished or paused, with this JSON.
    Output(Bytes),
    /// With the status to answer with, if the request itself was at fault.
    Failed(Failure, Option<StatusCode>),
    /// A shutdown stopped it, and the next start goes on with it.
    Suspended,
}

impl Outcome {
    pub fn output(mut values: Value, interrupts: &[Interrupt]) -> Self {
        if !interrupts.is_empty() {
            values["__interrupt__"] = json!(interrupts);
        }
        Self::Output(values.to_string().into())
    }

    pub fn failed(error: &str, message: impl ToString) -> Self {
        Self::Failed(Failure { error: error.into(), message: message.to_string() }, None)
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Output(json) => json.len(),
            Self::Failed(failure, _) => failure.message.len(),
            Self::Suspended => 0,
        }
    }

    /// The body for a client that waited.
    pub fn body(&self) -> Bytes {
        match self {
            Self::Output(json) => json.clone(),
            Self::Failed(failure, _) => json!({"__error__": failure}).to_string().into(),
            Self::Suspended => Self::failed("Suspended", "the run goes on when the server starts again").body(),
        }
    }
}

impl From<Refusal> for Outcome {
    fn from(refusal: Refusal) -> Self {
        Self::failed(if refusal.status.is_client_error() { "Invalid" } else { "ServerError" }, refusal.message)
    }
}

impl From<pregel_runtime::Error> for Outcome {
    fn from(error: pregel_runtime::Error) -> Self {
        let name = error.name().to_owned();
        Self::Failed(Failure { error: name, message: error.to_string() }, Refusal::status_of(&error))
    }
}

pub(crate) struct Run {
    pub id: Uuid,
    pub thread: String,
    pub kind: Kind,
    pub request: RunRequest,
    pub log: Log,
    /// Set once a background run is in the database, or could not be put there.
    pub stored: SetOnce<Reply<()>>,
    pub(super) is_background: bool,
    /// Only a run from before this process has one.
    pub(super) past: Option<Past>,
    /// The size of its request.
    pub(super) bytes: usize,
    pub(super) control: RunControl,
    /// Notified when the run is the first of its lane.
    pub(super) turn: Notify,
    state: Mutex<State>,
    outcome: SetOnce<Outcome>,
}

struct State {
    info: RunInfo,
    stop: Option<Stop>,
    /// How it ended. That is shown only once its thread is free, and `stop` no longer changes.
    last: Option<RunInfo>,
}

impl Run {
    pub(super) fn new(app: &App, thread: Option<String>, body: (RunRequest, usize), is_background: bool) -> Self {
        let (request, now) = (&body.0, timestamp(SystemTime::now()));
        let kind = match thread {
            None if request.on_completion == Some(Completion::Keep) => Kind::Stored,
            None if is_background => Kind::Temporary,
            None => Kind::Unstored,
            Some(_) => Kind::Stored,
        };
        let info = RunInfo {
            run_id: Uuid::now_v7(),
            thread_id: thread.unwrap_or_else(|| Uuid::now_v7().to_string()),
            assistant_id: request.assistant_id.clone(),
            created_at: now.clone(),
            updated_at: now,
            status: RunStatus::Pending,
            metadata: request.metadata.clone().unwrap_or_default(),
            multitask_strategy: request.multitask_strategy.unwrap_or_default(),
            cancel_reason: None,
            error: None,
        };
        Run { is_background, ..Self::of(app, info, kind, body) }
    }

    pub(super) fn recovered(app: &App, open: OpenRun) -> serde_json::Result<Self> {
        let kind = if open.is_temporary { Kind::Temporary } else { Kind::Stored };
        let bytes = open.request.to_string().len();
        let info = RunInfo { status: RunStatus::Pending, ..open.info };
        Ok(Run { past: Some(open.past), ..Self::of(app, info, kind, (serde_json::from_value(open.request)?, bytes)) })
    }

    fn of(app: &App, info: RunInfo, kind: Kind, (request, bytes): (RunRequest, usize)) -> Self {
        Run {
            id: info.run_id,
            thread: info.thread_id.clone(),
            kind,
            request,
            log: Log::new(app),
            stored: SetOnce::new(),
            is_background: true,
            past: None,
            bytes,
            control: RunControl::new(),
            turn: Notify::new(),
            state: Mutex::new(State { info, stop: None, last: None }),
            outcome: SetOnce::new(),
        }
    }

    /// Writes the record from which a later start takes the run up.
    pub(super) fn store_as_open(&self, app: &App, past: Past) -> Reply<()> {
        let (request, is_temporary) = (serde_json::to_value(&self.request)?, self.kind == Kind::Temporary);
        Ok(app.records.put_open_run(&OpenRun { info: self.info(), request, is_temporary, past })?)
    }

    pub fn info(&self) -> RunInfo {
        lock(&self.state).info.clone()
    }

    pub(super) fn begin(&self) {
        let info = &mut lock(&self.state).info;
        (info.status, info.updated_at) = (RunStatus::Running, timestamp(SystemTime::now()));
    }

    /// Cancels the run, and says whether that was still possible.
    pub fn stop(&self, how: Stop, reason: Option<&str>) -> bool {
        let State { info, stop, last } = &mut *lock(&self.state);
        if last.is_none() {
            *stop = Some(how).max(*stop);
            info.cancel_reason = info.cancel_reason.take().or(reason.map(str::to_owned));
            self.control.cancel();
        }
        last.is_none()
    }

    pub(super) fn stopped(&self) -> Option<Stop> {
        lock(&self.state).stop
    }

    /// Gives the run its last status. The executor reports every stop as `Suspended`, whoever asked for it.
    pub(super) fn conclude(&self, outcome: Outcome) -> Outcome {
        let State { info, stop, last } = &mut *lock(&self.state);
        let outcome = match (outcome, *stop) {
            (_, Some(Stop::Rollback)) if last.is_none() => Outcome::failed(CANCELLED, "the run was rolled back"),
            (Outcome::Suspended, Some(_)) => Outcome::failed(CANCELLED, "the run was cancelled"),
            (Outcome::Suspended, None) if self.kind == Kind::Unstored => {
                Outcome::failed("Drained", "the server shut down before the run ended")
            }
            (outcome, _) => outcome,
        };
        let (status, error) = match &outcome {
            Outcome::Output(_) => (RunStatus::Success, None),
            Outcome::Suspended => (RunStatus::Pending, None),
            Outcome::Failed(failure, _) => match failure.error.as_str() {
                CANCELLED => (RunStatus::Interrupted, Some(failure.clone())),
                "NodeTimedOut" | "StepTimedOut" => (RunStatus::Timeout, Some(failure.clone())),
                _ => (RunStatus::Error, Some(failure.clone())),
            },
        };
        *last = Some(RunInfo { status, error, updated_at: timestamp(SystemTime::now()), ..info.clone() });
        outcome
    }

    /// The run as it will be shown once it has ended.
    pub(super) fn last_info(&self) -> RunInfo {
        let state = lock(&self.state);
        state.last.as_ref().unwrap_or(&state.info).clone()
    }

    pub(super) fn end(&self, outcome: Outcome) {
        let info = self.last_info();
        lock(&self.state).info = info;
        let _ = self.outcome.set(outcome.clone());
        self.log.close(&outcome);
    }

    pub async fn ended(&self) -> &Outcome {
        self.outcome.wait().await
    }
}
