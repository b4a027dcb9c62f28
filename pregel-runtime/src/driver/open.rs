//! Claims a thread and decides where a call takes it up. All of this blocks, and none of it runs a node.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Resume;
use crate::checkpoint::record::{Checkpoint, Note};
use crate::checkpoint::{Addressed, Journal, MAX_SEQ, Notes, Reader, Recorder, Source, Writer, branch};
use crate::engine::{InterruptId, Layout, Pooled};
use crate::error::Error;
use crate::task::{Options, Session};

pub(super) struct Opened {
    pub(super) session: Session,
    pub(super) recorder: Box<Recorder>,
    pub(super) engine: Pooled,
    pub(super) opening: Opening,
}

pub(super) enum Opening {
    Input,
    /// The step goes on, with the work in these notes.
    Continue(Box<Notes>),
    /// The step runs from nothing, under a new checkpoint.
    Fork,
    /// The step runs from nothing, under a checkpoint that is itself an update or fork, and the latest.
    Replay,
    /// The same, where that checkpoint has work to forget.
    Restart,
}

pub(super) fn claim(options: &Options, layout: &Layout, create: bool) -> Result<Journal, Error> {
    let (saver, thread) = options.thread()?;
    options.check_labels(layout.wiring.name)?;
    let journal = Journal::claim(saver.clone(), thread.clone(), create, options.durability)?;
    journal.label(options.thread_metadata.clone());
    Ok(journal)
}

pub(super) fn recorder(
    options: &Options,
    journal: &Arc<Journal>,
    namespace: String,
    layout: &'static Layout,
) -> Box<Recorder> {
    let writer = Writer { layout, max_bytes: options.limits.value_bytes };
    Box::new(Recorder::new(journal.clone(), namespace, writer, None, options.metadata.clone()))
}

pub(super) fn open(
    options: &Options,
    layout: &'static Layout,
    is_input: bool,
    resume: Option<Box<Resume>>,
) -> Result<Opened, Error> {
    let answers = resume.is_some();
    let opened = claim(options, layout, is_input).map(Arc::new).and_then(|journal| {
        take_up(options, &journal, layout, is_input, resume).inspect_err(|_| drop(journal.roll_back()))
    });
    match opened {
        Err(Error::UnknownThread { .. }) if answers => Err(Error::NoPendingInterrupt { id: None }),
        Err(error) => Err(error),
        Ok(mut opened) => {
            opened.session.is_open = true;
            Ok(opened)
        }
    }
}

pub(super) fn take_up(
    options: &Options,
    journal: &Arc<Journal>,
    layout: &'static Layout,
    is_input: bool,
    resume: Option<Box<Resume>>,
) -> Result<Opened, Error> {
    let reader = Reader::Claimed(journal.clone());
    let (mut session, mut recorder) =
        (Session::new(journal.clone()), recorder(options, journal, String::new(), layout));
    let (mut addressed, mut shown) = (None, None);
    if let Some(id) = options.checkpoint {
        let (namespace, found) = reader.find(id)?;
        let root = reader.latest("", id.seq())?.ok_or_else(|| reader.unknown(id))?;
        if let Some(resume) = &resume {
            shown = (!namespace.is_empty()).then(|| questions_at(&reader, &namespace, id.seq())).transpose()?;
            if let Some(moment) = moment_of_asking(&reader, &root, resume, shown.as_ref())? {
                branch(journal, moment, Addressed::Kept)?;
            }
        } else if namespace.is_empty() {
            addressed = Some(found);
        } else if is_input {
            return Err(reader.unknown(id));
        } else {
            branch(journal, id.seq(), Addressed::Anew(&namespace))?;
        }
    }

    let replays = addressed.is_some();
    let found = match addressed {
        None if !journal.was_empty() => reader.latest("", MAX_SEQ)?,
        found => found,
    };
    let Some(found) = found else {
        if !is_input {
            return Err(Error::UnknownThread { thread: reader.thread().to_owned() });
        }
        return Ok(Opened { session, recorder, engine: Pooled::new(layout), opening: Opening::Input });
    };

    let loaded = options.recent.load(&reader, "", layout, found)?;
    let is_open_edit = loaded.is_latest && matches!(loaded.head.source, Source::Update | Source::Fork);
    let (engine, mut notes) = loaded.attach(&mut recorder);
    if replays {
        recorder.go_back();
    }
    session.rewind = recorder.rewind;
    let opening = match (is_input, replays) {
        (true, _) => Opening::Input,
        (false, true) if !is_open_edit => Opening::Fork,
        (false, true) if notes.has_work() => Opening::Restart,
        (false, true) => Opening::Replay,
        (false, false) => {
            session.answers = notes.answers.clone();
            if let Some(resume) = resume {
                let answers = bind(*resume, pending(&notes, shown.as_ref()))?;
                session.offered = answers.iter().map(|(id, _)| *id).collect();
                session.answers.extend(answers.clone());
                journal.note("", Note::Answers(answers));
            }
            notes.answers.clear();
            Opening::Continue(Box::new(notes))
        }
    };
    Ok(Opened { session, recorder, engine, opening })
}

