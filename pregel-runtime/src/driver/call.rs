//! One call of the root graph, from claiming its thread to giving it up.

use std::sync::Arc;

use super::level::{Core, Level};
use super::nested::run_within;
use super::open::{Opening, open};
use super::site::Site;
use super::sprint::Sprint;
use crate::checkpoint::record::Note;
use crate::checkpoint::{Source, ThreadStatus};
use crate::engine::view::Interrupt;
use crate::engine::{InterruptId, Pooled};
use crate::error::Error;
use crate::observe::has_tasks;
use crate::task::{Executor, Flow, Halt, Host, Options, Program};

/// What a caller asks for.
pub(crate) struct Request {
    /// A new engine, whose effects are the input, or the update and routes of a command.
    pub(crate) engine: Pooled,
    pub(crate) is_input: bool,
    pub(crate) resume: Option<Box<Resume>>,
    /// Whether a head start has taken the input already.
    pub(crate) is_begun: bool,
}

pub(crate) enum Resume {
    One(serde_json::Value),
    ById(Vec<(InterruptId, serde_json::Value)>),
}

pub(crate) struct Finished {
    pub(crate) engine: Pooled,
    /// The questions, if the run paused. There are none at a breakpoint.
    pub(crate) paused: Option<Vec<Interrupt>>,
}

/// Whether a call can start with no host.
#[inline]
pub(super) fn is_plain(options: &Options, program: &'static Program, request: &Request) -> bool {
    let is_plain_input = request.is_input && request.resume.is_none() && !is_empty(program, request);
    is_plain_input && options.is_plain() && !program.prepared().has_breakpoints && !has_tasks()
}

/// Runs as much of a blocking call as needs no host, and says whether that was all of it.
#[inline]
pub(crate) fn begin(options: &Options, program: &'static Program, request: &mut Request) -> Result<bool, Box<Error>> {
    request.is_begun = is_plain(options, program, request) && !program.prepared().is_async;
    if !request.is_begun {
        return Ok(false);
    }
    let engine = &mut *request.engine;
    let mut sprint = Sprint::head_start(program, options, &options.context, None, engine).map_err(Halt::into_error)?;
    sprint.run(engine, true).map_err(Halt::into_error)?;
    Ok(sprint.has_finished(engine))
}

pub(crate) async fn run(host: &Arc<Host>, program: &'static Program, request: Request) -> Result<Finished, Box<Error>> {
    if !request.is_begun {
        check(host, program, &request)?;
    }
    if let Some(task) = &host.options.within {
        let engine = Box::pin(run_within(host, program, task, request.engine)).await?;
        return Ok(Finished { engine, paused: None });
    }
    if host.options.saver.is_some() {
        return Box::pin(run_on_thread(host, program, request)).await;
    }
    let mut level = Level { site: Site::new(host, program), core: Core::new(request.engine, None) };
    let mut result = Ok(());
    if request.is_begun {
        level.take_over();
    } else {
        level.limit();
        result = level.start(0);
    }
    if result.is_ok() {
        result = level.run(false).await;
    }
    let paused = level.conclude(result)?;
    Ok(Finished { engine: level.core.engine, paused })
}

/// Whether an input starts nothing: it writes no channel, and there is no edge to take.
#[inline]
fn is_empty(program: &Program, request: &Request) -> bool {
    !program.layout.wiring.has_edges && request.engine.effects.list.is_empty()
}

#[inline]
pub(super) fn check(host: &Host, program: &Program, request: &Request) -> Result<(), Box<Error>> {
    let (options, wiring) = (&host.options, program.layout.wiring);
    let invalid = |reason: &str| Error::Invalid { graph: wiring.name, reason: reason.to_owned() };
    let is_stored = options.saver.is_some() && options.within.is_none();
    let error = if host.executor == Executor::Threads && program.prepared().is_async {
        invalid("it has async nodes, so it needs `invoke_async` or `stream_async`")
    } else if !options.namespace.is_root() {
        invalid("a run starts at the root graph; to replay inside a subgraph, give the root its checkpoint with `at`")
    } else if options.within.is_some() && !request.is_input {
        invalid("a run `within` a node takes an input; commands go to the root graph")
    } else if request.is_input && request.resume.is_some() {
        invalid("a command has both an input and an answer; an input would drop the question")
    } else if !is_stored
        && options.within.is_none()
        && (request.resume.is_some() || options.thread.is_some() || options.checkpoint.is_some())
    {
        Error::NoSaver
    } else if !is_stored && !request.is_input || request.is_input && is_empty(program, request) {
        Error::EmptyInput { graph: wiring.name }
    } else {
        return Ok(());
    };
    Err(Box::new(error))
}

