//! What can be learned of a remote run from its thread alone.

use super::Party;
use crate::checkpoint::record::{Note, Route, open};
use crate::checkpoint::round::{End, Next, Receipt, Round};
use crate::checkpoint::{Loader, MAX_SEQ, Query, Reader, RecordKind, SaverError, ThreadStatus, lane, task_key};
use crate::driver::Finished;
use crate::driver::level::{Core, Level};
use crate::driver::site::Site;
use crate::engine::view::{AnyNode, AnyUpdate, Untyped};
use crate::error::Error;
use crate::event::Part;
use crate::task::{Executor, Halt, Host};

/// How many notes are read at a time while looking for a receipt.
const PAGE: usize = 64;

/// What `find` gives, or nothing while the run may still store it.
fn stored<T>(party: &Party, round: &Round, find: impl Fn() -> Result<Option<T>, Error>) -> Result<Option<T>, Error> {
    if let Some(found) = find()? {
        return Ok(Some(found));
    }
    let status = party.saver.thread(&round.thread)?.map(|thread| thread.status);
    if matches!(status, Some(ThreadStatus::Running | ThreadStatus::Crashed)) {
        return Ok(None);
    }
    Ok(Some(find()?.ok_or(SaverError::ClaimLost)?))
}

pub(crate) fn end(party: &Party, round: &Round) -> Result<Option<(u64, End)>, Error> {
    stored(party, round, || round.end(&*party.saver))
}

type Parts = Vec<Part<Untyped>>;

pub(crate) fn follow(party: &Party, round: &Round) -> Result<Option<(Parts, Next)>, Error> {
    let Some(next) = stored(party, round, || round.outcome(&*party.saver))? else { return Ok(None) };
    let (layout, resolver, mut parts) = (&party.program.layout, party.resolver(), Vec::new());
    let seqs = round.opening() + 1..=lane::last(round.lane.saturating_sub(1));
    for record in party.saver.read(&round.thread, &Query { namespace: Some(""), seqs, ..Query::ALL })? {
        match open(&record)? {
            Note::Done(task, stored) => {
                let Some(id) = resolver.node(&task.node)? else { continue };
                let handled = matches!(stored.routes.first(), Some(Route::Handled));
                let mut rest = Some(AnyUpdate { layout, writes: resolver.effects(&stored.writes, &[])? });
                while let Some(mut update) = rest {
                    rest = update.split_at_repeat();
                    parts.push(Part::Update { node: AnyNode { layout, id }, update, cached: false, handled });
                }
            }
            Note::Paused(_, questions) => parts.push(Part::Interrupted(questions)),
            _ => {}
        }
    }
    Ok(Some((parts, next)))
}

pub(crate) fn output(party: &Party, round: &Round) -> Result<Finished, Error> {
    let layout = &party.program.layout;
    let invalid = |reason: String| Error::Invalid { graph: layout.wiring.name, reason };
    let (through, is_paused) = match end(party, round)? {
        Some((seq, End::Done)) => (seq, false),
        Some((seq, End::Paused)) => (seq, true),
        Some((_, End::Cancelled)) => return Err(Error::Cancelled),
        Some((_, End::Failed { message, .. })) => return Err(invalid(format!("the run failed: {message}"))),
        None => return Err(invalid("the run has not ended".to_owned())),
    };
    let reader = Reader::Through(party.saver.clone(), round.thread.as_str().into(), through);
    let latest = reader.latest("", MAX_SEQ)?.ok_or(SaverError::ClaimLost)?;
    let mut loaded = Loader::one(&reader, "", layout, latest)?;
    loaded.give_results()?;
    let (engine, notes) = (loaded.engine, loaded.notes);
    let tasks = engine.tasks.iter().filter_map(|task| notes.tasks.get(&task_key(layout, task)));
    let questions = tasks.filter(|task| !task.is_done()).flat_map(|task| notes.unanswered(task)).cloned().collect();

    let options = crate::task::Options { print: None, within: None, ..crate::task::Options::clone(&party.options) };
    let host = Host::new(options.into(), Executor::Tokio, None);
    let mut level = Level { site: Site::new(&host, party.program), core: Core::new(engine, None) };
    let ended = if is_paused { Err(Box::new(Halt::Paused(questions))) } else { Ok(()) };
    let paused = level.conclude(ended).map_err(|error| *error)?;
    Ok(Finished { engine: level.core.engine, paused })
}

/// The first round of the thread's latest remote run.
pub(crate) fn last_run(party: &Party) -> Result<Option<Round>, Error> {
    let (saver, thread) = party.options.thread()?;
    let mut query = Query { namespace: Some(""), kind: Some(RecordKind::Note), newest_first: true, ..Query::ALL };
    query.limit = Some(PAGE);
    loop {
        let page = saver.read(thread, &query)?;
        for record in page.iter().filter(|record| record.seq == lane::last(lane::of(record.seq))) {
            if let Some(Receipt::Handed(_, terms)) = Receipt::of(record)? {
                let (graph, thread) = (party.program.layout.wiring.name.to_owned(), thread.to_string());
                return Ok(Some(Round {
                    graph,
                    thread,
                    token: terms.token,
                    first: terms.first,
                    lane: terms.first,
                    width: 0,
                }));
            }
        }
        // A round's receipt is in the last place of a lane.
        let Some(lane) = page.last().and_then(|oldest| lane::of(oldest.seq).checked_sub(1)) else { return Ok(None) };
        query.seqs = 0..=lane::last(lane);
    }
}
