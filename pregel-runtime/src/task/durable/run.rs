//! One call of one task: a result that is already known, the cache, the attempts, and keeping what comes of them.

use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use super::turns::Turn;
use super::{Ended, Task, TaskBody};
use crate::channel::{Value, pack};
use crate::checkpoint::record::Blob;
use crate::engine::view::{AnyValue, Untyped};
use crate::engine::{Position, TaskId};
use crate::error::{BoxError, Error, contain};
use crate::event::{CallFinish, CallStart, Part, StreamMode};
use crate::lock;
use crate::observe::{self, Ending, Scope};
use crate::task::{AsyncCtx, Attempts, CacheSlot, Ctx, Flow, Halt, Host, Origin, Policy, TaskContext};

pub(super) struct Job {
    caller: Arc<TaskContext>,
    task: &'static Task,
    input: Vec<AnyValue>,
    id: TaskId,
    position: Position,
    /// Held for as long as the task's thread holds the job.
    turn: OnceLock<Turn>,
}

/// A result that has been kept.
struct Kept {
    value: Value,
    /// Its bytes, if they are to go to the cache.
    reusable: Option<Blob>,
}

impl Job {
    /// A call is known by its caller, its task and its input, so changed code never finds another call's result.
    pub(super) fn new(caller: &Arc<TaskContext>, task: &'static Task, input: Vec<AnyValue>) -> Flow<Arc<Self>> {
        let Origin { host, at, depth, position, .. } = &caller.origin;
        if *depth >= host.options.limits.depth {
            return Err(Error::LimitPassed { at: *at, limit: "depth", max: host.options.limits.depth }.into());
        }
        let label = identify(caller, task, &input, "its input")?;
        let (id, position) = (caller.next_id(&label).0, position.of_call(caller.next_call()));
        Ok(Arc::new(Job { caller: caller.clone(), task, input, id, position, turn: OnceLock::new() }))
    }

