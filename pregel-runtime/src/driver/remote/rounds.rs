//! The calls that move a remote run from one round to the next. Each is one commit, which holds its receipt.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Party, is_setback};
use crate::checkpoint::lane::{self, LEASE};
use crate::checkpoint::record::{TaskKey, corrupt};
use crate::checkpoint::round::{End, Next, Receipt, Round, Stop, Terms, Tickets};
use crate::checkpoint::{Durability, Journal, Notes, SaverError, ThreadStatus, task_key};
use crate::driver::call::check;
use crate::driver::level::{Core, Level, Share};
use crate::driver::open::{Opened, Opening, open, take_up};
use crate::driver::site::Site;
use crate::driver::{Driven, Request};
use crate::error::Error;
use crate::task::{Executor, Halt, Host, Options, Program};
use crate::wiring::NodeId;

/// Claims the thread and stores what the caller asks for. It runs none of the graph's functions.
pub(crate) fn begin(party: &Party, request: Request) -> Result<Round, Error> {
    let options = Options { durability: Durability::Sync, print: None, within: None, ..Options::clone(&party.options) };
    let (host, program) = (Host::new(Arc::new(options), Executor::Tokio, None), party.program);
    check(&host, program, &request).map_err(|error| *error)?;
    let Request { engine: mut given, is_input, resume, .. } = request;
    let (options, wiring) = (&*host.options, program.layout.wiring);
    let Opened { session, recorder, engine, opening } = open(options, &program.layout, is_input, resume)?;
    let mut level = Level { site: Site::new(&host, program), core: Core::new(engine, Some(recorder)) };
    level.limit();

    let (journal, forks) = (&session.journal, matches!(opening, Opening::Fork));
    let begun = level.take_request(opening, &mut given).map_err(|halt| *halt.into_error()).and_then(|()| {
        let names = |nodes: &Vec<NodeId>| nodes.iter().map(|&node| wiring.nodes[node].key.into()).collect();
        let (token, lane) = (journal.token(), lane::of(journal.reserve() + 2));
        let triggered = level.core.engine.tasks.iter().filter(|task| task.send().is_none());
        let terms = Terms {
            token,
            first: lane + 1,
            is_input,
            steps: level.site.steps,
            forked: forks.then(|| names(&triggered.map(|task| task.node).collect())),
            recursion_limit: options.recursion_limit,
            step_timeout: options.step_timeout,
            interrupt_before: options.interrupt_before.as_ref().map(names),
            interrupt_after: options.interrupt_after.as_ref().map(names),
            metadata: options.metadata.clone(),
        };
        let (graph, thread) = (wiring.name.to_owned(), journal.thread.to_string());
        let round = Round { graph, thread, token, first: lane + 1, lane: lane + 1, width: 0 };
        close(journal, &round, lane, &Receipt::Handed(Tickets::default(), terms))?;
        journal.share()?;
        Ok(round)
    });
    begun.inspect_err(|_| drop(journal.roll_back()))
}

/// Queues the receipt of the round in `lane`, and moves the head on to the lane of the round that it begins.
fn close(journal: &Journal, run: &Round, lane: u64, receipt: &Receipt) -> Result<(), SaverError> {
    let seq = lane::last(lane);
    if journal.reserve() > seq {
        return Err(lane::full());
    }
    journal.push(receipt.note().record(seq, ""));
    if let Receipt::Handed(tickets, _) = receipt {
        journal.reserve_through(lane::last(lane + tickets.len() as u64) + 1);
    } else {
        journal.reserve_through(seq);
        journal.push(Receipt::EndedAt(seq).note().record(run.signpost(), ""));
    }
    Ok(())
}

pub(crate) fn renew(party: &Party, round: &Round) -> Result<u64, SaverError> {
    party.saver.share(&round.thread, round.token, LEASE)
}

fn join(party: &Party, round: &Round, head: u64) -> Arc<Journal> {
    Journal::shared(party.saver.clone(), round.thread.as_str().into(), (round.token, head), None)
}

type TakenUp = (Arc<Host>, Arc<Terms>, Opened);

/// The round, if it is still under way, and otherwise what came after it.
fn take_up_round(party: &Party, round: &Round) -> Result<Result<TakenUp, Next>, Error> {
    let head = match renew(party, round) {
        Ok(head) if lane::of(head) == round.lane => head,
        Ok(_) | Err(SaverError::ClaimLost) => {
            return Ok(Err(round.outcome(&*party.saver)?.ok_or(SaverError::ClaimLost)?));
        }
        Err(error) => return Err(error.into()),
    };
    let terms = round.terms(&*party.saver)?;
    let host = Host::new(Arc::new(party.options_for(round, &terms)?), Executor::Tokio, None);
    let opened = take_up(&host.options, &join(party, round, head), &party.program.layout, false, None)?;
    Ok(Ok((host, terms, opened)))
}

