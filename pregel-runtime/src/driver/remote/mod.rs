//! A run whose rounds and tasks are calls of their own, in any process. Each takes up the thread as a local run
//! would, and does its share of the same loop.

mod read;
mod rounds;
mod task;

use std::sync::Arc;

pub(crate) use read::{end, follow, last_run, output};
pub(crate) use rounds::{advance, begin, renew, stop};
pub(crate) use task::{Steps, run_task};

use crate::checkpoint::round::{Round, Terms};
use crate::checkpoint::{Durability, Resolver, Saver};
use crate::engine::Namespace;
use crate::error::Error;
use crate::task::{Options, Program, joined};

/// One graph as one process has it.
#[derive(Clone)]
pub(crate) struct Party {
    pub(crate) options: Arc<Options>,
    pub(crate) saver: Arc<dyn Saver>,
    pub(crate) program: &'static Program,
}

impl Party {
    /// Makes calls to the saver off the executor.
    pub(crate) async fn unblocked<T: Send + 'static>(&self, call: impl FnOnce(&Self) -> T + Send + 'static) -> T {
        let party = self.clone();
        joined(tokio::task::spawn_blocking(crate::observe::carry(move || call(&party))).await).await
    }

    fn resolver(&self) -> Resolver {
        Resolver(&self.program.layout)
    }

    /// This process's options, with those that the run's caller settled.
    fn options_for(&self, round: &Round, terms: &Terms) -> Result<Options, Error> {
        let nodes = |names: &Option<Vec<_>>| {
            let find = |name: &crate::checkpoint::record::Name| self.resolver().node(name).transpose();
            names.as_ref().map(|names| names.iter().filter_map(find).collect::<Result<_, _>>()).transpose()
        };
        Ok(Options {
            thread: Some(round.thread.as_str().into()),
            namespace: Namespace::ROOT,
            checkpoint: None,
            durability: Durability::Sync,
            control: None,
            print: None,
            within: None,
            recursion_limit: terms.recursion_limit,
            step_timeout: terms.step_timeout,
            interrupt_before: nodes(&terms.interrupt_before)?,
            interrupt_after: nodes(&terms.interrupt_after)?,
            metadata: terms.metadata.clone(),
            ..Options::clone(&self.options)
        })
    }
}

/// Whether an error is about this process or the thread's records, and so must not be stored as how something ended.
fn is_setback(error: &Error) -> bool {
    matches!(error, Error::Mismatch { .. } | Error::Corrupt { .. } | Error::Saver(_) | Error::Cache(_))
}
