//! What the parties to a remote run tell each other, and the receipts that they leave in its thread.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::record::{Blob, Name, Note, TaskKey, corrupt, open};
use super::{Metadata, Query, Record, RecordKind, Saver, SaverError, ThreadStatus, lane};
use crate::error::Error;

/// One stretch of a remote run: some tasks of one step, and the [`advance`](crate::remote::Remote::advance) after them.
///
/// It holds no values, but whoever has it and the saver can write to the thread.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Round {
    pub(crate) graph: String,
    pub(crate) thread: String,
    pub(crate) token: u64,
    /// The lanes of its run's first round, and its own.
    pub(crate) first: u64,
    pub(crate) lane: u64,
    /// How many tasks it has. Their lanes are those before its own. Only a run's first round has none.
    pub(crate) width: u32,
}

impl Round {
    /// The name of the graph that began the run.
    pub fn graph(&self) -> &str {
        &self.graph
    }

    /// The run's thread.
    pub fn thread(&self) -> &str {
        &self.thread
    }

    /// An id of 16 hex digits that the rounds of its run share, and no other run has.
    pub fn run(&self) -> String {
        let id = [self.thread.as_bytes(), &self.first.to_le_bytes()].concat();
        format!("{:016x}", xxhash_rust::xxh3::xxh3_64_with_seed(&id, self.token))
    }

    /// The place that says in which lane the run ended. It is just before the receipt that began the run.
    pub(crate) fn signpost(&self) -> u64 {
        lane::last(self.first.saturating_sub(1)) - 1
    }

    /// The place of the run's last receipt and what that says, once the run has ended.
    pub(crate) fn end(&self, saver: &dyn Saver) -> Result<Option<(u64, End)>, Error> {
        let Some(Receipt::EndedAt(seq)) = self.receipt(saver, self.signpost())? else { return Ok(None) };
        let Some(Receipt::Ended(end, _)) = self.receipt(saver, seq)? else { return Ok(None) };
        Ok(Some((seq, end)))
    }

    pub(crate) fn first_task_lane(&self) -> u64 {
        self.lane.saturating_sub(self.width.into())
    }

    /// The place of the receipt that began it.
    pub(crate) fn opening(&self) -> u64 {
        lane::last(self.first_task_lane().saturating_sub(1))
    }

    /// What comes after it, if its receipt says this.
    pub(crate) fn next(&self, receipt: Receipt) -> Result<Next, Error> {
        match receipt {
            Receipt::Handed(tickets, _) => {
                let width = tickets.len() as u32;
                Ok(Next::Tasks(Round { lane: self.lane + u64::from(width) + 1, width, ..self.clone() }, tickets))
            }
            Receipt::Ended(end, _) => Ok(Next::End(end)),
            _ => Err(corrupt(lane::last(self.lane), "it is not the receipt of a round")),
        }
    }

    /// What came after it, once it has ended.
    pub(crate) fn outcome(&self, saver: &dyn Saver) -> Result<Option<Next>, Error> {
        self.receipt(saver, lane::last(self.lane))?.map(|receipt| self.next(receipt)).transpose()
    }

    pub(crate) fn terms(&self, saver: &dyn Saver) -> Result<Arc<Terms>, Error> {
        match self.receipt(saver, self.opening())? {
            Some(Receipt::Handed(_, terms)) => Ok(Arc::new(terms)),
            _ => Err(SaverError::ClaimLost.into()),
        }
    }

    fn receipt(&self, saver: &dyn Saver, seq: u64) -> Result<Option<Receipt>, Error> {
        let found = saver.read(&self.thread, &Query { namespace: Some(""), seqs: seq..=seq, ..Query::ALL })?;
        match found.first().map(Receipt::of).transpose()?.flatten() {
            // Another run has taken the thread, and come to the same place.
            Some(Receipt::Handed(_, Terms { token, .. }) | Receipt::Ended(_, token)) if token != self.token => {
                Err(SaverError::ClaimLost.into())
            }
            receipt => Ok(receipt),
        }
    }
}

/// One task of a round.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ticket {
    pub(crate) node: String,
    pub(crate) send: Option<u32>,
    /// Its place among its round's.
    pub(crate) index: u32,
}

impl Ticket {
    /// The name that its node is stored under.
    pub fn node(&self) -> &str {
        &self.node
    }

    pub(crate) fn key(&self) -> TaskKey {
        TaskKey { node: self.node.clone().into(), send: self.send }
    }
}

