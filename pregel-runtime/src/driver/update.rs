//! `update_state`: supersteps whose writes come from the caller. All of them are stored, or none.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::level::{Core, Level};
use super::open::{claim, recorder};
use super::perform::{Job, route};
use super::site::{Seed, Site, Who};
use crate::checkpoint::record::{Head, Note};
use crate::checkpoint::{
    Addressed, Journal, MAX_SEQ, Notes, Reader, Recorder, Source, ThreadStatus, branch, is_per_thread, task_key,
};
use crate::engine::{CheckpointId, Effect, Layout, Namespace, Pooled, Stage};
use crate::error::Error;
use crate::task::{Flow, Halt, Host, Options, Program};
use crate::wiring::{NodeId, START};

/// One superstep of an update.
pub(crate) enum Edit {
    /// These nodes, or the one that ran last, return these writes.
    Nodes(Vec<(Option<NodeId>, Vec<Effect>)>),
    Input(Vec<Effect>),
    End,
    Copy,
}

pub(crate) async fn update(
    host: &Arc<Host>,
    program: &'static Program,
    edits: Vec<Edit>,
) -> Result<CheckpointId, Error> {
    // Nothing is stored before the end, so there is nothing for a durability to hold back.
    let options = Options { durability: crate::checkpoint::Durability::Sync, ..Options::clone(&host.options) };
    let (blocks, is_root) = (options.thread()?.0.blocks(), options.namespace.is_root());
    let ends = matches!(edits.first(), Some(Edit::End));
    let open = move || {
        let mut journal = claim(&options, &program.layout, is_root && options.checkpoint.is_none())?;
        journal.is_atomic = true;
        let journal = Arc::new(journal);
        load(&options, &journal, &program.layout, ends).inspect_err(|_| drop(journal.roll_back()))
    };
    let Edited { recorder, engine, mut notes, edits_memory } = host.io(blocks, open).await?;
    let journal = recorder.journal.clone();
    let site = Site { namespace: host.options.namespace.clone(), ..Site::new(host, program) };
    let mut level = Level { site, core: Core::new(engine, Some(recorder)) };
    level.limit();

    let mut result = Ok(());
    for edit in edits {
        result = level.edit(edit, notes.take()).await;
        if result.is_err() {
            break;
        }
    }
    let id = level.core.recorder.as_ref().and_then(|recorder| recorder.head.as_ref()).map(|head| head.id);
    let result =
        result.map_err(|halt| *halt.into_error()).and_then(|()| id.ok_or_else(|| level.invalid("no update was given")));
    let status = match journal.previous() {
        Some(previous) if edits_memory => previous,
        _ if is_root && level.core.engine.tasks.is_empty() => ThreadStatus::Done,
        _ => ThreadStatus::Paused,
    };
    let keeps = result.is_ok();
    let closed = host.io(blocks, move || if keeps { journal.release(status) } else { journal.roll_back() }).await;
    result.and_then(|id| Ok(closed.map(|()| id)?))
}

/// The checkpoint that an update starts from.
struct Edited {
    recorder: Box<Recorder>,
    engine: Pooled,
    /// The notes whose finished tasks the update keeps.
    notes: Option<Notes>,
    /// Whether it is what a subgraph remembers between its runs, so that no work comes of the update.
    edits_memory: bool,
}

fn load(options: &Options, journal: &Arc<Journal>, layout: &'static Layout, ends: bool) -> Result<Edited, Error> {
    let (reader, namespace) = (Reader::Claimed(journal.clone()), options.namespace.stored());
    let mut recorder = recorder(options, journal, namespace.clone(), layout);
    let Some(found) = reader.addressed(&namespace, options.checkpoint)? else {
        if !namespace.is_empty() {
            return Err(Error::UnknownCheckpoint {
                thread: reader.thread().to_owned(),
                checkpoint: format!("in `{namespace}`"),
            });
        }
        return Ok(Edited { recorder, engine: Pooled::new(layout), notes: None, edits_memory: false });
    };
    let loaded = options.recent.load(&reader, &namespace, layout, found.clone())?;
    let mut keeps = (loaded.is_latest || ends) && loaded.notes.tasks.values().any(|task| task.is_done());
    if keeps {
        // Writes that were refused together stay refused, and the update is the way past them.
        let mut trial = options.recent.load(&reader, &namespace, layout, found)?;
        trial.give_results()?;
        trial.engine.forget_unfinished();
        keeps = trial.engine.fold().is_ok();
    }
    let is_over = is_over(&reader, &options.namespace, &loaded.head)?;
    match options.checkpoint {
        _ if namespace.is_empty() => {}
        _ if !is_over => forget_questions(&reader, journal, options, &namespace)?,
        Some(id) => branch(journal, id.seq(), Addressed::Skipped(&namespace))?,
        None if is_per_thread(&namespace) => {}
        None => {
            let reason = "that run of the subgraph is over; to fork it, name one of its checkpoints with `at`";
            return Err(Error::Invalid { graph: layout.wiring.name, reason: reason.to_owned() });
        }
    }
    let (engine, notes) = loaded.attach(&mut recorder);
    recorder.keep_owner();
    let edits_memory = is_over && options.checkpoint.is_none();
    Ok(Edited { recorder, engine, notes: keeps.then_some(notes), edits_memory })
}