async fn run_on_thread(host: &Arc<Host>, program: &'static Program, request: Request) -> Result<Finished, Box<Error>> {
    let Request { engine: mut given, is_input, resume, .. } = request;
    let (options, blocks) = (host.options.clone(), host.options.saver.as_ref().is_some_and(|saver| saver.blocks()));
    let opened = host.io(blocks, move || open(&options, &program.layout, is_input, resume)).await?;
    let session = host.session.get_or_init(|| Arc::new(opened.session)).clone();
    let mut level = Level { site: Site::new(host, program), core: Core::new(opened.engine, Some(opened.recorder)) };
    level.limit();

    let prepared = level.take_request(opened.opening, &mut given);
    let began = prepared.is_ok();
    let result = match prepared {
        Ok(()) => level.run(!is_input).await,
        halted => halted,
    };
    let is_done = level.core.engine.tasks.is_empty();
    let result = level.conclude(result);
    let status = match result.as_ref().map_err(|error| &**error) {
        Ok(_) if is_done => ThreadStatus::Done,
        Ok(_) | Err(Error::Cancelled | Error::Drained) => ThreadStatus::Paused,
        Err(_) => ThreadStatus::Failed,
    };
    let is_refusal = result.as_ref().is_err_and(|error| error.is_refusal());
    drop(level.core.recorder);
    let closed = host
        .io(blocks, move || if began { session.close(status, is_refusal) } else { session.journal.roll_back() })
        .await;
    // A result that was not stored is no success. After another error, the first is the one to act on.
    let paused = match result {
        Err(error) if matches!(*error, Error::Cancelled | Error::Drained) => {
            closed.map_err(Error::from).and(Err(*error))?
        }
        result => result.and_then(|paused| closed.map(|()| paused).map_err(|error| Box::new(error.into())))?,
    };
    Ok(Finished { engine: level.core.engine, paused })
}

impl Level<'_> {
    /// Applies the caller's effects to the checkpoint that was opened.
    pub(super) fn take_request(&mut self, opening: Opening, given: &mut Pooled) -> Flow {
        let engine = &mut *self.core.engine;
        if matches!(opening, Opening::Input) {
            engine.discard();
        }
        let from = engine.effects.list.len();
        engine.effects.list.append(&mut given.effects.list);
        let command = from..engine.effects.list.len();
        let Some(recorder) = self.core.recorder.as_mut().filter(|_| !matches!(opening, Opening::Input)) else {
            return self.start(from);
        };
        if !command.is_empty() {
            match opening {
                Opening::Fork => recorder.outside_writes(engine, &engine.effects.list[from..], false)?,
                _ => recorder.command(engine, &engine.effects.list[from..])?,
            }
            engine.amend(command)?;
        }
        match opening {
            Opening::Continue(notes) => return self.resume(*notes),
            Opening::Restart => drop(recorder.note(Note::Restart)),
            Opening::Fork => {
                engine.step += 1;
                self.site.steps.0 = engine.step;
                self.checkpoint(Source::Fork)?;
            }
            Opening::Input | Opening::Replay => {}
        }
        Ok(())
    }

    /// What the caller gets for the way in which the loop ended.
    #[inline]
    pub(super) fn conclude(&mut self, result: Flow) -> Result<Option<Vec<Interrupt>>, Box<Error>> {
        let Err(halt) = result else { return Ok(None) };
        match *halt {
            Halt::Paused(questions) => {
                self.show_paused(questions.is_empty()).map(|()| Some(questions)).map_err(|halt| halt.into_error())
            }
            halt => Err(Box::new(halt).into_error()),
        }
    }
}