    fn policy(&self) -> &'static Policy {
        self.task.prepared.get_or_init(self.task.policy)
    }

    /// Runs it, inside a span of its own if someone watches.
    pub(super) async fn start(self: Arc<Self>, host: &Arc<Host>, alone: bool) -> Ended<Value> {
        let scope = observe::has_tasks().then(|| Scope::task(self.caller.origin.at, self.task.name, self.id));
        let run = std::pin::pin!(self.run(host, alone));
        let Some(scope) = scope else { return run.await };
        let ended = scope.around(run).await;
        scope.end(if let Ok(Err(error)) = &ended { Ending::Failed(error) } else { Halt::ending(&ended) });
        ended
    }

    async fn run(self: Arc<Self>, host: &Arc<Host>, alone: bool) -> Ended<Value> {
        let (id, name) = (self.id, self.task.name);
        host.check(self.caller.origin.watch.as_ref())?;
        let start = || Part::CallStarted(Box::new(CallStart { id, name, input: self.input.clone() }));
        self.report(self.position, start).await;
        if matches!(self.task.body, TaskBody::Sync(_)) && !host.may_block() {
            let turn = host.durable().turns.take(id).await;
            self.turn.get_or_init(|| turn);
        }
        if let Some(value) = self.recall(host)? {
            return Ok(Ok(value));
        }

        let slot = self.cache_slot()?;
        if let Some(slot) = &slot
            && let Some(entry) = slot.get::<Blob>(host).await?
            && let Ok(value) = pack::decode(&self.task.result, &entry.bytes)
        {
            self.keep(host, entry);
            self.save(host, alone).await?;
            self.report_result(&value, true).await;
            return Ok(Ok(value));
        }

        let mut attempts = Attempts::new(self.policy(), self.caller.origin.watch.as_ref());
        let halt = loop {
            let result = self.attempt(host, alone, &mut attempts).await;
            match attempts.timed(result, self.caller.origin.at, name) {
                Ok(Kept { value, reusable }) => {
                    self.save(host, alone).await?;
                    if let Some((slot, entry)) = slot.zip(reusable) {
                        slot.put(host, &entry).await?;
                    }
                    self.report_result(&value, false).await;
                    return Ok(Ok(value));
                }
                Err(halt) => match attempts.retry(host, halt).await {
                    Ok(()) => {}
                    Err(halt) => break halt,
                },
            }
        };
        let Halt::Failed(error) = *halt else { return Err(halt) };
        self.report_finish(|| Err(error.clone())).await;
        match error {
            Error::NodeFailed { .. } | Error::NodePanicked { .. } | Error::NodeTimedOut { .. } => Ok(Err(error)),
            error => Err(error.into()),
        }
    }

    /// The result of an earlier attempt of the caller, or of an earlier run.
    fn recall(&self, host: &Host) -> Result<Option<Value>, Error> {
        let Some(stored) = lock(self.caller.results()).get(&self.id).cloned() else { return Ok(None) };
        if host.has_answers() {
            self.caller.note_answered();
        }
        pack::decode(&self.task.result, &stored.bytes).map(Some).map_err(|reason| Error::Mismatch {
            graph: self.caller.origin.at.graph,
            name: self.task.name.to_owned(),
            reason: format!("the stored result of this task does not have the type that it now returns: {reason}"),
        })
    }

    fn cache_slot(&self) -> Result<Option<CacheSlot>, Error> {
        let Some(policy) = self.policy().cache else { return Ok(None) };
        let (caller, task) = (&*self.caller, self.task);
        let key = match task.cache_key.map(|function| contain(|| function(&self.input))) {
            Some(Ok(key)) => identify(caller, task, &key, "its cache key")?,
            Some(Err(panic)) => return Err(unstorable(caller, task, format!("its key function panicked: {panic}"))),
            None => identify(caller, task, &self.input, "its input")?,
        };
        Ok(Some(CacheSlot::new(CacheSlot::scope_of_tasks((caller.origin.path)()), key, policy.ttl)))
    }

    async fn attempt(self: &Arc<Self>, host: &Arc<Host>, alone: bool, attempts: &mut Attempts<'_>) -> Flow<Kept> {
        let permit = match &host.permits {
            Some(permits) => Some(permits.acquire().await),
            None => None,
        };
        attempts.begin();
        let outer = &self.caller.origin;
        let task = Arc::new(TaskContext::new(Origin {
            host: host.clone(),
            id: self.id,
            position: self.position,
            attempt: attempts.number,
            depth: outer.depth + 1,
            watch: attempts.watch.clone(),
            may_resume: outer.may_resume || attempts.number > 1,
            ..outer.clone()
        }));
        host.check(task.origin.watch.as_ref())?;
        match self.task.body {
            TaskBody::Async(function) => {
                let ctx = AsyncCtx(task);
                let result = host.supervise(ctx.origin.watch.as_ref(), function(&self.input, &ctx).as_mut()).await;
                self.finish(&ctx, result?)
            }
            // The result is kept on the task's own thread, since an async caller may be gone by then.
            TaskBody::Sync(function) => {
                let (job, ctx) = (self.clone(), Ctx(task));
                // The permit comes back with the result, so that the next task finds this one's worker free.
                let run = move || {
                    let ready = ctx.origin.host.check(ctx.origin.watch.as_ref());
                    (ready.and_then(|()| job.finish(&ctx, contain(|| function(&job.input, &ctx)))), permit)
                };
                if alone && host.may_block() { run().0 } else { host.offload(run).await.0 }
            }
        }
    }

    /// Only its own timeout undoes a task that returned. If its caller's has passed, the work is done all the same.
    fn finish(&self, task: &TaskContext, result: Result<Result<Value, BoxError>, String>) -> Flow<Kept> {
        let (Origin { host, at, watch, .. }, node) = (&task.origin, self.task.name);
        let result = match result {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(source)) => Err(Error::NodeFailed { at: *at, node, source: source.into() }.into()),
            Err(message) => Err(Error::NodePanicked { at: *at, node, message }.into()),
        };
        if self.policy().has_timeout() && watch.as_ref().is_some_and(|watch| watch.passed().is_some()) {
            return Err(Box::new(Halt::Cancelled));
        }
        let answered = task.was_answered();
        if answered {
            self.caller.note_answered();
        }
        let value = task.settle(result)?;
        let held = value.peek().expect("a task's result is in its cell");
        let bytes = pack::encode(&self.task.result, held, host.options.limits.value_bytes);
        let blob = Blob { version: 0, bytes: bytes.map_err(|reason| unstorable(&self.caller, self.task, reason))? };
        let reusable = (self.policy().cache.is_some() && !answered).then(|| blob.clone());
        self.keep(host, blob);
        Ok(Kept { value, reusable })
    }

    fn keep(&self, host: &Host, result: Blob) {
        match self.caller.origin.memory.as_ref().zip(host.session.get()) {
            Some((memory, session)) => memory.store(session, self.id, result),
            None => drop(lock(self.caller.results()).insert(self.id, result)),
        }
    }

    /// The caller sees a result only once it is as safe as the durability promises.
    async fn save(&self, host: &Host, alone: bool) -> Result<(), Error> {
        match host.session.get().filter(|_| self.caller.origin.memory.is_some()) {
            Some(session) => host.save(&session.journal, alone).await,
            None => Ok(()),
        }
    }

    /// Sends a part of mode `TASKS`, and then its twin of mode `DEBUG`.
    async fn report(&self, position: Position, part: impl Fn() -> Part<Untyped>) {
        let twin = || Part::Debug { step: self.caller.step(), time: SystemTime::now(), part: Box::new(part()) };
        self.caller.send_at(position, StreamMode::TASKS, &part).await;
        self.caller.send_at(position, StreamMode::DEBUG, twin).await;
    }

    async fn report_finish(&self, result: impl Fn() -> Result<AnyValue, Error>) {
        let (id, name) = (self.id, self.task.name);
        let finish = || Part::CallFinished(Box::new(CallFinish { id, name, result: result() }));
        self.report(self.position.after_calls(), finish).await;
    }

    async fn report_result(&self, value: &Value, cached: bool) {
        let copy = || AnyValue::copy_of(&self.task.result, value.peek());
        let returned = || Part::Returned { task: self.task.name, value: copy(), cached };
        self.caller.send_at(self.position.after_calls(), StreamMode::UPDATES, returned).await;
        if !cached {
            self.report_finish(|| Ok(copy())).await;
        }
    }
}

/// Bytes that only this task has, for this value.
fn identify(
    caller: &TaskContext,
    task: &Task,
    value: &dyn erased_serde::Serialize,
    what: &str,
) -> Result<Vec<u8>, Error> {
    let bytes = pack::canonical(value, caller.origin.host.options.limits.value_bytes);
    let bytes = bytes.map_err(|reason| unstorable(caller, task, format!("{what} is not usable: {reason}")))?;
    Ok([b"!", task.key.as_bytes(), b"\0", &bytes].concat())
}

fn unstorable(caller: &TaskContext, task: &Task, reason: String) -> Error {
    Error::Unstorable { graph: caller.origin.at.graph, name: task.name, reason }
}