type Questions = BTreeSet<InterruptId>;

/// The questions that a subgraph's checkpoint shows in history.
fn questions_at(reader: &Reader, namespace: &str, seq: u64) -> Result<Questions, Error> {
    let notes = Notes::new(reader.window(namespace, seq..=reader.step_end(namespace, seq)?)?.notes(seq)?.0);
    Ok(notes.tasks.values().flat_map(|task| &task.questions).map(|question| question.id).collect())
}

/// The questions that wait for an answer: all of them, or those among `shown`.
fn pending(notes: &Notes, shown: Option<&Questions>) -> Questions {
    notes.pending().map(|question| question.id).filter(|id| shown.is_none_or(|shown| shown.contains(id))).collect()
}

/// Matches answers to the questions that are pending.
fn bind(resume: Resume, pending: Questions) -> Result<Vec<(InterruptId, serde_json::Value)>, Error> {
    match resume {
        Resume::One(_) if pending.len() > 1 => {
            Err(Error::AmbiguousResume { pending: pending.iter().map(ToString::to_string).collect() })
        }
        Resume::One(answer) => Ok(vec![(*pending.first().ok_or(Error::NoPendingInterrupt { id: None })?, answer)]),
        Resume::ById(answers) => {
            let mut open = pending;
            match answers.iter().find(|(id, _)| !open.remove(id)) {
                Some((id, _)) => Err(Error::NoPendingInterrupt { id: Some(id.to_string()) }),
                None => Ok(answers),
            }
        }
    }
}

/// The last moment of a checkpoint's step at which these answers' questions were pending, unless that is now.
fn moment_of_asking(
    reader: &Reader,
    root: &Checkpoint,
    resume: &Resume,
    shown: Option<&Questions>,
) -> Result<Option<u64>, Error> {
    let (seq, end) = (root.head.seq(), reader.step_end("", root.head.seq())?);
    let fits = |notes: &Notes| match (resume, pending(notes, shown)) {
        (Resume::One(_), pending) => !pending.is_empty(),
        (Resume::ById(answers), pending) => answers.iter().all(|(id, _)| pending.contains(id)),
    };
    let (mut notes, mut moment, mut last) = (Notes::default(), None, seq);
    for (seq, note) in reader.window("", seq..=end)?.notes(seq)?.0 {
        let settles = match &note {
            Note::Answers(_) => true,
            // An update stood in for the task, or it finished without asking again.
            Note::Done(task, _) => notes.tasks.get(task).is_some_and(|task| notes.unanswered(task).next().is_some()),
            _ => false,
        };
        if settles && fits(&notes) {
            moment = Some(seq - 1);
        }
        // A later call under `exit` durability leaves durable tasks and subgraphs here, ahead of its checkpoint.
        if !matches!(note, Note::Call(..) | Note::Receipt(_)) {
            last = seq;
        }
        notes.add(seq, note);
    }
    if fits(&notes) {
        return Ok((end != MAX_SEQ).then_some(last));
    }
    let id = if let Resume::ById(answers) = resume { answers.first().map(|(id, _)| id.to_string()) } else { None };
    moment.map(Some).ok_or(Error::NoPendingInterrupt { id })
}
