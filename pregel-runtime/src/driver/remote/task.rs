//! One task of a remote run. It reads the step as it was handed out, and writes to a lane of its own.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use super::{Party, is_setback};
use crate::checkpoint::lane::{self, Lane};
use crate::checkpoint::record::{Rewind, TaskKey, open};
use crate::checkpoint::round::{End, Receipt, Round, Stop, Terms, Ticket};
use crate::checkpoint::{Journal, MAX_SEQ, Notes, Query, Reader, SaverError, ThreadStatus, task_key};
use crate::driver::Driven;
use crate::driver::level::{Core, Level, Share};
use crate::driver::open::recorder;
use crate::driver::site::{Seed, Site};
use crate::engine::{Pooled, Task, TaskId};
use crate::error::Error;
use crate::lock;
use crate::task::{Executor, Halt, Host, Options, Program, RunControl, Session};

/// How many threads a process keeps the current step of.
const KEPT: usize = 32;

/// The steps whose tasks this process has run lately, least recent first. So a wide step is loaded once.
#[derive(Default)]
pub(crate) struct Steps(Mutex<VecDeque<(Round, Arc<Slot>)>>);

#[derive(Default)]
struct Slot {
    step: Mutex<Option<Arc<Step>>>,
    head: lane::Head,
}

/// A step as it was when a round began.
struct Step {
    engine: Pooled,
    notes: Notes,
    places: HashMap<TaskKey, usize>,
    seed: TaskId,
    rewind: Option<Rewind>,
    terms: Arc<Terms>,
}

impl Steps {
    fn slot(&self, round: &Round) -> Arc<Slot> {
        let mut kept = lock(&self.0);
        let earlier = kept.iter().position(|(known, _)| known.thread == round.thread).and_then(|at| kept.remove(at));
        let slot =
            earlier.as_ref().filter(|(known, _)| known == round).map(|(_, slot)| slot.clone()).unwrap_or_default();
        kept.push_back((round.clone(), slot.clone()));
        let oldest = (kept.len() > KEPT).then(|| kept.pop_front());
        // Users' values are dropped after the lock is.
        drop((kept, earlier, oldest));
        slot
    }

    /// Lets go of a round that has ended.
    pub(crate) fn forget(&self, round: &Round) {
        let mut kept = lock(&self.0);
        let ended = kept.iter().position(|(known, _)| known == round).and_then(|at| kept.remove(at));
        drop((kept, ended));
    }
}

impl Slot {
    fn step(&self, party: &Party, round: &Round) -> Result<Arc<Step>, Error> {
        let mut kept = lock(&self.step);
        if let Some(step) = &*kept {
            return Ok(step.clone());
        }
        let (terms, layout) = (round.terms(&*party.saver)?, &party.program.layout);
        let reader = Reader::Through(party.saver.clone(), round.thread.as_str().into(), round.opening());
        let latest = reader.latest("", MAX_SEQ)?.ok_or(SaverError::ClaimLost)?;
        let loaded = party.options.recent.load(&reader, "", layout, latest)?;
        let (seed, rewind, engine, notes) = (loaded.head.seed(), loaded.rewind(), loaded.engine, loaded.notes);
        let places = engine.tasks.iter().enumerate().map(|(place, task)| (task_key(layout, task), place)).collect();
        Ok(kept.insert(Arc::new(Step { engine, notes, places, seed, rewind, terms })).clone())
    }
}

/// An attempt that is ready to run.
struct Attempt {
    step: Arc<Step>,
    key: TaskKey,
    /// The step's notes for this task, with those of its earlier attempts.
    notes: Notes,
    journal: Arc<Journal>,
}