/// The tasks of a round. It stays small however many there are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tickets {
    /// The first of each series of Sends to one node.
    series: Vec<Ticket>,
    len: u32,
}

impl Tickets {
    const MAX_SERIES: usize = 2_000;

    /// As many of these tasks as fit. The others are for a later round.
    pub(crate) fn of(tasks: impl Iterator<Item = TaskKey>) -> Self {
        let mut tickets = Tickets::default();
        for TaskKey { node, send } in tasks {
            let index = tickets.len;
            let expected = |first: &Ticket| first.send.map(|send| send + (index - first.index));
            if !tickets
                .series
                .last()
                .is_some_and(|first| first.node == node && send.is_some() && send == expected(first))
            {
                if tickets.series.len() == Self::MAX_SERIES {
                    break;
                }
                tickets.series.push(Ticket { node: node.into(), send, index });
            }
            tickets.len += 1;
        }
        tickets
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The one at this place.
    pub fn get(&self, index: usize) -> Option<Ticket> {
        let index = u32::try_from(index).ok().filter(|&index| index < self.len)?;
        let first = self.series[..self.series.partition_point(|first| first.index <= index)].last()?;
        let send = first.send.map(|send| send.saturating_add(index - first.index));
        Some(Ticket { node: first.node.clone(), send, index })
    }

    /// All of them, in order.
    pub fn iter(&self) -> impl Iterator<Item = Ticket> {
        (0..self.len()).filter_map(|index| self.get(index))
    }
}

/// What comes after a round.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Next {
    /// Another round, with these tasks.
    Tasks(Round, Tickets),
    /// Nothing. The thread has been given up.
    End(End),
}

/// How a remote run ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum End {
    /// Nothing is left to run.
    Done,
    /// At a question or a breakpoint.
    Paused,
    /// It was stopped from outside, and the thread is paused.
    Cancelled,
    /// With an error.
    Failed {
        /// The root graph's node whose task failed, if one did.
        node: Option<String>,
        /// The error's text, cut to 16 KiB.
        message: String,
    },
}

impl End {
    pub(crate) fn failed(node: Option<&str>, error: &Error) -> Self {
        let mut message = error.to_string();
        message.truncate(message.floor_char_boundary(16 << 10));
        End::Failed { node: node.map(str::to_owned), message }
    }

    pub(crate) fn status(&self) -> ThreadStatus {
        match self {
            End::Done => ThreadStatus::Done,
            End::Paused | End::Cancelled => ThreadStatus::Paused,
            End::Failed { .. } => ThreadStatus::Failed,
        }
    }
}

/// What the caller of a run settled for all its rounds.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub(crate) token: u64,
    /// The lane of the first round.
    pub(crate) first: u64,
    pub(crate) is_input: bool,
    pub(crate) steps: (i64, i64),
    /// If it began with a fork, the triggered nodes of its first step. A load of that checkpoint can find more.
    pub(crate) forked: Option<Vec<Name>>,
    pub(crate) recursion_limit: usize,
    pub(crate) step_timeout: Option<Duration>,
    pub(crate) interrupt_before: Option<Vec<Name>>,
    pub(crate) interrupt_after: Option<Vec<Name>>,
    pub(crate) metadata: Metadata,
}

/// How a task stopped short.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stop {
    /// Of a step's stops, the first of the lowest rank decides how the run ends.
    pub(crate) rank: u8,
    pub(crate) end: End,
    pub(crate) status: ThreadStatus,
}

/// What makes a repeated call find the first one's answer.
#[derive(Serialize, Deserialize)]
pub(crate) enum Receipt {
    Handed(Tickets, Terms),
    /// With the token of its run.
    Ended(End, u64),
    EndedAt(u64),
    Stopped(TaskKey, Stop),
}

impl Receipt {
    pub(crate) fn note(&self) -> Note {
        Note::Receipt(Blob { version: 0, bytes: rmp_serde::to_vec(self).expect("a receipt is plain data") })
    }

    pub(crate) fn read(seq: u64, blob: &Blob) -> Result<Self, Error> {
        rmp_serde::from_slice(&blob.bytes).map_err(|error| corrupt(seq, error))
    }

    /// The receipt that a record holds, if it is one.
    pub(crate) fn of(record: &Record) -> Result<Option<Self>, Error> {
        match (record.kind == RecordKind::Note).then(|| open(record)).transpose()? {
            Some(Note::Receipt(blob)) => Self::read(record.seq, &blob).map(Some),
            _ => Ok(None),
        }
    }
}