/// Whether some level above has left the task in which a subgraph made this checkpoint.
fn is_over(reader: &Reader, namespace: &Namespace, head: &Head) -> Result<bool, Error> {
    let owners: Vec<_> = namespace.levels().filter_map(|(_, task)| task).chain(head.owner).collect();
    for outer in std::iter::successors(namespace.parent(), |inner| inner.parent()).map(Namespace::stored) {
        let latest = reader.latest(&outer, MAX_SEQ)?.map(|latest| latest.head);
        let Some(latest) = latest.filter(|latest| latest.seq() < head.seq()) else { return Ok(true) };
        if reader.notes(&outer)?.tasks.iter().any(|(key, task)| task.is_done() && owners.contains(&latest.task_id(key)))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// An update ends the step that a subgraph was paused in, so the levels above must not go on showing its questions.
fn forget_questions(reader: &Reader, journal: &Journal, options: &Options, namespace: &str) -> Result<(), Error> {
    let gone: Vec<_> = reader.notes(namespace)?.pending().map(|question| question.id).collect();
    for outer in std::iter::successors(options.namespace.parent(), |inner| inner.parent()).filter(|_| !gone.is_empty())
    {
        let outer = outer.stored();
        for (task, mut progress) in reader.notes(&outer)?.tasks {
            if progress.questions.extract_if(.., |question| gone.contains(&question.id)).count() > 0 {
                journal.note(&outer, Note::Paused(task, progress.questions));
            }
        }
    }
    Ok(())
}

impl Level<'_> {
    fn invalid(&self, reason: &str) -> Error {
        Error::Invalid { graph: self.site.layout().wiring.name, reason: reason.to_owned() }
    }

    async fn edit(&mut self, edit: Edit, finished: Option<Notes>) -> Flow {
        let head = self.core.recorder.as_ref().and_then(|recorder| recorder.head.clone());
        self.core.engine.scan();
        if let Some(notes) = finished.filter(|_| matches!(edit, Edit::Nodes(_) | Edit::End)) {
            self.resume(notes)?;
        }
        match &head {
            Some(head) => self.site.seed = Seed::Checkpoint(head.seed()),
            None if !matches!(edit, Edit::Input(_)) => self.core.engine.step = 0,
            None => {}
        }
        self.site.step = self.core.engine.step;
        match edit {
            Edit::Nodes(updates) => self.stand_in(updates).await?,
            Edit::End => self.core.engine.end()?,
            Edit::Input(writes) if writes.is_empty() && !self.site.layout().wiring.has_edges => {
                return Err(Error::EmptyInput { graph: self.site.layout().wiring.name }.into());
            }
            Edit::Input(writes) => {
                let engine = &mut *self.core.engine;
                engine.reset();
                let from = engine.effects.list.len();
                engine.effects.list.extend(writes);
                return self.start(from);
            }
            Edit::Copy => {
                let head = head.ok_or_else(|| self.invalid("the thread has no checkpoint to copy"))?;
                self.core.engine.step += 1;
                let Some(recorder) = &mut self.core.recorder else { return Ok(()) };
                recorder.go_back();
                return Ok(recorder.checkpoint_under(&mut self.core.engine, Source::Fork, head.parent)?);
            }
        }
        self.checkpoint(Source::Update)
    }

    /// The only node of a graph, or the one that ran last.
    fn infer(&self) -> Result<NodeId, Error> {
        let (wiring, engine) = (self.site.layout().wiring, &self.core.engine);
        // Standing in for the step before would start again the tasks that have finished since.
        let finished: BTreeSet<_> = engine.tasks.iter().filter(|t| t.stage == Stage::Done).map(|t| t.node).collect();
        let last: Vec<_> = engine.last.iter().copied().chain(finished).collect();
        match (wiring.has_edges, wiring.nodes.len(), &last[..]) {
            (false, 2, _) => Ok(1),
            (_, _, &[node]) => Ok(node),
            (true, _, []) => Ok(START),
            _ => Err(Error::AmbiguousUpdate {
                graph: wiring.name,
                candidates: last.iter().map(|&id| wiring.nodes[id].name).collect(),
            }),
        }
    }

    async fn stand_in(&mut self, updates: Vec<(Option<NodeId>, Vec<Effect>)>) -> Flow {
        if updates.is_empty() || updates.len() > 1 && updates.iter().any(|(node, _)| node.is_none()) {
            return Err(self.invalid("a superstep takes one update, or several that each name their node").into());
        }
        self.core.engine.forget_unfinished();
        self.core.engine.fold()?;
        let (mut routed, mut replaced) = (Vec::new(), Vec::new());
        for (index, (node, writes)) in updates.into_iter().enumerate() {
            let node = node.map_or_else(|| self.infer(), Ok)?;
            let (who, state) = (Who { index, node, send: None }, self.core.engine.state.clone());
            let mut job = Job::new(who, state, writes.into(), true);
            job.begin(who, Stage::Routing, true);
            route(&self.site, &mut job).await.map_err(|halt| match *halt {
                Halt::Paused(_) => self.invalid("a router asked a question during an update").into(),
                _ => halt,
            })?;
            let (effects, engine) = (job.end().list, &*self.core.engine);
            if let Some(recorder) = &mut self.core.recorder {
                let shows = !effects.is_empty() || engine.has_edges(node);
                let is_open =
                    |task: &usize| engine.tasks[*task].node == node && engine.tasks[*task].stage != Stage::Done;
                if let Some(task) =
                    (0..engine.tasks.len()).filter(is_open).find(|task| shows && !replaced.contains(task))
                {
                    replaced.push(task);
                    recorder.note(Note::Done(
                        task_key(engine.layout, &engine.tasks[task]),
                        recorder.writer.effects(&effects)?,
                    ));
                }
                recorder.outside_writes(engine, &effects, node != START)?;
            }
            routed.push((node, effects));
        }
        Ok(self.core.engine.stand_in(routed)?)
    }
}
