//! `get_state` and `get_state_history`: views of checkpoints, made with the engine's own plan and apply.

use std::marker::PhantomData;

use super::Graph;
use crate::checkpoint::record::{Checkpoint, Head};
use crate::checkpoint::{Loaded, Loader, MAX_SEQ, Metadata, Reader, is_stored, task_key};
use crate::engine::view::{AnyNode, AnyState, AnyUpdate, Shape, Shown, Untyped};
use crate::engine::{CheckpointId, Stage};
use crate::error::Error;
use crate::event::{Snapshot, TaskSnapshot};

/// How many checkpoints a history loads at a time, and how many it looks through at a time for a filter.
const PAGE: usize = 32;
const SEARCH_PAGE: usize = 512;

/// Which checkpoints of a thread to list. The default is all of them.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct History {
    limit: Option<usize>,
    before: Option<CheckpointId>,
    metadata: Metadata,
}

impl History {
    /// Every checkpoint.
    pub fn all() -> Self {
        Self::default()
    }

    /// At most this many.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// Only those older than this one, which is the last of the previous page.
    pub fn before(self, checkpoint: CheckpointId) -> Self {
        Self { before: Some(checkpoint), ..self }
    }

    /// Only those with this label. `source` and `step` count as labels.
    pub fn metadata(mut self, key: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
        self.metadata.insert(key.into(), value.into());
        self
    }

    fn matches(&self, head: &Head) -> bool {
        self.metadata.iter().all(|(key, value)| match key.as_str() {
            "step" => *value == head.step,
            "source" => serde_json::to_value(head.source).is_ok_and(|source| source == *value),
            _ => head.metadata.get(key) == Some(value),
        })
    }
}

/// A thread's checkpoints over all its forks, newest first. It loads them a page at a time.
#[must_use]
pub struct HistoryIter<G> {
    graph: Graph<Untyped>,
    query: History,
    /// The last place that is left to look at, or nothing at the end.
    through: Option<u64>,
    is_checked: bool,
    /// Oldest first.
    page: Vec<Snapshot<Untyped>>,
    shape: PhantomData<fn() -> G>,
}

impl<G: Shape> Iterator for HistoryIter<G> {
    type Item = Result<Snapshot<G>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.page.is_empty() {
            let through = self.through.take()?;
            let is_checked = std::mem::replace(&mut self.is_checked, true);
            match past_pruning(|| self.graph.history_page(&mut self.query, through, is_checked)) {
                Ok((page, through)) => (self.page, self.through) = (page, through),
                Err(error) => return Some(Err(error)),
            }
        }
        self.page.pop().map(|snapshot| Ok(snapshot.into_typed()))
    }
}

impl<G: Shape> Graph<G> {
    /// The thread now: the values include the tasks that have finished, and `next` leaves them out.
    /// [`at`](Self::at) a checkpoint, the values are as they were stored.
    ///
    /// # Errors
    /// [`Error::UnknownThread`] if there is no checkpoint yet.
    pub fn get_state(&self) -> Result<Snapshot<G>, Error> {
        past_pruning(|| self.cast::<Untyped>().state(false)).map(Snapshot::into_typed)
    }

    /// The same, with the latest state of each subgraph task, to any depth.
    pub fn get_state_with_subgraphs(&self) -> Result<Snapshot<G>, Error> {
        past_pruning(|| self.cast::<Untyped>().state(true)).map(Snapshot::into_typed)
    }

    /// The thread's checkpoints, newest first. [`at`](Self::at) a checkpoint, they start with that one.
    pub fn get_state_history(&self, query: History) -> HistoryIter<G> {
        let before = query.before.map_or(MAX_SEQ, |id| id.seq().saturating_sub(1));
        let through = Some(self.options.checkpoint.map_or(MAX_SEQ, CheckpointId::seq).min(before));
        HistoryIter { graph: self.cast(), query, through, is_checked: false, page: Vec::new(), shape: PhantomData }
    }
}

/// A read takes several calls and no claim, so a prune can take a record from under it. A damaged one fails twice.
fn past_pruning<T>(mut read: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
    let mut failed = None;
    loop {
        match read() {
            Err(Error::Corrupt { seq, .. }) if failed.replace(seq) != Some(seq) => {}
            read => return read,
        }
    }
}

impl Graph<Untyped> {
    pub(super) fn reader(&self) -> Result<Reader, Error> {
        self.options.thread().map(|(saver, thread)| Reader::Open(saver.clone(), thread.clone()))
    }