pub(crate) async fn advance(party: &Party, round: &Round) -> Result<Next, Error> {
    loop {
        let asked = round.clone();
        let (host, terms, opened) = match party.unblocked(move |party| take_up_round(party, &asked)).await? {
            Ok(taken) => taken,
            Err(next) => return Ok(next),
        };
        let (journal, program, lane) = (opened.session.journal.clone(), party.program, round.lane);
        // Only the step that an input has just planned has not yet met its breakpoints.
        let continues = round.width > 0 || !terms.is_input;
        let planned = Box::pin(plan(host.clone(), program, terms, opened, continues));
        let (receipt, release) = Driven::new(host, planned).await?;
        close(&journal, round, lane, &receipt)?;
        match party.unblocked(move |_| journal.commit(release)).await {
            Ok(()) => return round.next(receipt),
            // A task or another attempt at this committed first.
            Err(SaverError::ClaimLost) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// Runs the loop up to the next node. Gives the receipt, and the thread's status if the run is over.
async fn plan(
    host: Arc<Host>,
    program: &'static Program,
    terms: Arc<Terms>,
    opened: Opened,
    continues: bool,
) -> Result<(Receipt, Option<ThreadStatus>), Error> {
    let Opened { session, recorder, mut engine, opening } = opened;
    let Opening::Continue(notes) = opening else { return Err(corrupt(0, "its run has no step to go on with")) };
    let mut stops = stops(&notes, &terms)?;
    if let Some(nodes) = terms.forked.as_ref().filter(|_| engine.step == terms.steps.0) {
        let (wiring, eager) = (program.layout.wiring, &engine.index.eager);
        let was_planned = |node: NodeId| nodes.iter().any(|name| name == wiring.nodes[node].key);
        engine.tasks.retain(|task| task.send().is_some() || !eager.contains(&task.node) || was_planned(task.node));
    }
    host.session.get_or_init(|| Arc::new(session));
    let core = Core { share: Share::Planning, ..Core::new(engine, Some(recorder)) };
    let mut level = Level { site: Site::new(&host, program), core };
    level.limit();
    level.site.steps = terms.steps;
    host.leave_executor().await;
    level.resume(*notes).map_err(|halt| *halt.into_error())?;

    let end = match level.run(continues).await.map_err(|halt| *halt) {
        Ok(()) => End::Done,
        Err(Halt::Drained) => {
            if !level.site.resumed {
                stops.clear();
            }
            let unfinished = || level.core.unfinished().map(|task| task_key(&program.layout, task));
            let tickets = Tickets::of(unfinished().filter(|task| !stops.contains_key(task)));
            let worst = unfinished().filter_map(|task| stops.get(&task)).min_by_key(|stop| stop.rank);
            return Ok(match worst.filter(|_| tickets.is_empty()) {
                Some(stop) => (Receipt::Ended(stop.end.clone(), terms.token), Some(stop.status)),
                None => (Receipt::Handed(tickets, Terms::clone(&terms)), None),
            });
        }
        Err(Halt::Paused(_)) => End::Paused,
        Err(Halt::Failed(error)) if !is_setback(&error) => End::failed(None, &error),
        Err(halt) => return Err(*Box::new(halt).into_error()),
    };
    let is_refused = host.session.get().is_some_and(|session| session.withdraw());
    // A breakpoint after the last step leaves nothing to go on with.
    let is_done = end == End::Paused && level.core.engine.tasks.is_empty();
    let status = match (is_refused, is_done) {
        (true, _) => ThreadStatus::Paused,
        (_, true) => ThreadStatus::Done,
        _ => end.status(),
    };
    Ok((Receipt::Ended(end, terms.token), Some(status)))
}

/// The tasks of the step that have stopped short in this run, and so are not to be handed out again.
fn stops(notes: &Notes, terms: &Terms) -> Result<HashMap<TaskKey, Stop>, Error> {
    let mut stops = HashMap::new();
    for (seq, receipt) in notes.receipts.iter().filter(|(seq, _)| lane::of(*seq) > terms.first) {
        if let Receipt::Stopped(task, stop) = Receipt::read(*seq, receipt)? {
            stops.insert(task, stop);
        }
    }
    Ok(stops)
}

/// Ends the run in whichever round it is, unless it has ended.
pub(crate) fn stop(party: &Party, round: &Round, end: End) -> Result<End, Error> {
    loop {
        let head = match renew(party, round) {
            Err(SaverError::ClaimLost) => return Ok(round.end(&*party.saver)?.ok_or(SaverError::ClaimLost)?.1),
            head => head?,
        };
        let journal = join(party, round, head);
        close(&journal, round, lane::of(head), &Receipt::Ended(end.clone(), round.token))?;
        match journal.commit(Some(end.status())) {
            Err(SaverError::ClaimLost) => {}
            stopped => return Ok(stopped.map(|()| end)?),
        }
    }
}