/// Nothing, if an earlier attempt has ended the task.
fn prepare(party: &Party, slot: &Slot, round: &Round, ticket: &Ticket) -> Result<Option<Attempt>, Error> {
    if ticket.index >= round.width {
        let reason = "the ticket belongs to another round".to_owned();
        return Err(Error::Invalid { graph: party.program.layout.wiring.name, reason });
    }
    let (saver, thread, number) = (&party.saver, &*round.thread, round.first_task_lane() + u64::from(ticket.index));
    let lane = Lane::open(&**saver, thread, round.token, (round.lane, number), slot.head.clone())?;
    let (step, key) = (slot.step(party, round)?, ticket.key());
    let (mut notes, start) = (step.notes.for_task(&key), *lane::places(number..=number).start());
    if lane.filled() > start {
        for record in saver.read(thread, &Query { namespace: Some(""), seqs: start..=lane.filled(), ..Query::ALL })? {
            notes.add(record.seq, open(&record)?);
        }
    }
    if !notes.receipts.is_empty() || notes.tasks.get(&key).is_some_and(|task| task.is_done()) {
        return Ok(None);
    }
    let journal = Journal::shared(saver.clone(), thread.into(), (round.token, lane.filled()), Some(lane));
    Ok(Some(Attempt { step, key, notes, journal }))
}

pub(crate) async fn run_task(
    party: &Party,
    steps: &Steps,
    (round, ticket): (&Round, &Ticket),
    control: &RunControl,
) -> Result<(), Error> {
    let (slot, asked) = (steps.slot(round), (round.clone(), ticket.clone()));
    let ran = async {
        let Some(attempt) = party.unblocked(move |party| prepare(party, &slot, &asked.0, &asked.1)).await? else {
            return Ok(());
        };
        let options = Options { control: Some(control.clone()), ..party.options_for(round, &attempt.step.terms)? };
        let host = Host::new(Arc::new(options), Executor::Tokio, None);
        Driven::new(host.clone(), Box::pin(run(host, party.program, attempt))).await
    };
    match ran.await {
        Err(lost @ Error::Saver(SaverError::ClaimLost)) => {
            steps.forget(round);
            let round = round.clone();
            party.unblocked(move |party| round.outcome(&*party.saver)).await?.map(drop).ok_or(lost)
        }
        ran => ran,
    }
}

async fn run(host: Arc<Host>, program: &'static Program, attempt: Attempt) -> Result<(), Error> {
    let (Attempt { step, key, mut notes, journal }, layout) = (attempt, &program.layout);
    let Some(planned) = step.places.get(&key).map(|&place| &step.engine.tasks[place]) else {
        let reason = "the run has a task of this node, and this worker's graph plans none";
        return Err(crate::checkpoint::Resolver(layout).mismatch(&key.node, reason));
    };
    let codec = layout.payloads[planned.node].codec;
    let payload = codec.zip(planned.payload.as_ref()).map(|(codec, payload)| codec.duplicate(payload.peek()));
    let mut engine = Pooled::new(layout);
    (engine.state, engine.step) = (step.engine.state.clone(), step.engine.step);
    engine.tasks.push(Task::new(planned.node, planned.cause, payload));

    let mut session = Session::new(journal.clone());
    (session.answers, session.rewind) = (std::mem::take(&mut notes.answers), step.rewind);
    let session = host.session.get_or_init(|| Arc::new(session)).clone();
    let recorder = recorder(&host.options, &journal, String::new(), layout);
    let core = Core { share: Share::OneTask, ..Core::new(engine, Some(recorder)) };
    let mut level = Level { site: Site::new(&host, program), core };
    level.limit();
    level.resume(notes).map_err(|halt| *halt.into_error())?;
    (level.site.step, level.site.steps, level.site.seed) =
        (step.engine.step, step.terms.steps, Seed::Checkpoint(step.seed));
    level.site.observed = crate::observe::Steps::of(layout.wiring.name);

    host.check(None).map_err(|halt| *halt.into_error())?;
    level.begin_step(None);
    level.core.run_all(&level.site, 0).await;
    if let Some(steps) = &mut level.site.observed {
        steps.end();
    }
    if !level.core.halts.is_empty() {
        let halt = level.halt();
        let end = match &*halt {
            Halt::Paused(_) => End::Paused,
            Halt::Failed(error) if !is_setback(error) => {
                End::failed(Some(layout.wiring.nodes[planned.node].name), error)
            }
            _ => return Err(*halt.into_error()),
        };
        let status = if session.withdraw() { ThreadStatus::Paused } else { end.status() };
        journal.note("", Receipt::Stopped(key, Stop { rank: halt.rank(), end, status }).note());
    }
    Ok(host.io(true, move || journal.flush()).await?)
}