    fn state(&self, subgraphs: bool) -> Result<Snapshot<Untyped>, Error> {
        let (reader, namespace) = (self.reader()?, self.options.namespace.stored());
        let is_live = self.options.checkpoint.is_none();
        // The status is read first, so that `Done` is never shown beside an older state.
        let status = if is_live { self.thread_info()?.map(|thread| thread.status) } else { None };
        let found = reader.addressed(&namespace, self.options.checkpoint)?;
        let found = found.ok_or_else(|| Error::UnknownThread { thread: reader.thread().to_owned() })?;
        let loaded = self.options.recent.load(&reader, &namespace, &self.program.layout, found)?;
        let mut snapshot = self.snapshot(loaded, is_live)?;
        snapshot.status = status;
        for task in snapshot.tasks.iter_mut().filter(|_| subgraphs) {
            let Some(namespace) = &task.namespace else { continue };
            task.state = match self.inside(namespace)?.state(true) {
                Err(Error::UnknownThread { .. }) => None,
                state => Some(Box::new(state?)),
            };
        }
        Ok(snapshot)
    }

    fn history_page(
        &self,
        query: &mut History,
        through: u64,
        is_checked: bool,
    ) -> Result<(Vec<Snapshot<Untyped>>, Option<u64>), Error> {
        let (reader, namespace) = (self.reader()?, self.options.namespace.stored());
        for id in query.before.into_iter().chain(self.options.checkpoint).filter(|_| !is_checked) {
            reader.addressed(&namespace, Some(id))?;
        }
        let wanted = query.limit.unwrap_or(PAGE).min(PAGE);
        let asked = if query.metadata.is_empty() { wanted } else { SEARCH_PAGE };
        let read = reader.checkpoints(&namespace, through, asked)?;
        let rest = read.last().filter(|_| read.len() == asked).map(|oldest| oldest.head.seq() - 1);
        let found: Vec<Checkpoint> = read.into_iter().filter(|found| query.matches(&found.head)).take(wanted).collect();
        let rest = if found.len() == wanted { found.last().map(|oldest| oldest.head.seq() - 1) } else { rest };
        let limit = query.limit.map(|limit| limit - found.len());
        let (Some(newest), Some(oldest)) = (found.first(), found.last()) else { return Ok((Vec::new(), rest)) };
        let mut loader = Loader::new(&reader, &namespace, &self.program.layout, oldest, newest.head.seq())?;
        let page = found.into_iter().rev().map(|checkpoint| self.snapshot(loader.load(checkpoint)?, false));
        let page = page.collect::<Result<_, _>>()?;
        query.limit = limit;
        Ok((page, rest.filter(|_| limit != Some(0))))
    }

    fn snapshot(&self, mut loaded: Loaded, is_live: bool) -> Result<Snapshot<Untyped>, Error> {
        loaded.engine.scan();
        loaded.give_results()?;
        let Loaded { engine, head, notes, .. } = &mut loaded;
        let (layout, namespace) = (engine.layout, &self.options.namespace);
        let answered = if is_live && !namespace.is_root() {
            self.reader()?.notes("")?.answers
        } else {
            std::mem::take(&mut notes.answers)
        };
        let task = |(index, task): (usize, &crate::engine::Task)| {
            let mut shown = TaskSnapshot::planned(AnyNode { layout, id: task.node }, task.send(), head, namespace);
            let progress = notes.tasks.get(&task_key(layout, task));
            let is_blank = !is_live && !engine.has_edges(task.node) && progress.is_some_and(|it| it.left_nothing());
            if task.stage == Stage::Done && !is_blank {
                let is_shown = |channel| Shown::All.has(layout, channel) && is_stored(layout, channel);
                let writes = layout.copy_writes(engine.effects_of(index), is_shown);
                shown.result = Some(AnyUpdate { layout, writes });
            }
            if let Some(progress) = progress {
                shown.error.clone_from(&progress.error);
                let is_pending = |id| task.stage != Stage::Done && !answered.contains_key(id);
                shown
                    .interrupts
                    .extend(progress.questions.iter().filter(|asked| !is_live || is_pending(&asked.id)).cloned());
            }
            shown
        };
        let tasks: Vec<_> = engine.tasks.iter().enumerate().map(task).collect();
        let mut state = engine.state.clone();
        if is_live && tasks.iter().any(|task| task.result.is_some()) {
            engine.forget_unfinished();
            // Writes that conflict were refused, and the state stays as it was stored.
            if engine.fold().is_ok() {
                engine.expire_all();
                state = engine.state.clone();
            }
        }
        let thread = self.options.thread.as_deref().unwrap_or_default();
        let mut snapshot =
            Snapshot::new(head, thread, namespace.clone(), AnyState { layout, state, shown: Shown::All }, tasks);
        if is_live {
            snapshot.next = snapshot.tasks.iter().filter(|task| task.result.is_none()).map(|task| task.node).collect();
        }
        Ok(snapshot)
    }
}
